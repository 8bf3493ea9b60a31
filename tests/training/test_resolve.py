"""From a recipe, a parent, overrides and a stored run to the final settings."""

import json
import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from models import random_saved, save
from runs import ROOT, STORED_RUN, assert_identical, summary, write_parallel

import nmt as package
from nmt import load_config
from nmt.checkpoints.folder import SavedModel
from nmt.config import recipes
from nmt.corpus.demo import demo_corpus
from nmt.runs.resolve import resolve
from nmt.runtime.errors import UserError
from nmt.training.finetune import read_parent

WITH_PLACEHOLDERS = ROOT / "tests/stored/format-2"


@pytest.fixture
def nepali(tmp_path):
    """A post-norm English-Nepali parent."""
    saved = random_saved(norm="post", tie="none", source_bos=True, output_bias=True)
    return save(replace(saved, info=replace(saved.info, target_lang="ne")), tmp_path / "parent")


@pytest.fixture
def resolved(tmp_path):
    def settings(recipe, *overrides):
        return resolve(load_config(recipe, ["data.train=demo:", f"run.dir={tmp_path}/run", *overrides]), read_parent)

    return settings


@pytest.fixture
def shipped(tmp_path, monkeypatch):
    """A copy of the shipped recipes, for an upgrade to change."""
    monkeypatch.setattr(recipes, "_RECIPES", shutil.copytree(ROOT / "configs", tmp_path / "configs"))
    return tmp_path / "configs"


@pytest.mark.parametrize(
    ("recipe", "overrides", "expected"),
    [
        ("finetune", [], {"data.target_lang": "ne", "model.tie": "none", "tokenizer.source_bos": True}),
        ("demo", [], {"data.target_lang": "ne", "model.width": 16, "model.dropout": 0.05}),
        ("finetune", ["data.target_lang=mr"], {"data.source_lang": "en", "data.target_lang": "mr"}),
        ("finetune", ["data.reverse=true"], {"data.source_lang": "ne", "data.target_lang": "en"}),
        ("en_hi", [], {"data.target_lang": "hi", "model.norm": "post", "train.update_tokens": 16384}),
        ("en_hi", [], {"optimizer.weight_decay": 0.05, "schedule.kind": "constant"}),
    ],
)
def test_fine_tuning_takes_the_shape_and_any_unstated_language_and_no_more(
    recipe, overrides, expected, resolved, nepali
):
    found = resolved(recipe, f"run.init_from={nepali}", *overrides)
    assert expected.items() <= found.config.flat().items() and found.tokenizers.same_as(found.parent.tokenizers)


def test_transfer_takes_the_layers_and_not_the_languages_or_the_tokenizers(resolved, nepali):
    found = resolved("laptop", f"run.transfer_from={nepali}")
    expected = {"data.target_lang": "hi", "model.norm": "post", "model.output_bias": True, "model.tie": "target"}
    assert expected.items() <= found.config.flat().items() and found.tokenizers is None


@pytest.mark.parametrize(
    ("parent", "overrides", "share"),
    [(WITH_PLACEHOLDERS, [], 0.2), (WITH_PLACEHOLDERS, ["augment.placeholders=0"], 0), (STORED_RUN, [], 0)],
)
def test_fine_tuning_keeps_up_a_parents_placeholders(parent, overrides, share, resolved):
    assert resolved("finetune", f"run.init_from={parent}", *overrides).config.augment.placeholders == share


@pytest.mark.parametrize("own_file", [False, True])
def test_a_fine_tuning_goes_on_after_its_parent_is_gone(own_file, nmt, nepali, tmp_path):
    data = write_parallel(tmp_path / "few", demo_corpus()["train"][:40], ("en", "ne"))
    recipe = shutil.copy(ROOT / "configs/finetune.yaml", tmp_path / "mine.yaml") if own_file else "finetune"
    small = "decode.max_length=2", "decode.beam=1", "log.wandb=off", f"run.dir={tmp_path}/run"
    command = "train", recipe, f"run.init_from={nepali}", f"data.train={data}", *small
    assert "translates en to" not in nmt(*command, "train.max_updates=1").err
    shutil.rmtree(nepali)
    assert "from update 1" in nmt(*command, "train.max_updates=2").err


def test_prepare_pairs_and_estimate_use_the_parents_tokenizer(nmt, corpus, tmp_path):
    settings = "finetune", f"run.init_from={STORED_RUN}", f"data.train={corpus}/train", f"data.dev={corpus}/dev"
    settings += "data.max_length=7", f"run.dir={tmp_path}/run", f"data.cache_dir={tmp_path}", "train.update_tokens=64"
    tokenizers = SavedModel.read(STORED_RUN / "model").tokenizers
    folder = re.search("Prepared data: (.*)", nmt("prepare", *settings).out)[1]
    assert tokenizers.same_as(type(tokenizers).load(tmp_path / folder, False))
    pairs = [json.loads(line) for line in nmt("pairs", *settings).out.splitlines()]
    assert 0 < len(pairs) == json.loads((tmp_path / folder / "data_report.json").read_bytes())["kept"] < 250
    estimated = nmt("estimate", *settings).err
    assert "700 source" in estimated and "Encoding" not in estimated


def test_looking_at_other_data_passes_over_the_run_that_is_in_the_way(corpus):
    def found(*overrides):
        config = load_config(STORED_RUN, overrides)
        return resolve(config, read_parent, only_looking=True)

    assert found().tokenizers and not found(f"data.train={corpus}/train").tokenizers
    assert not found("tokenizer.vocab_size=600").tokenizers


@pytest.mark.slow
def test_a_run_keeps_its_own_recipe_when_the_shipped_one_changes(shipped, nmt, tiny, tmp_path):
    nmt("train", *tiny(name="straight"))
    nmt("train", *tiny("train.max_updates=4", "schedule.peak=0.004"))
    recipe = shipped / "demo.yaml"
    recipe.write_text(recipe.read_text().replace("peak: 0.004", "peak: 0.1") + "optimizer:\n  kind: muon\n")
    elsewhere = tiny(f"run.resume_from={tmp_path}/run", name="elsewhere")[1:]
    copy = shutil.copy(recipe, tmp_path)
    assert load_config("demo", elsewhere) == load_config(copy, elsewhere)
    assert load_config("demo", elsewhere).optimizer.kind == "adamw"
    assert load_config("demo", tiny(name="new")[1:]).optimizer.kind == "muon"
    assert "settings: model.dropout was 0.0 and is now 0.4. " in nmt("train", *tiny("model.dropout=0.4"), expect=2).err
    assert "other settings" in nmt("train", "laptop", *tiny()[1:], expect=2).err
    assert "its own recipe, as it was saved, which differs from the current demo" in nmt("train", *tiny()).err
    assert_identical(tmp_path / "run", tmp_path / "straight")

    for weights in ("checkpoints", "model"):  # with nothing to lose, it starts afresh
        shutil.rmtree(tmp_path / "run" / weights)
    assert load_config("demo", tiny()[1:]).optimizer.kind == "muon"


def test_a_run_with_a_setting_that_this_code_does_not_know_is_refused_by_name(tmp_path):
    record = shutil.copytree(STORED_RUN, tmp_path / "run") / "run.json"
    record.write_text(record.read_text().replace('"model.heads"', '"model.gated": true, "model.heads"'))
    with pytest.raises(UserError, match=r"run\.json: there is no setting model\.gated"):
        load_config("demo", [f"run.dir={tmp_path}/run"])


def test_a_run_records_each_version_and_commit_that_it_ran_under(nmt, tiny, tmp_path, monkeypatch):
    git = subprocess.run(["git", "rev-parse", "HEAD"], cwd=ROOT, capture_output=True, text=True)
    if git.returncode:
        pytest.skip("this is not a checkout")
    version = package.__version__
    for end, now in enumerate([version, version, "9.9"], 1):
        monkeypatch.setattr(package, "__version__", now)
        nmt("train", *tiny(f"train.max_updates={end}"))
    code = json.loads((tmp_path / "run/run.json").read_bytes())["code"]
    assert [one["version"] for one in code] == [version, "9.9"]
    assert code[0]["commit"].startswith(git.stdout.strip())
    assert summary(tmp_path / "run")["versions"]["commit"] == code[0]["commit"]


@pytest.mark.parametrize("setting", ["schedule.kind=noam", "train.max_epochs=null", "schedule.warmup=20000"])
@pytest.mark.parametrize("recipe", ["en_hi", "en_hi_base", "en_ne"])
def test_a_recipe_with_a_budget_takes_another_schedule(recipe, setting):
    key, _, value = setting.partition("=")
    assert str(load_config(recipe, [setting]).flat()[key]) == value.replace("null", "None")
