import pytest
from runs import summary, write_parallel

from nmt import UserError, load_config
from nmt.corpus.demo import demo_corpus
from nmt.data.prepare import prepare

PAIRS = demo_corpus()["train"]


def prepared(*settings):
    return prepare(load_config("demo", ["tokenizer.vocab_size=500", "data.dev=null", "data.test=null", *settings]))


@pytest.mark.parametrize("mark", ["tag: bt", "synthetic: true"])
def test_held_out_sets_are_real_apart_and_unseen_even_in_a_models_version(mark, tmp_path):
    real = write_parallel(tmp_path / "real", PAIRS[:100])
    made = write_parallel(tmp_path / "made", [(source, f"{target} जी") for source, target in PAIRS[:400]])
    data = prepared(f"data.train=[{{path: {made}, {mark}}}, {real}]", "data.test_size=15")
    dev, test = set(data.dev_pairs), set(data.test_pairs)
    assert (len(dev), len(test), len(dev | test)) == (10, 15, 25) and dev | test <= set(PAIRS[:100])
    assert data.report.kept_by_corpus == [375, 75] and data.report.seen_in_training == {"dev": 0, "test": 0}
    with pytest.raises(UserError, match="a model wrote all"):
        prepared(f"data.train=[{{path: {made}, {mark}}}]")


def test_the_report_counts_sources_that_training_has_too(nmt, tmp_path):
    train = write_parallel(tmp_path / "train", PAIRS[:100])
    dev = write_parallel(tmp_path / "dev", [(source, "और कुछ") for source, _ in PAIRS[97:110]])
    report = nmt("prepare", "demo", f"data.train={train}", f"data.dev={dev}", "tokenizer.vocab_size=500").out
    assert "3 dev sentences have a source that also occurs in training" in report


def test_a_held_out_test_set_is_scored(nmt, tiny, tmp_path):
    nmt("train", *tiny("data.test_size=7"))
    assert summary(tmp_path / "run")["test"]["sentences"] == 7
