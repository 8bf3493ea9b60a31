"""Split a corpus by the origin of each pair, so that the parts can have weights of their own in data.train."""

import argparse
from collections import defaultdict
from pathlib import Path

from nmt.runtime.lines import read_lines


def part_of(origin: str, parts: list[list[str]]) -> str:
    """The first part with a word that the origin contains."""
    return next((name for name, *words in parts if any(word in origin for word in words)), "rest")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("origins", type=Path, help="a file that names each pair's origin, one a line")
    parser.add_argument("sides", type=Path, nargs=2, help="the two sides, such as train.en.gz and train.hi.gz")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new folder")
    parser.add_argument(
        "--part",
        nargs="+",
        action="append",
        required=True,
        metavar=("NAME", "WORD"),
        help="NAME takes the pairs whose origin contains a WORD; 'rest' takes all others",
    )
    arguments = parser.parse_args()
    parts = [part_of(origin, arguments.part) for origin in read_lines(arguments.origins)]
    files = defaultdict(list)
    for side in arguments.sides:
        language = side.name.removesuffix(".gz").rpartition(".")[2]
        for part, line in zip(parts, read_lines(side), strict=True):
            files[f"{part}.{language}"].append(f"{line}\n")
    arguments.output.mkdir(parents=True)
    for name, lines in files.items():
        (arguments.output / name).write_text("".join(lines), encoding="utf-8")
        print(f"{arguments.output / name}: {len(lines):,} lines")


if __name__ == "__main__":
    main()
