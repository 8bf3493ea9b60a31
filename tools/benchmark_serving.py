"""Requests a second through `nmt serve`, from one client and from sixteen, with every answer checked."""

import argparse
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from urllib.request import urlopen

from measuring import print_medians

from nmt import Translator
from nmt.runtime.lines import read_lines


@contextmanager
def serving(model: Path, *options: object) -> Iterator[str]:
    """The address of a server on a free port."""
    command = [sys.executable, "-m", "nmt", "serve", str(model), "--port", "0", *map(str, options)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(found[0] for line in process.stderr or [] if (found := re.search(r"http://[\d.:]+", line)))
        finally:
            process.terminate()


def ask_all(url: str, sources: list[str], clients: int) -> list[str]:
    with urlopen(f"{url}/languages") as response:
        target = json.load(response)[0]["targets"][0]

    def ask(source: str) -> str:
        with urlopen(f"{url}/translate", json.dumps({"q": source, "target": target}).encode()) as response:
            return json.load(response)["translatedText"]

    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(ask, sources))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("source", type=Path, help="sentences to translate, one for each request")
    parser.add_argument("--requests", type=int, default=2000, help="from the sixteen; one client sends a quarter")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    sources = list(islice(cycle(read_lines(options.source)), options.requests))
    expected, results = Translator.load(options.model).translate(sources), dict[str, list[dict[str, float]]]()
    with serving(options.model) as url:
        for clients, every in [(1, 4), (16, 1)] * options.repeats:
            began = time.monotonic()
            answers = ask_all(url, sources[::every], clients)
            figures = {"requests a second": len(answers) / (time.monotonic() - began), "requests": len(answers)}
            figures["wrong"] = sum(own != other for own, other in zip(answers, expected[::every], strict=True))
            results.setdefault(f"{clients} at once", []).append(figures)
    print_medians(results)


if __name__ == "__main__":
    main()
