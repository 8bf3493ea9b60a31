"""Peak memory of translate, evaluate and compare, on an input of the usual size and on ten times that."""

import argparse
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

from measuring import run_measured

from nmt.runtime.lines import read_lines

_LONG_LINE = 10_000  # characters


def write_input(folder: Path, source: Path, reference: Path, lines: int) -> None:
    """The files repeated to this length, with each line made distinct, and a fifteenth as many long lines."""
    for name, file in (("source", source), ("reference", reference)):
        numbered = (f"{line} {number}\n" for number, line in enumerate(islice(cycle(read_lines(file)), lines)))
        (folder / name).write_text("".join(numbered), encoding="utf-8")
    paragraph = " ".join(islice(cycle(read_lines(source)), _LONG_LINE))[:_LONG_LINE]
    (folder / "long").write_text(f"{paragraph}\n" * (lines // 15), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--lines", type=int, default=3000, help="the usual size")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        source, reference, long = (f"{name}/{file}" for file in ("source", "reference", "long"))
        commands = {
            "translate": ["translate", options.model, "--beam", "1", "-i", source],
            "translate, long lines": ["translate", options.model, "--beam", "1", "-i", long],
            "evaluate": ["evaluate", options.model, "--beam", "1", "--source", source, "--reference", reference],
            "compare, two files": ["compare", source, reference, "--reference", reference],
        }
        print("| Command | Usual size, MiB | Ten times, MiB | Ratio |\n|---|---|---|---|")
        for title, command in commands.items():
            peaks = []
            for lines in (options.lines, 10 * options.lines):
                write_input(Path(name), options.source, options.reference, lines)
                peaks.append(1024 * run_measured([sys.executable, "-m", "nmt", *command]).peak_gib)
            print(f"| {title} | {peaks[0]:.0f} | {peaks[1]:.0f} | {peaks[1] / peaks[0]:.2f} |", flush=True)


if __name__ == "__main__":
    main()
