import csv
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml
from runs import ROOT, STORED_RUN, TINY, shell, write_parallel

from nmt import __version__, load_config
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
ON_USING = "translating", "scoring", "sharing"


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


def test_the_runs_page_lists_what_may_change_every_figure_and_every_recipe():
    text = PAGES["runs"].read_text()
    listed = text.partition("may change on resume")[2].partition("New `decode`")[0]
    named = re.findall("`(.*?)`", listed)  # one that ends with a dot stands for its section
    assert {key for key in Config().flat() if key in named or key[: key.index(".") + 1] in named} == {
        *flagged("resumable")
    }
    assert all(f"`{name}`" in text for name in [*read_metrics(STORED_RUN)[-1], *shipped_recipes()] if name != "step")


def anchors(path):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", path.read_text(), flags=re.DOTALL), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("path", [*PAGES.values(), ROOT / "CHANGELOG.md"], ids=lambda path: path.stem)
def test_every_link_leads_to_a_file_and_a_heading(path):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists() and (not anchor or anchor in anchors(target)), (file, anchor)


def test_the_readme_links_every_page_and_the_code_names_only_pages_that_exist():
    assert all(f"(docs/{page}.md)" in PAGES["README"].read_text() for page in PAGES if page != "README")
    files = [file for folder in ("nmt", "tools", "tests") for file in (ROOT / folder).rglob("*.py")]
    assert {page for file in files for page in re.findall(r"docs/([a-z-]+)\.md", file.read_text())} <= set(PAGES)


def test_the_manual_can_be_read_in_an_evening():
    assert sum(len(path.read_text().split()) for page, path in PAGES.items() if page != "settings") <= 12_000


def test_the_citation_has_this_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == __version__


@pytest.mark.parametrize("page", ["README", "tutorial"])
def test_the_first_pages_have_no_command_that_the_tests_leave_out(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    assert not blocks(page, "console")
    assert all(line.startswith(("nmt ", "make demo ", "make test ")) for line in lines)  # .ci/run is `make test`


@pytest.mark.slow
def test_make_demo_runs_on_a_tiny_model(tmp_path):
    command = ["make", "-n", "-o", ".venv/.installed", "demo", "--no-print-directory"]
    script = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    os.symlink(ROOT / "configs", tmp_path / "configs")
    script = script.replace(".venv/bin/nmt", "nmt").replace("train demo", " ".join(["train demo", *TINY]))
    last_lines = shell(f"set -e; {script}", cwd=tmp_path).stdout.splitlines()[-5:]
    assert [line.split("\t")[0] for line in last_lines] == (ROOT / "configs/demo.txt").read_text().splitlines()


@pytest.mark.parametrize("page", PAGES)
def test_settings_that_a_page_names_exist(page):
    text, sections = PAGES[page].read_text(), "|".join(vars(Config()))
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
    for folder, language in ("nepali", "ne"), ("mixed_hi", "hi"), ("mixed_ne", "ne"), ("multi30k", "de"):
        os.mkdir(folder)
        for split, first, last in (("train", 600, 700), ("dev", 400, 410), ("test", 410, 420)):
            write_parallel(f"{folder}/{split}", pairs[first:last], ("en", language))
    write_parallel("test", pairs[410:420])
    Path("english.txt").write_text("The boy reads.\n")
    Path("mono.hi").write_text("".join(f"{target}\n" for _, target in pairs[500:600]))

    def run(page):
        for command in commands(page):
            options, small = build_parser().parse_args(command), []
            if "config" in options:
                small = [*TINY, "train.max_updates=40", "checkpoint.every=14", "validate.tune_length_penalty=false"]
                config = load_config(options.config, options.settings)
                if config.data.test_size:
                    small.append("data.test_size=20")
                if "hf:" in str(config.data.train):
                    small.append("data.train=" + {"hi": "pairs.csv", "ne": "nepali/train"}[config.data.target_lang])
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
