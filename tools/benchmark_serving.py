"""Requests a second through `nmt serve`, from one client and from sixteen, with every answer checked."""

import argparse
import json
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from urllib.request import urlopen

import psutil
from measuring import print_medians

from nmt import Translator
from nmt.runtime.lines import read_lines


@contextmanager
def server_process(model: Path, *options: object) -> Iterator[tuple[subprocess.Popen, str]]:
    """A server on a free port, and its address."""
    command = [sys.executable, "-m", "nmt", "serve", str(model), "--port", "0", *map(str, options)]
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores it
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c) as process:
        try:
            addresses = (found[0] for line in process.stderr or [] if (found := re.search(r"http://[\d.:]+", line)))
            yield process, next(addresses)
        finally:
            process.terminate()


@contextmanager
def serving(model: Path, *options: object) -> Iterator[str]:
    """The address of a server on a free port."""
    with server_process(model, *options) as (_, url):
        yield url


def send_and_wait(url: str, text: str, target: str = "hi", held_back: int = 0) -> socket.socket:
    """Send a request, but for its last `held_back` bytes. Closing the connection abandons it."""
    host, _, port = url.removeprefix("http://").partition(":")
    body = json.dumps({"q": text, "target": target}).encode()
    head = f"POST /translate HTTP/1.1\r\nHost: {host}\r\nContent-Length: {len(body)}\r\n\r\n".encode()
    connection = socket.create_connection((host, int(port)))
    connection.sendall(head + body[: len(body) - held_back])
    return connection


def under_load(model: Path, sources: list[str]) -> dict[str, float]:
    """Seconds for one sentence: alone, behind three maximal requests, and after ten abandoned ones; and for Ctrl-C."""

    def seconds() -> float:
        began = time.monotonic()
        ask_all(url, sources[:1], 1)
        return time.monotonic() - began

    def load(count: int) -> list[socket.socket]:
        connections = [send_and_wait(url, " ".join(sources)[:20_000], target) for _ in range(count)]
        time.sleep(0.5)
        return connections

    with server_process(model) as (process, url):
        with urlopen(f"{url}/languages") as response:
            target = json.load(response)[0]["targets"][0]
        figures = {"idle": min(seconds() for _ in range(3))}
        busy = load(3)
        figures["behind three maximal"] = max(seconds() for _ in range(3))
        for connection in busy + load(10):
            connection.close()
        figures["after ten abandoned"] = seconds()
        busy = load(3)
        figures["MB"] = psutil.Process(process.pid).memory_info().rss / 1e6
        began = time.monotonic()
        process.send_signal(signal.SIGINT)
        process.wait()
        return figures | {"Ctrl-C": time.monotonic() - began}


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
    parser.add_argument("--under-load", action="store_true", help="instead, time one sentence while the server is busy")
    options = parser.parse_args()
    sources = list(islice(cycle(read_lines(options.source)), options.requests))
    if options.under_load:
        print_medians({"seconds": [under_load(options.model, sources) for _ in range(options.repeats)]})
        return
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
