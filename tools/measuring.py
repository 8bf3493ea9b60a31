"""Timing whole processes, and printing the medians of interleaved runs."""

import os
import platform
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    peak_gib: float  # resident memory


def run_measured(command: Sequence[str | Path]) -> Finished:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
        began = time.monotonic()
        process = subprocess.Popen(command, stdout=output, stderr=messages)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - began
        output.seek(0)
        messages.seek(0)
        if process.returncode:
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{output.read()[-2000:]}{messages.read()[-4000:]}")
        return Finished(output.read(), seconds, usage.ru_maxrss / (2**30 if platform.system() == "Darwin" else 2**20))


def print_medians(results: Mapping[str, Sequence[Mapping[str, float]]]) -> None:
    """A Markdown table with a row for each contender. The first figure also has its range."""
    keys = list(dict.fromkeys(key for runs in results.values() for key in runs[0]))
    print("| | " + " | ".join([*keys, f"range of {keys[0]}"]) + " |\n" + "|---" * (len(keys) + 2) + "|")
    for name, runs in results.items():
        cells = [_number(median(run[key] for run in runs)) if key in runs[0] else "" for key in keys]
        spread = " to ".join(_number(end(run[keys[0]] for run in runs)) for end in (min, max))
        print(f"| {name} | {' | '.join(cells)} | {spread} |")


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
