import gzip
import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from runs import write_parallel
from tables import PAIRS

from nmt.corpus.cleaning import _Seen
from nmt.corpus.demo import demo_corpus
from nmt.corpus.drift import find_slip

DEMO = demo_corpus()["train"][:4000]


@pytest.fixture
def cleaned(nmt, tmp_path):
    def run(pairs, *settings, languages=("en", "hi")):
        prefix = write_parallel(tmp_path / "c", pairs, languages)
        outcome = nmt("pairs", f"data.train={prefix}", f"data.target_lang={languages[1]}", *settings)
        return [(row["source"], row["target"]) for row in map(json.loads, outcome.out.splitlines())], outcome.err

    return run


def slipped(pairs, at, count):
    targets = [target for _, target in pairs]
    return list(
        zip([source for source, _ in pairs], targets[:at] + targets[at + count :] + targets[:count], strict=True)
    )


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


def test_swapped_sides_are_kept_with_a_warning(cleaned, tmp_path):
    kept, messages = cleaned([pair[::-1] for pair in DEMO[:50]])
    assert len(kept) == 50 and "look swapped" in messages
    one_script = [(source, source[::-1]) for source, _ in DEMO[:100]]
    dev = f"data.dev={write_parallel(tmp_path / 'dev', one_script[50:], ('en', 'de'))}"
    assert "look swapped" in cleaned([pair[::-1] for pair in one_script[:50]], dev, languages=("en", "de"))[1]
    assert "warning" not in cleaned(one_script[:50], dev, languages=("en", "de"))[1]


@pytest.mark.parametrize("count", [1, 100])
def test_drift_is_placed(cleaned, count):
    found = re.search(r"near line (\d+): .* stand (\d+) lines? above", cleaned(slipped(DEMO, 2500, count))[1])
    assert abs(int(found[1]) - 2500) < 50 and int(found[2]) == count


def test_noise_and_sorting_are_not_drift():
    rng = np.random.RandomState(0)
    source = rng.randint(10, 200, 20_000)
    target = source + rng.randint(-9, 10, len(source))
    assert find_slip(source, rng.permutation(target)) is None
    assert find_slip(np.sort(source), target[np.argsort(source)]) is None


@pytest.mark.parametrize(("name", "language"), [("en_hi", "hi"), ("en_ne", "ne"), ("multi30k", "de")])
def test_real_corpora_are_warned_about_only_once_they_drift(real_data, cleaned, name, language):
    texts = [
        gzip.decompress((real_data / name / f"train.{side}.gz").read_bytes()).decode() for side in ("en", language)
    ]
    pairs = list(zip(*(text.split("\n")[:-1] for text in texts), strict=True))
    assert "warning" not in cleaned(pairs, languages=("en", language))[1]
    messages = cleaned(slipped(pairs, len(pairs) // 2, 100), languages=("en", language))[1]
    assert abs(int(re.search(r"near line (\d+)", messages)[1]) - len(pairs) // 2) < 2000


@given(st.lists(st.lists(st.text("abc", max_size=3))))
def test_the_compact_set_agrees_with_a_python_set(groups):
    seen, plain = _Seen(), set()
    for group in groups:
        assert sorted(seen.add(group)) == sorted(group.index(text) for text in set(group) - plain)
        plain |= set(group)
