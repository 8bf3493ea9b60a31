"""Time and memory of `nmt prepare` as a corpus grows, and how soon training then starts on the prepared data."""

import argparse
import csv
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

from measuring import print_medians, run_measured

from nmt import load_config
from nmt.corpus.corpus import Pair
from nmt.corpus.readers.locate import open_corpora

NMT = [sys.executable, "-m", "nmt"]


def distinct_copies(train: str) -> Iterator[Pair]:
    """The corpus over and over, with the copy's number after each sentence."""
    (corpus,) = open_corpora(load_config("en_hi", {"data.train": train}).data, "train")
    for copy in count():
        yield from ((f"{source} {copy}", f"{target} {copy}") for _, source, target in corpus.entries(print))


def write_corpus(pairs: Iterator[Pair], folder: Path, as_csv: bool) -> Path:
    if as_csv:
        with (folder / "train.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerow(["english", "hindi"])
            csv.writer(file).writerows(pairs)
        return folder / "train.csv"
    with (folder / "train.en").open("wb") as sources, (folder / "train.hi").open("wb") as targets:
        for source, target in pairs:
            sources.write(f"{source}\n".encode())
            targets.write(f"{target}\n".encode())
    return folder / "train"


def seconds_to_first_update(settings: list[str]) -> float:
    began = time.monotonic()
    with subprocess.Popen([*NMT, "train", *settings, "log.every=1"], stderr=subprocess.PIPE, text=True) as process:
        reached = any(line.startswith("Update 1") for line in process.stderr or [])
        seconds = time.monotonic() - began
        process.kill()
    if not reached:
        raise SystemExit("training ended before its first update")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", help="an English-Hindi corpus, as data.train takes it")
    parser.add_argument("--pairs", type=int, nargs="+", default=[120_000, 1_200_000])
    parser.add_argument("--csv", action="store_true", help="write one CSV file, and not two aligned ones")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    results: dict[str, list[dict[str, float]]] = {}
    for size in options.pairs * options.repeats:
        with tempfile.TemporaryDirectory() as name:
            corpus = write_corpus(islice(distinct_copies(options.train), size), Path(name), options.csv)
            megabytes = sum(path.stat().st_size for path in Path(name).iterdir()) / 1e6
            settings = ["en_hi", f"data.train={corpus}", f"data.cache_dir={name}/cache", f"run.dir={name}/run"]
            done = run_measured([*NMT, "prepare", *settings])
            figures = {"seconds": done.seconds, "peak GiB": done.peak_gib, "MB of text": megabytes}
            # A small update, since on a CPU the recipe's own would take longer than the start that is being timed.
            as_on_kaggle = ["log.wandb=offline", "run.max_time=1h", "train.sampler=packed", "train.update_tokens=256"]
            figures["then seconds to the first update"] = seconds_to_first_update([*settings, *as_on_kaggle])
            results.setdefault(f"{size:,} pairs", []).append(figures)
    print_medians(results)


if __name__ == "__main__":
    main()
