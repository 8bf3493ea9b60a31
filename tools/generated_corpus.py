"""A corpus of any size in Samanantar's layout, made of real text, with dev and test sentences planted in it.

Each pair joins the start of one real pair to the end of another. Half also get an invented word, so that the
vocabulary grows with the corpus, as a real one's does.
"""

import json
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import write_table
from stand_in_hub import write_card

from nmt.corpus.corpus import Pair

NAME = "ai4bharat/samanantar"
PLANTED_FILE = "planted.json"
_KEPT_SHARES = 0.5, 0.7, 0.9  # of a real sentence's words, in a start or an end
_FILE_PAIRS, _INVENTED = 500_000, 1_000_000
_CONTROLS = 200


def write_corpus(folder: Path, size: int, real: list[Pair], held_out: list[Pair]) -> None:
    """Write `size` pairs as a data set of a stand-in Hub, and list the planted ones beside it."""
    rng = np.random.default_rng(0)
    sides = [_Side([pair[side].split() for pair in real], rng) for side in (0, 1)]
    leaks, controls = _leaks(held_out, real), _controls(held_out)
    planted = dict(zip(rng.choice(size, len(leaks + controls), replace=False).tolist(), leaks + controls, strict=True))

    (folder / NAME / "hi").mkdir(parents=True, exist_ok=True)
    for number, first in enumerate(range(0, size, _FILE_PAIRS)):
        rows = np.arange(first, min(size, first + _FILE_PAIRS))
        starts, ends = rng.integers(len(real) * len(_KEPT_SHARES), size=(2, len(rows)))
        words = (_INVENTED ** rng.random(len(rows))).astype(int)  # by Zipf's law
        has_word, is_planted = rng.random(len(rows)) < 0.5, np.isin(rows, list(planted))
        table = {"idx": rows}
        for side, label in enumerate(("src", "tgt")):
            texts = sides[side].sentences(starts, pa.array(words, mask=~has_word), ends)
            own = pa.array([planted[row][side] for row in rows[is_planted].tolist()], pa.string())
            table[label] = pc.replace_with_mask(texts, is_planted, own)
        write_table(pa.table(table), folder / NAME / f"hi/train-{number:05}.parquet", row_group_size=1000)
    write_card(folder / NAME, {"hi": {"train": "hi/train-*"}})
    (folder / PLANTED_FILE).write_text(json.dumps({"leaks": leaks, "controls": controls}))


class _Side:
    """The parts that one language's sentences are made of."""

    def __init__(self, sentences: list[list[str]], rng: np.random.Generator) -> None:
        cuts = [(words, max(1, round(share * len(words)))) for words in sentences for share in _KEPT_SHARES]
        self.starts = pa.array([" ".join(words[:count]) for words, count in cuts])
        self.ends = pa.array([" ".join(words[-count:]) for words, count in cuts])
        vocabulary = pa.array(sorted({word for words in sentences for word in words}))
        first, second = (vocabulary.take(rng.integers(len(vocabulary), size=_INVENTED)) for _ in range(2))
        halves = pc.utf8_slice_codeunits(first, 0, 4), pc.utf8_slice_codeunits(second, -4)
        self.invented = pc.binary_join_element_wise(*halves, "")

    def sentences(self, starts: np.ndarray, words: pa.Array, ends: np.ndarray) -> pa.Array:
        parts = self.starts.take(starts), self.invented.take(words), self.ends.take(ends)
        return pc.binary_join_element_wise(*parts, " ", null_handling="skip")


def _leaks(held_out: list[Pair], real: list[Pair]) -> list[Pair]:
    """Each held-out pair in one of four ways: as it is, with other case and punctuation, or with one side alone."""
    leaks = []
    for index, ((source, target), other) in enumerate(zip(held_out, real, strict=False)):
        respelt = re.sub("[.,]", "", source.upper()), re.sub("[।,]", " ", target)
        ways = (source, target), respelt, (source, f"{target} {other[1][:9]}"), (f"{source} {other[0][:9]}", target)
        leaks.append(ways[index % len(ways)])
    return leaks


def _controls(held_out: list[Pair]) -> list[Pair]:
    """Pairs that give no held-out sentence away, and so must be kept."""
    short = [(source, target) for source, target in held_out if 40 < len(source) < 100 and 40 < len(target) < 100]
    return [(f"{source} Indeed.", f"{target} सचमुच।") for source, target in short[:_CONTROLS]]
