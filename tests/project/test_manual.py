import os
import re
import shlex

import pytest
from runs import ROOT, STORED_RUN, column

from nmt import load_config
from nmt.config import Config
from nmt.recipes import parse_setting, shipped_recipes
from nmt.training.run_folder import MAY_CHANGE
from nmt.training.tracking import read_metrics

PAGES = {path.stem: path for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text(), re.DOTALL)


def test_the_settings_page_has_every_setting_with_its_default():
    rows = re.findall(r"^\| `(\S+)` \| `?(.*?)`? \|", PAGES["settings"].read_text(), re.MULTILINE)
    assert {key: parse_setting(key, text) for key, text in rows if key != "run.dir"} | {
        "run.dir": "runs/run"
    } == Config().flat()


def test_the_training_page_lists_what_may_change_every_figure_and_every_recipe():
    text = PAGES["training"].read_text()
    listed = text.partition("may change on resume")[2].partition("| Event")[0]
    assert sorted(re.findall("`(.*?)`", listed)) == sorted(MAY_CHANGE)
    assert all(f"`{name}`" in text for name in [*read_metrics(STORED_RUN)[-1], *shipped_recipes()] if name != "step")


@pytest.mark.parametrize("page", PAGES)
def test_links_and_settings_that_a_page_names_exist(page):
    text, sections = PAGES[page].read_text(), "|".join(vars(Config()))
    assert all((PAGES[page].parent / link).exists() for link in re.findall(r"\]\((?!https:)([^)#]+)", text))
    assert set(re.findall(rf"[` ]((?:{sections})\.(?!json|safetensors)\w+)[`=]", text)) <= set(Config().flat())


def test_the_translating_page_runs(nmt, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    os.mkdir("runs")
    os.symlink(ROOT / "configs", "configs")
    settings = f"run.resume_from={STORED_RUN}", "checkpoint.every=1", "checkpoint.keep=3", "train.max_updates=1502"
    assert nmt("train", STORED_RUN / "config.yaml", *settings).code == 0
    for line in "".join(blocks("translating", "sh")).splitlines():
        assert nmt(*shlex.split(line)[1:]).code == 0, line
    exec(blocks("translating", "python")[0], {})
    assert capfd.readouterr().out.splitlines() == ["लड़का किताब पढ़ता है।"] * 2


def test_the_readmes_python_runs(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    exec(blocks("README", "python")[0], {})
    losses = column(tmp_path / "runs/short", "train/loss")
    assert "।" in capfd.readouterr().out and losses[-1] < losses[0] / 2


@pytest.mark.parametrize("recipe", shipped_recipes())
def test_every_recipe_trains_on_a_users_files(recipe, nmt, corpus, tmp_path):
    small = "model.width=16 model.feed_forward=16 model.encoder_layers=1 model.decoder_layers=1 decode.max_length=4"
    own = f"data.train={corpus}/train", "data.target_lang=hi", f"run.dir={tmp_path}", "log.wandb=off"
    outcome = nmt("train", recipe, *own, *small.split(), "train.max_updates=2")
    assert outcome.code == 0 and "dev BLEU" in outcome.out, outcome.err
    assert load_config(tmp_path / "config.yaml").decode.beam == load_config(recipe).decode.beam
