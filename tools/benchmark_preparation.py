"""Time, memory and disk of `nmt prepare` on a generated corpus in Samanantar's layout, from a stand-in for the Hub.

It fails if a planted dev or test sentence is left in the training data. Then it starts training on two processes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from generated_corpus import NAME, PLANTED_FILE, write_corpus
from measuring import print_medians
from stand_in_hub import serving

from nmt.config import DataSettings
from nmt.corpus.cleaning import held_out_pairs
from nmt.corpus.corpus import Pair
from nmt.data.store import TokenStore
from nmt.text.normalize import normalize
from nmt.text.tokenizer import Tokenizers

NMT = [sys.executable, "-m", "nmt"]
SAMPLE_SECONDS = 0.5  # reading the memory more often would slow what is measured
LAST_UPDATE = 20
# A model and updates that take next to no memory or time, so that the figures are those of the data.
SMALL_TRAINING = (
    *("model.width=16", "model.heads=2", "model.feed_forward=16", "model.encoder_layers=1", "model.decoder_layers=1"),
    *("train.sampler=packed", "train.update_tokens=512", "log.every=1", "log.wandb=offline", "run.max_time=1h"),
)


def generated(folder: Path, size: int, real: Path) -> Path:
    """The folder of a corpus of this size. It is made if it is not there."""

    def read(split: str) -> list[Pair]:
        return held_out_pairs(DataSettings(train=str(real / split)), "train")

    if not (folder / str(size) / PLANTED_FILE).exists():
        print(f"Generating {size:,} pairs in {folder}", file=sys.stderr)
        write_corpus(folder / str(size), size, read("train"), read("dev") + read("test"))
    return folder / str(size)


def family_of(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def memory_gib(process: psutil.Process) -> float:
    """Of a process and its children together, with mapped files. A page that they share counts once."""
    total = 0
    for member in family_of(process):
        with suppress(psutil.Error):
            memory = member.memory_full_info()
            total += getattr(memory, "pss", memory.rss)
    return total / 2**30


def disk_gb(folder: Path) -> float:
    total = 0
    for path in (Path(parent, name) for parent, _, names in os.walk(folder) for name in names):
        with suppress(OSError):
            total += path.lstat().st_size
    return total / 1e9


def measure_preparing(settings: list[str], environment: dict[str, str], work: Path) -> dict[str, float]:
    began, memory, disk = time.monotonic(), 0.0, 0.0
    process = psutil.Popen([*NMT, "prepare", *settings], env=environment, stdout=sys.stderr)
    while process.status() != psutil.STATUS_ZOMBIE:
        memory, disk = max(memory, memory_gib(process)), max(disk, disk_gb(work))
        time.sleep(SAMPLE_SECONDS)
    seconds, times = time.monotonic() - began, process.cpu_times()
    if process.wait():
        raise SystemExit("preparing failed")
    own = times.user + times.system
    return {
        "seconds": seconds,
        "processor seconds": own + times.children_user + times.children_system,
        "of them in the first process": own,
        "peak GiB": memory,
        "peak GB of disk": disk,
    }


def measure_training(settings: list[str], environment: dict[str, str], log: Path) -> dict[str, float]:
    began, memory = time.monotonic(), 0.0
    with log.open("w") as messages:
        command = [*NMT, "train", *settings, *SMALL_TRAINING, "--processes", "2"]
        process = psutil.Popen(command, env=environment, stderr=messages, stdout=subprocess.DEVNULL)

    def seconds_to(update: int) -> float:
        nonlocal memory
        while not any(line.startswith(f"Update {update}") for line in log.read_text().splitlines()):
            if process.poll() is not None:
                raise SystemExit(f"training ended early:\n{log.read_text()}")
            memory = max(memory, memory_gib(process))
            time.sleep(SAMPLE_SECONDS)
        return time.monotonic() - began

    try:
        first, _ = seconds_to(1), seconds_to(LAST_UPDATE)
    finally:
        with suppress(psutil.Error):
            for member in family_of(process):
                member.kill()
    return {"then seconds to the first update": first, "peak GiB of two training processes": memory}


def count_in_store(prepared: Path, pairs: list[Pair]) -> int:
    """How many of these pairs are stored for training. It compares tokens, and uses nothing of the cleaning."""
    store, tokenizers = TokenStore.open(prepared / "train"), Tokenizers.load(prepared, source_bos=False)
    sources = [
        tokenizers.add_source_special_tokens(tokenizers.source.encode_one(normalize(source))) for source, _ in pairs
    ]
    targets = [
        tokenizers.add_target_special_tokens(tokenizers.target.encode_one(normalize(target))) for _, target in pairs
    ]
    wanted = {(tuple(source), tuple(target)) for source, target in zip(sources, targets, strict=True)}
    sums, found = [sum(source) * 2**24 + sum(target) for source, target in wanted], 0
    for first in range(0, len(store), 100_000):
        sides = store.ragged(first, first + 100_000)
        source_sums, target_sums = (np.add.reduceat(side.tokens, side.starts, dtype=np.int64) for side in sides)
        for index in np.flatnonzero(np.isin(source_sums * 2**24 + target_sums, sums)):
            found += tuple(tuple(side.tokens[side.starts[index] : side.ends[index]]) for side in sides) in wanted
    return found


def check_planted(prepared: Path, corpus: Path) -> dict[str, float]:
    planted = json.loads((corpus / PLANTED_FILE).read_text())
    leaks, controls = (count_in_store(prepared, planted[kind]) for kind in ("leaks", "controls"))
    if leaks or controls < 0.9 * len(planted["controls"]):  # a filter may take a few, or a repeated source
        raise SystemExit(f"{leaks} planted leaks were kept, and {controls} of {len(planted['controls'])} sound pairs")
    return {"planted leaks, all removed": len(planted["leaks"])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path, help="a folder with English-Hindi train, dev and test files")
    parser.add_argument("folder", type=Path, help="where generated corpora are kept, to be used again")
    parser.add_argument("--pairs", type=int, nargs="+", default=[1_000_000])
    parser.add_argument("--repeats", type=int, default=1, help="0 only generates the corpora")
    parser.add_argument("--prepare-only", action="store_true")
    options = parser.parse_args()
    corpora = {size: generated(options.folder, size, options.real) for size in options.pairs}
    results: dict[str, list[dict[str, float]]] = {}
    for size in options.pairs * options.repeats:
        with tempfile.TemporaryDirectory(dir=options.folder) as name, serving(corpora[size]) as hub:
            work = Path(name)
            environment = os.environ | hub.environment(work / "downloads")
            sets = f"data.train=hf:{NAME}:hi", f"data.dev={options.real}/dev", f"data.test={options.real}/test"
            settings = ["en_hi_large", *sets, f"data.cache_dir={work}/cache", f"run.dir={work}/run"]
            figures = measure_preparing(settings, environment, work)
            figures |= check_planted(next(work.glob("cache/*/prepared.json")).parent, corpora[size])
            print(figures, file=sys.stderr)
            if not options.prepare_only:
                figures |= measure_training(settings, environment, work / "training.log")
            results.setdefault(f"{size:,} pairs", []).append(figures)
    if results:
        print_medians(results)


if __name__ == "__main__":
    main()
