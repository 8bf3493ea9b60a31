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
from nmt.cli.main import build_parser
from nmt.config import Config, flagged
from nmt.config.loading import parse_setting
from nmt.config.recipes import shipped_recipes
from nmt.config.reference import settings_page
from nmt.corpus.demo import demo_corpus
from nmt.corpus.report import read_report
from nmt.runs.logs import read_metrics

PAGES = {path.stem: path for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
ON_USING = "translating", "sharing", "real-text", "deploying"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text(), re.DOTALL)


def test_the_settings_page_has_every_setting_with_its_default():
    rows = re.findall(r"^\| `(\S+)` \| `?(.*?)`? \|", PAGES["settings"].read_text(), re.MULTILINE)
    assert {key: parse_setting(key, text) for key, text in rows if key != "run.dir"} | {
        "run.dir": "runs/run"
    } == Config().flat()


def test_the_settings_page_is_the_one_that_the_schema_gives():
    assert PAGES["settings"].read_text() == settings_page(), "run tools/write_settings_page.py"


def test_the_help_lists_every_recipe_and_setting(capsys):
    with pytest.raises(SystemExit, match="0"):
        build_parser().parse_args(["train", "--help"])
    text = capsys.readouterr().out
    assert all(f"  {name}" in text for name in [*shipped_recipes(), *Config().flat()])


def test_the_training_page_lists_what_may_change_every_figure_and_every_recipe():
    text = PAGES["training"].read_text()
    listed = text.partition("may change on resume")[2].partition("| Event")[0]
    named = re.findall("`(.*?)`", listed)  # one that ends with a dot stands for its section
    assert {key for key in Config().flat() if key in named or key[: key.index(".") + 1] in named} == {
        *flagged("resumable")
    }
    assert all(f"`{name}`" in text for name in [*read_metrics(STORED_RUN)[-1], *shipped_recipes()] if name != "step")


@pytest.mark.parametrize("page", PAGES)
def test_links_and_settings_that_a_page_names_exist(page):
    text, sections = PAGES[page].read_text(), "|".join(vars(Config()))
    assert all((PAGES[page].parent / link).exists() for link in re.findall(r"\]\((?!https:)([^)#]+)", text))
    assert set(re.findall(rf"[` ]((?:{sections})\.(?!json|safetensors|html)\w+)[`=]", text)) <= set(Config().flat())


@pytest.mark.parametrize("page", ["one-update", "changing"])
def test_a_link_that_names_code_leads_to_the_file_that_defines_it(page):
    links = re.findall(r"\[`([\w.]+)`\]\((\S+\.py)\)", PAGES[page].read_text())
    assert links
    for name, file in links:
        code = (PAGES[page].parent / file).read_text()
        assert all(re.search(rf"(class|def) {part}\b|\n{part}( =|:)", code) for part in name.split(".")), name


def commands(page, language="sh"):
    script = "".join(blocks(page, language)).replace("\\\n", "")
    for name, value in reversed(re.findall(r'^(\w+)="(.*?)"', script, re.MULTILINE | re.DOTALL)):
        script = script.replace(f"${name}", value.replace("\n", " "))
    script = re.sub(r"^accelerate launch (--config_file \S+ )?launch/train.py", "nmt train", script, flags=re.MULTILINE)
    return [shlex.split(line, comments=True)[1:] for line in script.splitlines() if line.startswith("nmt ")]


@pytest.mark.parametrize("page", PAGES)
def test_every_documented_command_parses_and_its_settings_load(page):
    for command in commands(page) + commands(page, "console"):  # the second need a download
        options = build_parser().parse_args(command)
        if "config" in options and options.config != "runs/en_hi" and "init_from=hf:" not in " ".join(command):
            assert load_config(options.config, options.settings).data.train
    for recipe in blocks(page, "yaml"):
        assert load_config(
            "demo", {f"data.{key}": value for key, value in yaml.safe_load(recipe)["data"].items()}
        ).data.tags


@pytest.mark.parametrize("page", ON_USING)
@pytest.mark.slow
def test_a_page_on_using_a_model_runs(page, nmt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("runs")
    Path("terms.csv").write_text("Term,Translation\nbook,पुस्तक\n")
    Path("film.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nThe boy reads.\n")
    os.symlink(ROOT / "configs", "configs")
    settings = f"run.resume_from={STORED_RUN}", "checkpoint.every=1", "checkpoint.keep=3", "train.max_updates=1502"
    nmt("train", STORED_RUN / "config.yaml", *settings)
    assert [nmt(*command) for command in commands(page)]


@pytest.fixture
def run_page(nmt, tmp_path, monkeypatch):
    """Runs a page's commands on a tiny model, in a folder with each file that the manual names."""
    monkeypatch.chdir(tmp_path)
    pairs = demo_corpus()["train"]
    for name, first, last in (("pairs", 0, 300), ("domain", 300, 400), ("dev", 400, 420)):
        with open(f"{name}.csv", "w", newline="") as file:
            csv.writer(file).writerows([("en", "hi"), *pairs[first:last]])
    for folder, language in ("nepali", "ne"), ("mixed_ne", "ne"), ("mixed_hi", "hi"), ("multi30k", "de"):
        os.mkdir(folder)
        for split, first, last in (("train", 0, 100), ("dev", 400, 410), ("test", 410, 420)):
            write_parallel(f"{folder}/{split}", pairs[first:last], ("en", language))
    for folder, language in ("hi", "hi"), ("ne", "ne"):
        os.mkdir(folder)
        for number, part in enumerate(("rest", "bible", "short")):
            write_parallel(f"{folder}/{part}", pairs[number:300:3], ("en", language))
    Path("mono.hi").write_text("".join(f"{target}\n" for _, target in pairs[500:600]))

    def run(page):
        for command in commands(page):
            options, small = build_parser().parse_args(command), []
            if "config" in options:
                small = [*TINY, "train.max_updates=40", "checkpoint.every=40", "validate.tune_length_penalty=false"]
                if "hf:" in str(load_config(options.config, options.settings).data.train):
                    small.append("data.train=pairs.csv")
            nmt(*command, *small)
        return len(commands(page))

    return run


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh") and page not in ON_USING])
@pytest.mark.slow
def test_a_page_on_training_runs_on_a_tiny_model(page, run_page, nmt, tmp_path):
    if page == "little-data":
        nmt("train", "demo", "data.train=pairs.csv", *TINY)
    assert run_page(page)
    if page == "little-data":
        kept = read_report(tmp_path / "runs/mixed").kept_by_corpus
        assert kept[0] == 300 and kept[1] > 0
        assert read_info(tmp_path / "runs/mixed/model").tags == {"": "hi", "bt": "hi"}
        assert read_info(tmp_path / "runs/demo_reverse/model").target_lang == "en"


@pytest.mark.release
def test_the_demo_reaches_the_score_that_the_readme_gives(nmt, tmp_path):
    nmt("train", "demo", f"run.dir={tmp_path}", "log.wandb=off")
    assert read_info(tmp_path / "model").scores["test"].bleu > 99


@pytest.mark.release
def test_the_readmes_python_runs(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    exec(blocks("README", "python")[0], {})
    losses = column(tmp_path / "runs/short", "train/loss")
    assert "।" in capfd.readouterr().out and losses[-1] < losses[0] / 2


@pytest.mark.slow
def test_the_python_page_runs_and_names_the_whole_interface(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(blocks("python", "python")[0], names)
    assert "chrF++" in capfd.readouterr().out and all(
        name in PAGES["python"].read_text() for name in names["nmt"].__all__
    )


@pytest.mark.parametrize("recipe", shipped_recipes())
@pytest.mark.slow
def test_every_recipe_trains_on_a_users_files_and_exports(recipe, nmt, corpus, trained, tmp_path):
    small = "model.width=16 model.feed_forward=16 model.encoder_layers=1 model.decoder_layers=1 decode.max_length=4"
    own = f"data.train={corpus}/train", "data.target_lang=hi", f"run.dir={tmp_path}", "log.wandb=off"
    if recipe == "finetune":
        own, small = (*own, f"run.init_from={trained}"), "decode.max_length=4"
    outcome = nmt("train", recipe, *own, *small.split(), "train.max_updates=2")
    assert "dev BLEU" in outcome.out, outcome.err
    assert load_config(tmp_path / "config.yaml").decode.beam == load_config(recipe, own).decode.beam
    for library in ("ctranslate2", "transformers"):
        nmt("export", tmp_path, "--format", library, "-o", tmp_path / library)
