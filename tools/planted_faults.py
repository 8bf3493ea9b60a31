"""How often cleaning mends or refuses drift and swaps that are planted in a sound corpus, and at which line.

python tools/planted_faults.py multi30k/train de    # the corpus, and its target language; the source is English
"""

import argparse
import random
import re

from nmt.config import DataSettings
from nmt.corpus.cleaning import held_out_pairs
from nmt.corpus.corpus import Corpus, Pair
from nmt.corpus.inspection import Inspector
from nmt.corpus.report import Report
from nmt.corpus.rules import rules_of
from nmt.runtime.errors import UserError


def drifted(pairs: list[Pair], at: int, rng: random.Random) -> list[Pair]:
    """One side loses some lines, and in half the trials makes up for them later."""
    sides = [[pair[side] for pair in pairs] for side in (0, 1)]
    side, count = rng.choice(sides), rng.choice([1, 1, 1, 2, 3, 10, 100])
    lost = side[at : at + count]
    del side[at : at + count]
    later = rng.choice([len(side), rng.randint(min(at + 1, len(side)), len(side))])
    side[later:later] = lost
    return list(zip(*sides, strict=True))


def swapped(pairs: list[Pair], at: int, rng: random.Random) -> list[Pair]:
    """The sides change places, and in half the trials change back later."""
    end = rng.choice([len(pairs), rng.randint(at + 1, len(pairs))])
    return [*pairs[:at], *((target, source) for source, target in pairs[at:end]), *pairs[end:]]


def line_named(pairs: list[Pair], data: DataSettings) -> int | None:
    """The line that the refusal or the warning names."""
    entries = [(line, *pair) for line, pair in enumerate(pairs, 1)]
    corpus, report = Corpus("corpus", "line", lambda _: entries, str, data.languages), Report()
    try:
        list(Inspector(rules_of(data), report).entries(corpus, iter(entries), may_drop=True))
    except UserError as error:
        report.warnings = [str(error)]
    found = re.search(r"line (\d+)", " ".join(report.warnings))
    return int(found[1]) if found else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("language")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--lines", type=int, default=10_000, help="of the corpus, from a random place, in each trial")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    data = DataSettings(target_lang=options.language, train=options.corpus)
    pairs, rng = held_out_pairs(data, "train"), random.Random(options.seed)
    size = min(options.lines, len(pairs))
    for plant in (drifted, swapped):
        errors = []
        for _ in range(options.trials):
            start, at = rng.randint(0, len(pairs) - size), rng.randrange(size)
            if line := line_named(plant(pairs[start : start + size], at, rng), data):
                errors.append(abs(line - (at + 1)))
        print(
            f"{plant.__name__}: {len(errors)} of {options.trials} found; {errors.count(0)} at the very line, "
            f"{sum(error <= 1 for error in errors)} within one; the worst is {max(errors, default=0)} off"
        )


if __name__ == "__main__":
    main()
