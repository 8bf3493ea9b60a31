import subprocess

import pytest

from nmt.corpus.demo import demo_corpus
from nmt.text.segmented import find_segmented

LINES = [target for _, target in demo_corpus()["train"][:1000]]
CUTS = {
    "@@": lambda line: " ".join(f"{word[:2]}@@ {word[2:]}" if len(word) > 5 else word for word in line.split()),
    "▁": lambda line: " ".join(f"▁{word[:2]} {word[2:]}".strip() for word in line.split()),
}


@pytest.mark.parametrize("mark", CUTS)
def test_a_segmented_part_is_placed_and_the_remedy_restores_it(mark):
    lines = [*LINES[:600], *map(CUTS[mark], LINES[600:700]), *LINES[700:]]
    found = find_segmented(lines)
    assert (found.mark, found.index) == (mark, next(n for n, line in enumerate(lines) if mark in line))
    joined = subprocess.check_output(["sed", "-E", found.undo], input="\n".join(lines[600:700]).encode())
    assert joined.decode().split("\n") == LINES[600:700]


def test_ordinary_uses_of_the_marks_pass():
    assert not find_segmented([])
    assert not find_segmented(["@@ -1,4 +1,4 @@", "SELECT @@version", "Sales: ▁▂▅▇ and ▁▁▃"] * 5)
    assert not find_segmented([*LINES, "a stray@@ mark", "and@@ another", "▁one ▁more"])
