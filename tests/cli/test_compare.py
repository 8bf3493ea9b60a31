import json
import random

import pytest
from runs import write_parallel
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from nmt.corpus.demo import demo_corpus
from nmt.evaluation.scores import count_matches
from nmt.evaluation.significance import compare, intervals

PAIRS = demo_corpus()["test"][:200]
REFERENCES = [target for _, target in PAIRS]


def counted(translations):
    return count_matches(zip(translations, REFERENCES, strict=False), "intl")


def spoilt(share, seed):
    rng = random.Random(seed)
    return [" ".join("x" if rng.random() < share else word for word in line.split()) for line in REFERENCES]


@pytest.mark.parametrize("share", [0.1, 0.19, 0.3])
@pytest.mark.slow
def test_intervals_and_verdicts_agree_with_sacrebleus_own_test(share):
    first, second = spoilt(0.2, 1), spoilt(share, 2)
    metrics = {"bleu": BLEU(tokenize="intl"), "chrf": CHRF(word_order=2)}
    theirs = PairedTest([("a", first), ("b", second)], metrics, [REFERENCES], test_type="bs", n_samples=1000)()[1]
    own, spread = compare(counted(first), counted(second)), intervals(counted(second))
    for key, (before, after) in (("bleu", theirs["BLEU"]), ("chrf", theirs["chrF2++"])):
        assert (own[key].first, own[key].second) == pytest.approx((before.score, after.score))
        assert spread[key] == pytest.approx((after.mean - after.ci, after.mean + after.ci), abs=0.5)
        assert (own[key].p < 0.01) == (after.p_value < 0.01) == (share != 0.19)
        assert (own[key].interval[0] < 0 < own[key].interval[1]) == (share == 0.19)


@pytest.mark.slow
def test_systems_of_equal_quality_are_seldom_told_apart():
    found = [compare(counted(spoilt(0.2, n)[:50]), counted(spoilt(0.2, -n - 99)[:50]))["bleu"].p for n in range(30)]
    assert sum(p < 0.05 for p in found) <= 4 and 0.3 < sum(found) / 30 < 0.7


def test_a_few_sentences_prove_nothing():
    found = [compare(counted(["x"] * size), counted(REFERENCES[:size]))["chrf"].p for size in (1, 5)]
    assert found == [1, 1 / 16]


def test_a_model_equals_its_own_output_and_loses_to_the_reference(nmt, trained, tmp_path):
    prefix, output = write_parallel(tmp_path / "test", PAIRS), tmp_path / "out"
    files = "--source", f"{prefix}.en", "--reference", f"{prefix}.hi"
    nmt("translate", trained, "-i", f"{prefix}.en", "-o", output)
    same = json.loads(nmt("compare", trained, output, *files, "--json").out)["bleu"]
    assert (same["gain"], same["interval"], same["p"]) == (0, [0, 0], 1)
    assert nmt("compare", output, f"{prefix}.hi", *files[2:]).out.count("the second is better") == 2
    low, high = json.loads(nmt("evaluate", trained, *files, "--json").out)["intervals"]["bleu"]
    assert low < same["first"] < high


def test_files_that_do_not_match_and_a_model_without_a_source_are_refused(nmt, trained, tmp_path):
    whole, short = (write_parallel(tmp_path / str(size), PAIRS[:size]) for size in (5, 4))
    for first, words in ((f"{short}.hi", "has 4 lines but"), (trained, "--source FILE")):
        outcome = nmt("compare", first, f"{whole}.hi", "--reference", f"{whole}.hi", expect=2)
        assert words in outcome.err
