import json
import subprocess
import sys

import pytest
from runs import STORED_RUN, column, write_parallel
from sacrebleu.metrics import BLEU, CHRF

from nmt.corpus.demo import demo_corpus
from nmt.evaluation.scores import score
from nmt.text.normalize import normalize


@pytest.mark.slow
def test_training_evaluate_and_the_sacrebleu_command_agree(nmt, tiny, tmp_path):
    # References that are wrong in places, with a precomposed nukta letter and doubled spaces.
    pairs = [(s, t.replace("ड़", "\u095c").replace(" है", "  था")) for s, t in demo_corpus()["test"][:60]]
    dev, run = write_parallel(tmp_path / "dev", pairs), tmp_path / "run"
    shape = "model.width=32", "model.feed_forward=64", f"run.init_from={STORED_RUN}", "decode.max_length=50"
    nmt("train", *tiny(*shape, f"data.dev={dev}", "train.max_updates=1", "schedule.peak=1e-4"))
    own = json.loads(nmt("evaluate", run, "--source", f"{dev}.en", "--reference", f"{dev}.hi", "--json").out)

    nmt("translate", run, "-i", f"{dev}.en", "-o", tmp_path / "output")
    write_parallel(tmp_path / "clean", [tuple(map(normalize, pair)) for pair in pairs])
    options = ["-m", "bleu", "chrf", "--chrf-word-order", "2", "--tokenize", "intl", "--width", "6"]
    command = [sys.executable, "-m", "sacrebleu", tmp_path / "clean.hi", "-i", tmp_path / "output", *options]
    for name, theirs in zip(("bleu", "chrf"), json.loads(subprocess.check_output(command)), strict=True):
        assert 20 < theirs["score"] < 99 and own["signatures"][name] == theirs["signature"]
        assert [own[name], *column(run, f"dev/{name}")] == pytest.approx([theirs["score"]] * 2, abs=1e-5)


def test_scores_counted_in_groups_equal_sacrebleus_on_the_whole():
    references = [normalize(target) for _, target in demo_corpus()["train"][:1200]]
    translations = [line.replace(" है", "") for line in references]
    found = score(translations, references, "intl")
    assert found.bleu == BLEU(tokenize="intl").corpus_score(translations, [references]).score
    assert found.chrf == CHRF(word_order=2).corpus_score(translations, [references]).score


def test_the_danda_is_punctuation():
    assert score(["वह आज घर गया ।"], ["वह आज घर गया।"], "intl").bleu == pytest.approx(100)


def test_a_sample_follows_its_seed(nmt, trained, tmp_path):
    test = write_parallel(tmp_path / "test", [(s, t[4:]) for s, t in demo_corpus()["test"][:60]])
    command = "evaluate", trained, "--source", f"{test}.en", "--reference", f"{test}.hi", "--json", "--sample", 10
    first, again, other = (json.loads(nmt(*command, "--seed", seed).out) for seed in (1, 1, 2))
    assert first == again != other and first["sentences"] == 10
