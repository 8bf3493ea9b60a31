import csv
import os
import re
import shlex
from pathlib import Path

import pytest
import yaml
from runs import ROOT, STORED_RUN, TINY, column, write_parallel

from nmt import load_config
from nmt.checkpoints.info import read_info
from nmt.cli.arguments import build_parser
from nmt.config import Config
from nmt.data.demo import demo_corpus
from nmt.data.prepare import read_report
from nmt.editions import shipped_recipes
from nmt.recipes import parse_setting
from nmt.training.records import read_metrics
from nmt.training.run_folder import MAY_CHANGE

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
    assert set(re.findall(rf"[` ]((?:{sections})\.(?!json|safetensors|html)\w+)[`=]", text)) <= set(Config().flat())


def commands(page):
    script = "".join(blocks(page, "sh")).replace("\\\n", "")
    for name, value in reversed(re.findall(r'^(\w+)="(.*?)"', script, re.MULTILINE | re.DOTALL)):
        script = script.replace(f"${name}", value.replace("\n", " "))
    return [shlex.split(line, comments=True)[1:] for line in script.splitlines() if line.startswith("nmt ")]


@pytest.mark.parametrize("page", PAGES)
def test_every_documented_command_parses_and_its_settings_load(page):
    for command in commands(page):
        options = build_parser().parse_args(command)
        if "config" in options:
            assert load_config(options.config, options.settings).data.train
    for recipe in blocks(page, "yaml"):
        assert load_config(
            "demo", {f"data.{key}": value for key, value in yaml.safe_load(recipe)["data"].items()}
        ).data.tags


@pytest.mark.parametrize("page", ["translating", "sharing"])
def test_a_page_on_using_a_model_runs(page, nmt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("runs")
    os.symlink(ROOT / "configs", "configs")
    settings = f"run.resume_from={STORED_RUN}", "checkpoint.every=1", "checkpoint.keep=3", "train.max_updates=1502"
    assert nmt("train", STORED_RUN / "config.yaml", *settings).code == 0
    assert [nmt(*command).code for command in commands(page)] == [0] * max(1, len(commands(page)))


def test_the_pages_on_training_run_on_a_tiny_model(nmt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs, small = demo_corpus()["train"], [*TINY, "train.max_updates=40", "checkpoint.every=40"]
    for name, first, last in (("pairs", 0, 300), ("domain", 300, 400), ("dev", 400, 420)):
        with open(f"{name}.csv", "w", newline="") as file:
            csv.writer(file).writerows([("en", "hi"), *pairs[first:last]])
    os.mkdir("nepali")
    write_parallel("nepali/train", pairs[:100], ("en", "ne"))
    Path("mono.hi").write_text("".join(f"{target}\n" for _, target in pairs[500:600]))
    for command in [["train", "demo", "data.train=pairs.csv"], *commands("first-model"), *commands("little-data")]:
        outcome = nmt(*command, *(small if command[0] == "train" else []))
        assert outcome.code == 0, (command, outcome.err)
    kept = read_report(tmp_path / "runs/mixed").kept_by_corpus
    assert kept[0] == 300 and kept[1] > 80 and read_info(tmp_path / "runs/mixed/model").tags == {"": "hi", "bt": "hi"}
    assert (
        read_info(tmp_path / "runs/demo_reverse/model").target_lang == "en"
        and "first" in Path("report.html").read_text()
    )


def test_the_readmes_python_runs(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    exec(blocks("README", "python")[0], {})
    losses = column(tmp_path / "runs/short", "train/loss")
    assert "।" in capfd.readouterr().out and losses[-1] < losses[0] / 2


@pytest.mark.parametrize("recipe", shipped_recipes())
def test_every_recipe_trains_on_a_users_files_and_exports(recipe, nmt, corpus, tmp_path):
    small = "model.width=16 model.feed_forward=16 model.encoder_layers=1 model.decoder_layers=1 decode.max_length=4"
    own = f"data.train={corpus}/train", "data.target_lang=hi", f"run.dir={tmp_path}", "log.wandb=off"
    outcome = nmt("train", recipe, *own, *small.split(), "train.max_updates=2")
    assert outcome.code == 0 and "dev BLEU" in outcome.out, outcome.err
    assert load_config(tmp_path / "config.yaml").decode.beam == load_config(recipe, own).decode.beam
    for library in ("ctranslate2", "transformers"):
        assert nmt("export", tmp_path, "--format", library, "-o", tmp_path / library).code == 0
