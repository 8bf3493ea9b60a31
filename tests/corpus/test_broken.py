"""Drift, swapped sides and segmented text are mended or refused, and sound corpora pass."""

import json
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from runs import write_parallel

from nmt import load_config
from nmt.corpus.cleaning import Cleaner
from nmt.corpus.demo import demo_corpus
from nmt.corpus.drift import find_drift
from nmt.corpus.readers.locate import open_corpora
from nmt.corpus.swaps import OneScript

PAIRS, OTHERS = demo_corpus()["train"][:1500], demo_corpus()["test"]
ALPHABETS = "abcdeghiklmnoprstu", "कखगचजटडतदनपबमरलसह"
# Model-written German for the demo's English, word for word.
WORDS = (
    "the:die in:im on:auf near:neben under:unter behind:hinter with:zusammen for:für is:ist are:sind was:war "
    "were:waren will:werden tall:hohen good:guten thin:dünnen happy:glücklichen big:großen small:kleinen "
    "beautiful:schönen house:Haus room:Zimmer garden:Garten village:Dorf roof:Dach river:Fluss school:Schule"
)
GERMAN = dict(entry.split(":") for entry in WORDS.split())


def german(english):
    return " ".join(GERMAN.get(word, f"{word[:2]}schen") for word in english.lower().rstrip(".").split()) + "."


ONE_SCRIPT = [(source, german(source)) for source, _ in PAIRS]


@pytest.fixture
def cleaned(nmt, tmp_path):
    def run(pairs, *more, language="hi", expect=0):
        prefix = write_parallel(tmp_path / "c", pairs, ("en", language))
        outcome = nmt("pairs", f"data.train={prefix}", f"data.target_lang={language}", *more, expect=expect)
        return [tuple(json.loads(line).values()) for line in outcome.out.splitlines()], outcome.err

    return run


def slipped(pairs, at, count, side=1, until=None):
    """One side's lines from `at` are missing, and it has as many others before `until`."""
    sides = [list(texts) for texts in zip(*pairs, strict=True)]
    sides[side][at:until] = sides[side][at + count : until] + [pair[side] for pair in OTHERS[:count]]
    return list(zip(*sides, strict=True))


def swapped(pairs, start, end=None):
    return [pair[::-1] if start <= index < (end or len(pairs)) else pair for index, pair in enumerate(pairs)]


@settings(max_examples=10)
@given(st.integers(0, 1200), st.sampled_from([1, 2, 7, 100]), st.integers(0, 1))
def test_drift_is_placed_at_its_line_and_offset(at, count, side):
    (found,) = find_drift(slipped(PAIRS, at, count, side))
    assert (found.start, found.end, found.offset) == (at, len(PAIRS), -count if side else count)


@settings(max_examples=15)
@given(st.integers(0, 1499), st.integers(1, 1500), st.sampled_from(["de", "xx"]))
def test_a_swap_within_one_script_is_placed(start, size, language):
    start, end = max(start, language == "xx"), min(1500, start + size + 1)  # an unknown language goes by the first pair
    (found,) = OneScript(("en", language)).find_swaps(swapped(ONE_SCRIPT, start, end))
    assert (found.start, found.end) == (start, end)


@pytest.mark.parametrize("block", [100_000, 400])
def test_drift_is_refused_with_its_line(block, cleaned, monkeypatch):
    monkeypatch.setattr("nmt.corpus.inspection._BLOCK_PAIRS", block)
    said = cleaned(slipped(PAIRS, 700, 1), expect=2)[1]
    assert "line 701: from here to line 1500" in said and "1 line above its source" in said


def test_files_of_unequal_length_are_told_where_they_part(nmt, tmp_path):
    prefix = write_parallel(tmp_path / "c", PAIRS)
    (tmp_path / "c.hi").write_text("".join(f"{target}\n" for _, target in PAIRS[:900] + PAIRS[901:]))
    assert re.search("1500 lines but .* 1499.* line 901:", nmt("pairs", f"data.train={prefix}", expect=2).err)


def test_a_short_stretch_that_recovers_is_left_out_but_a_dev_set_is_never_cut(cleaned, nmt, tmp_path):
    broken = slipped(PAIRS, 700, 1, until=800)
    kept, said = cleaned(broken)
    assert set(kept) <= set(PAIRS) and len(kept) > 1390 and "line 701" in said and "were left out" in said
    assert broken[700][0][:20] not in said  # a warning goes into the report, which is shared
    assert "line 701" in nmt("pairs", "demo", f"data.dev={tmp_path}/c", expect=2).err


def test_sides_that_have_nothing_to_do_with_each_other_are_refused(cleaned):
    rng = random.Random(0)
    pairs = [[" ".join(rng.choice(PAIRS)[side] for _ in range(rng.randint(1, 4))) for side in (0, 1)] for _ in PAIRS]
    assert "do not translate each other" in cleaned(pairs, expect=2)[1]


@pytest.mark.parametrize(("start", "end"), [(0, None), (30, None), (30, 31)])
def test_swapped_scripts_are_put_right(start, end, cleaned):
    kept, said = cleaned(swapped(PAIRS[:60], start, end))
    assert kept == PAIRS[:60] and f"first at line {start + 1}." in said


def test_a_swapped_dev_set_is_put_right_too(tmp_path):
    dev = write_parallel(tmp_path / "dev", swapped(PAIRS[:30], 0))
    assert Cleaner(load_config("demo", [f"data.dev={dev}"]).data).dev == PAIRS[:30]


def test_a_swap_within_one_script_is_refused(cleaned, tmp_path):
    assert "line 1: from here to line 1500" in cleaned(swapped(ONE_SCRIPT, 0), language="de", expect=2)[1]
    assert "line 901:" in cleaned(swapped(ONE_SCRIPT, 900), language="de", expect=2)[1]
    dev = f"data.dev={write_parallel(tmp_path / 'dev', ONE_SCRIPT[1400:], ('en', 'xx'))}"
    assert "are swapped" in cleaned(swapped(ONE_SCRIPT[:200], 0), dev, language="xx", expect=2)[1]
    assert "swapped" not in cleaned(ONE_SCRIPT[:200], dev, language="xx")[1]


def test_segmented_text_is_refused(cleaned):
    pairs = PAIRS[:500] + [(source, target.replace("ा", "@@ ा")) for source, target in PAIRS[500:600]]
    assert re.search(r"\(hi\), line 50\d: .* by @@", cleaned(pairs, expect=2)[1])


def test_a_run_from_before_these_rules_keeps_its_text_and_is_warned(cleaned):
    broken = slipped(PAIRS, 700, 1)
    kept, said = cleaned(broken, "data.cleaning=2", "data.max_ratio=null")
    assert kept == broken and "warning" in said and "line 701" in said
    kept, said = cleaned(swapped(PAIRS[:50], 0), "data.cleaning=2")
    assert kept == swapped(PAIRS[:50], 0) and "look swapped" in said


def unusual_but_sound(pairs):
    rng = random.Random(0)
    yield [(source, rng.choice(pairs)[1] if rng.random() < 0.5 else target) for source, target in pairs]
    yield sorted(pairs)
    yield sorted(pairs, key=lambda pair: len(pair[0]))
    yield pairs[:100] * 15


def test_noise_order_and_repeats_are_no_fault():
    for pairs in unusual_but_sound(ONE_SCRIPT):
        assert not find_drift(pairs) and not OneScript(("en", "de")).find_swaps(pairs)
    one_language = [(source, other) for (source, _), (other, _) in zip(PAIRS, PAIRS[::-1], strict=True)]
    assert not OneScript(("en", "sco")).find_swaps(one_language)


@given(st.integers(0, 10**6), st.integers(2, 12))
def test_a_list_that_follows_a_pattern_is_no_fault(seed, period):
    rng = random.Random(seed)

    def words(count):
        return [["".join(rng.choices(letters, k=rng.randint(2, 9))) for letters in ALPHABETS] for _ in range(count)]

    things, colours = words(200 // period), words(period)
    pairs = [(f"My {a[0]} is {b[0]}.", f"मेरा {a[1]} {b[1]} है।") for a in things for b in colours]
    assert not find_drift(pairs)


@pytest.mark.release
@pytest.mark.parametrize(("name", "language"), [("en_hi", "hi"), ("en_ne", "ne"), ("multi30k", "de")])
def test_real_corpora_pass_even_when_half_noise(real_data, name, language):
    sets = [f"data.{role}={real_data / name / role}" for role in ("train", "dev", "test")]
    data = load_config("en_hi", [*sets, f"data.target_lang={language}", "data.dedupe=pair"]).data
    cleaner = Cleaner(data)
    pairs = [pair[2:] for pair in cleaner.pairs(open_corpora(data, "train"))]
    assert not cleaner.report.warnings
    assert not any(map(find_drift, unusual_but_sound(pairs)))
