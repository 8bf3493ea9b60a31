import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from runs import write_parallel
from tables import PAIRS

from nmt.corpus.cleaning import _Seen
from nmt.corpus.demo import demo_corpus

DEMO = demo_corpus()["train"][:4000]


@pytest.fixture
def cleaned(nmt, tmp_path):
    def run(pairs, *settings, languages=("en", "hi")):
        prefix = write_parallel(tmp_path / "c", pairs, languages)
        outcome = nmt("pairs", f"data.train={prefix}", f"data.target_lang={languages[1]}", *settings)
        return [(row["source"], row["target"]) for row in map(json.loads, outcome.out.splitlines())], outcome.err

    return run


def test_good_pairs_all_pass_without_a_warning(cleaned):
    pairs = [*PAIRS, ("OK", "OK"), ("Open GNOME Shell", "GNOME Shell खोलें"), *DEMO]
    kept, messages = cleaned(pairs)
    assert kept == pairs and "warning" not in messages


def test_a_blank_line_in_one_file_drops_that_pair_alone(cleaned):
    assert cleaned([PAIRS[0], ("", PAIRS[1][1]), PAIRS[2]])[0] == [PAIRS[0], PAIRS[2]]


@pytest.mark.parametrize(
    ("pair", "settings"),
    [
        (("Same words here", "Same words here"), ["data.drop_untranslated=false", "data.drop_wrong_script=false"]),
        (("The cat sleeps.", "Кошка спит."), ["data.drop_wrong_script=false"]),
        (("Yes.", "हाँ " * 40 + "हाँ"), ["data.max_ratio=null"]),
        (PAIRS[0], ["data.dedupe=none"]),
    ],
)
def test_each_filter_can_be_turned_off(cleaned, pair, settings):
    assert cleaned([*PAIRS, pair])[0] == PAIRS
    assert cleaned([*PAIRS, pair], *settings)[0] == [*PAIRS, pair]


def test_one_pair_for_each_source(cleaned):
    assert cleaned([*PAIRS, (PAIRS[0][0], "रेल फिर देर से है।")], "data.dedupe=source")[0] == PAIRS


def test_pairs_in_dev_or_test_are_removed(cleaned, tmp_path):
    dev, test = write_parallel(tmp_path / "dev", PAIRS[:1]), write_parallel(tmp_path / "test", PAIRS[1:3])
    assert cleaned(PAIRS, f"data.dev={dev}", f"data.test={test}")[0] == PAIRS[3:]


def test_proportion_is_judged_against_the_corpus(cleaned):
    terse = [(" ".join([source] * 3), "字" * (len(source) // 3)) for source, _ in DEMO[:50]]
    assert cleaned(terse, languages=("en", "zh"))[0] == terse


@given(st.lists(st.lists(st.integers(0, 40) | st.integers(0, 2**64 - 1))))
def test_the_compact_set_agrees_with_a_python_set(groups):
    seen, plain = _Seen(), set()
    for group in groups:
        new = np.flatnonzero(seen.add(np.array(group, np.uint64))).tolist()
        assert new == sorted(group.index(key) for key in set(group) - plain)
        plain |= set(group)
