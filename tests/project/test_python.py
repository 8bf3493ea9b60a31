"""The Python interface, and what it publishes."""

import os
import shutil
from pathlib import Path

import pandas
import pytest
from huggingface_hub import ModelCard
from runs import TINY, assert_identical, summary

import nmt
from nmt.corpus.demo import demo_corpus

TRAIN, DEV = demo_corpus()["train"][:300], demo_corpus()["dev"][:20]


def train(run, **more):
    settings = dict(setting.split("=") for setting in TINY) | {"run.dir": run, "data.dev": DEV, "data.train": TRAIN}
    return nmt.train(nmt.load_config("demo", settings | {key.replace("__", "."): value for key, value in more.items()}))


@pytest.mark.slow
def test_pairs_in_any_container_train_as_files_do(corpus, tmp_path):
    from datasets import Dataset, DatasetDict

    files = train(tmp_path / "files", data__train=corpus / "train", data__dev=corpus / "dev")
    nested = Dataset.from_list([{"translation": {"en": source, "hi": target}} for source, target in TRAIN])
    records = [{"source": source, "target": target} for source, target in TRAIN]
    containers = iter(TRAIN), records, pandas.DataFrame(TRAIN, columns=["en", "hi"]), DatasetDict(train=nested)
    for number, pairs in enumerate(containers):
        assert_identical(train(tmp_path / str(number), data__train=pairs), files)
    with pytest.raises(nmt.UserError, match=r"data.train\[1\] is .* not a pair"):
        train(tmp_path / "bad", data__train=[TRAIN[0], ("a", "b", "c")])


def test_evaluate_takes_a_model_or_its_lines(trained):
    pairs = [(source, target[3:]) for source, target in DEV]
    lines = nmt.Translator.load(trained, device="cpu").translate([source for source, _ in pairs])
    found = nmt.evaluate(trained, pairs)
    assert found == nmt.evaluate(lines, references=[[target for _, target in pairs]]) and 50 < found.bleu < 99
    assert nmt.evaluate(lines, references=[[target for _, target in pairs], lines]).bleu == pytest.approx(100)
    with pytest.raises(nmt.UserError, match="a reference for each"):
        nmt.evaluate(lines, references=lines)
    with pytest.raises(nmt.UserError, match="no device tpu"):
        nmt.Translator.load(trained, device="tpu")


@pytest.mark.slow
def test_an_averaged_model_has_a_card_for_the_hub_and_loads_from_there(corpus, tmp_path):
    run = train(tmp_path / "run", data__train=[{"path": corpus / "train", "licence": "CC BY-SA 4.0"}])
    folder = nmt.average(run, tmp_path / "mean", last=3, score=True)
    card = ModelCard.load(folder / "README.md").data
    assert (card.language, card.license, card.pipeline_tag) == (["en", "hi"], "cc-by-sa-4.0", "translation")
    expected = [round(summary(run)["average"][key], 2) for key in ("bleu", "chrf")]
    assert [result.metric_value for result in card.eval_results] == expected

    repository = Path(os.environ["HF_HOME"], "hub/models--tests--mean")  # as a download leaves it
    shutil.copytree(folder, repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    assert nmt.evaluate("hf:tests/mean", DEV) == nmt.evaluate(folder, DEV)


@pytest.mark.slow
def test_a_longer_run_renews_its_card_unless_the_user_has_changed_it(tmp_path):
    card = train(tmp_path) / "model/README.md"
    first = card.read_text()
    train(tmp_path, train__max_updates=16, data__test=DEV)
    assert "| test |" in card.read_text() and "| test |" not in first
    card.write_text(own := card.read_text().replace("license: unknown", "license: mit"))
    train(tmp_path, train__max_updates=20)
    assert card.read_text() == own
