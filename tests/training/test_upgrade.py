"""A command written for a release keeps its meaning when the recipe that it names changes."""

import hashlib
import json
import shutil

import pytest
from runs import ROOT, assert_identical, write_parallel

from nmt import load_config
from nmt.config.loading import read_settings
from nmt.config.recipes import earlier_editions, shipped_recipes
from nmt.corpus.demo import demo_corpus

# A digest of each edition of each recipe that has been released. Add to it; never change it.
RELEASED = json.loads((ROOT / "tests/stored/recipes.json").read_bytes())
SMALL = "model.width=16", "model.feed_forward=16", "model.encoder_layers=1", "model.decoder_layers=1"


@pytest.fixture
def own(corpus, tmp_path):
    def settings(*more, name="run"):
        places = f"data.train={corpus}/train", f"data.dev={corpus}/dev", f"run.dir={tmp_path / name}"
        return [*SMALL, *places, "data.target_lang=hi", "decode.max_length=3", "log.wandb=off", "log.every=1", *more]

    return settings


def first_edition(recipe):
    return earlier_editions(shipped_recipes()[recipe])[-1]


@pytest.mark.parametrize("recipe", RELEASED)
def test_every_released_edition_is_still_shipped(recipe):
    path = shipped_recipes()[recipe]
    settings = [json.dumps(read_settings(edition), sort_keys=True) for edition in (path, *earlier_editions(path))]
    assert set(RELEASED[recipe]) <= {hashlib.sha256(text.encode()).hexdigest()[:16] for text in settings}


@pytest.mark.parametrize("recipe", ["en_hi", "en_ne"])
@pytest.mark.slow
def test_a_run_goes_on_under_the_same_command_with_the_settings_that_it_began_with(recipe, own, nmt, tmp_path):
    nmt("train", first_edition(recipe), *own("train.max_updates=4", name="straight"))
    nmt("train", first_edition(recipe), *own("train.max_updates=2"))
    nmt("train", recipe, *own("train.max_updates=4"))
    assert_identical(tmp_path / "run", tmp_path / "straight")

    elsewhere = own(f"run.resume_from={tmp_path / 'run'}", name="elsewhere")
    copy = shutil.copy(shipped_recipes()[recipe], tmp_path)
    assert (
        load_config(recipe, elsewhere) == load_config(copy, elsewhere) == load_config(first_edition(recipe), elsewhere)
    )
    refused = nmt("train", recipe, *own("model.dropout=0.4"), expect=2)
    assert "settings: model.dropout was 0.1 and is now 0.4. " in refused.err


def test_a_new_run_takes_the_newest_edition_unless_its_parent_has_an_earlier_shape(own, nmt, tmp_path):
    for name, recipe in ("old", first_edition("en_hi")), ("new", "en_hi"):
        nmt("train", recipe, *own("train.max_updates=1", name=name))
    assert load_config("en_hi", own(name="new")).model.norm == "pre"
    assert load_config("en_ne", own(f"run.transfer_from={tmp_path / 'new'}")).model.norm == "pre"
    nmt("train", "en_hi", *own(f"run.init_from={tmp_path / 'old'}", "train.max_updates=1"))
    for weights in ("checkpoints", "model"):
        shutil.rmtree(tmp_path / "old" / weights)
    assert load_config("en_hi", own(name="old")).model.norm == "pre"


def test_a_run_keeps_the_normalization_that_it_began_with(nmt, tiny, tmp_path):
    pairs = [(source.replace("bo", "b\xado"), target) for source, target in demo_corpus()["train"][:100]]
    corpus = f"data.train={write_parallel(tmp_path / 'soft', pairs)}"
    nmt("train", *tiny(corpus, "data.cleaning=1", name="straight"))
    nmt("train", *tiny(corpus, "data.cleaning=1", "train.max_updates=4"))
    record = json.loads((tmp_path / "run/run.json").read_bytes())
    del record["settings"]["data.cleaning"]  # as a release without that setting stored it
    (tmp_path / "run/run.json").write_text(json.dumps(record))
    nmt("train", *tiny(corpus))
    assert_identical(tmp_path / "run", tmp_path / "straight")
    assert "\xad" not in nmt("pairs", *tiny(corpus, name="new")).out


@pytest.mark.parametrize("setting", ["schedule.kind=noam", "train.max_epochs=null", "schedule.warmup=20000"])
@pytest.mark.parametrize("recipe", ["en_hi", "en_hi_base", "en_ne"])
def test_an_override_that_suited_the_first_edition_still_loads(recipe, setting):
    key = setting.partition("=")[0]
    assert load_config(recipe, [setting]).flat()[key] == load_config(first_edition(recipe), [setting]).flat()[key]
