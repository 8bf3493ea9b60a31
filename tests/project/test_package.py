import ast
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from runs import ROOT, STORED_RUN, TINY, write_parallel

from nmt import load_config
from nmt.corpus.demo import demo_corpus

ORDER = [
    *("runtime", "config", "text", "corpus", "data", "model", "checkpoints", "runs", "evaluation", "decoding"),
    *("translation", "convert", "training", "reporting", "serving", "cli"),
]


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("package", ORDER)
def test_a_package_imports_only_those_before_it(package):
    trees = [ast.parse(file.read_text()) for file in (ROOT / "nmt" / package).rglob("*.py")]
    modules = {node.module for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    used = {module.split(".")[1] for module in modules if module.startswith("nmt.")}
    assert used and not used & set(ORDER[ORDER.index(package) + 1 :])


def test_every_package_has_its_place_in_that_order():
    assert {path.parent.name for path in ROOT.glob("nmt/*/__init__.py")} == set(ORDER)


@pytest.mark.slow
def test_reading_a_corpus_or_a_run_and_scoring_need_no_torch():
    files = [file for package in ("corpus", "runs", "evaluation") for file in ROOT.glob(f"nmt/{package}/**/[a-z]*.py")]
    modules = [".".join(file.relative_to(ROOT).with_suffix("").parts) for file in files]
    read = f"nmt.runs.analysis.read_systems([pathlib.Path({str(STORED_RUN)!r})])"
    loaded = python("-c", f"import pathlib, sys, {', '.join(modules)}; {read}; print(*sys.modules)").split()
    assert "torch" not in loaded and "nmt.training" not in loaded


def test_help_loads_nothing_heavy():
    loaded = python("-c", "import sys, nmt.cli.main as m; m.build_parser(); print(*sys.modules)").split()
    assert "nmt.cli.translate" in loaded and not {"torch", "numpy", "wandb", "datasets", "pydantic"} & set(loaded)


@pytest.mark.slow
def test_the_wheel_holds_every_module_and_recipe(tmp_path):
    for name in ("nmt", "configs", "setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / name)
    python("-c", "from setuptools import build_meta; build_meta.build_wheel('dist')", cwd=tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        names = set(wheel.namelist())
    assert {
        path.relative_to(ROOT).as_posix() for path in [*ROOT.glob("nmt/**/*.py"), *ROOT.glob("nmt/*/*.html")]
    } <= names
    assert {f"nmt/{path.relative_to(ROOT)}" for path in ROOT.glob("configs/*.yaml")} <= names


@pytest.mark.release
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_install_outside_the_checkout_trains_and_translates(origin, tmp_path):
    source, pip = f"git+{ROOT.as_uri()}", ("-m", "pip", "-q")
    if origin == "wheel":
        python(*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, source)
        source = next(tmp_path.glob("*.whl"))
    python(*pip, "install", "--no-deps", "--no-build-isolation", "--target", tmp_path / "site", source)
    elsewhere = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    assert python("-c", "import nmt; print(nmt.__file__)", **elsewhere).startswith(str(tmp_path / "site"))
    assert "dev BLEU" in python(tmp_path / "site/bin/nmt", "train", "demo", *TINY, **elsewhere)
    assert python(tmp_path / "site/bin/nmt", "translate", "runs/demo", input="The boy reads.\n", **elsewhere).strip()


@pytest.mark.release
def test_the_decoding_benchmark_runs_both_peers_on_the_same_weights(trained, tmp_path):
    source = f"{write_parallel(tmp_path / 'test', demo_corpus()['test'][:40])}.en"
    output = python(ROOT / "tools/benchmark_decoding.py", trained, source, "--repeats", 1)
    rows = {cells[1]: cells for line in output.splitlines() if len(cells := line.replace(" ", "").split("|")) > 5}
    assert [rows[name][rows[""].index("%oflinesasnmt's")] for name in ("transformers", "ctranslate2")] == ["100"] * 2


@pytest.mark.release
def test_the_training_benchmark_runs_its_baselines_and_a_peer(corpus):
    small = ["model.width=16", "model.feed_forward=16", "model.encoder_layers=1", "model.decoder_layers=1"]
    options = "--tokens", 256, "--updates", 3, "--repeats", 1, "--peer", "counter=grep -c . {data}/train.hi.sp"
    output = python(ROOT / "tools/benchmark_training.py", corpus / "train", corpus / "dev", *small, *options)
    assert "| counter | 300 |" in output and all(f"times {name}" in output for name in ("marian", "textbook"))


def test_a_corpus_splits_by_origin_and_keeps_its_pairs_together(tmp_path):
    pairs = demo_corpus()["train"][:4]
    prefix = write_parallel(tmp_path / "train", pairs)
    (tmp_path / "origins").write_text("news\nbible-a\ngettext\nbible-b\n")
    sides, parts = (f"{prefix}.en", f"{prefix}.hi"), ("--part", "bible", "bible")
    python(ROOT / "tools/split_by_origin.py", tmp_path / "origins", *sides, "-o", tmp_path / "parts", *parts)
    for part, expected in ("rest", pairs[::2]), ("bible", pairs[1::2]):
        sides = [(tmp_path / f"parts/{part}.{language}").read_text().splitlines() for language in ("en", "hi")]
        assert list(zip(*sides, strict=True)) == expected


def test_the_counted_flops_follow_the_textbook_formula():
    from count_operations import count

    config = load_config("en_hi", ["model.encoder_layers=1", "model.decoder_layers=1"])
    width, row, tokens = 256, 128, 16384
    weights = (4 + 8) * width**2 + 2 * 2 * width * 1024 + 16000 * width
    attention = 3 * 14 * row * width  # two products forward and five back, in each of three blocks
    guidance = 6 * row * 64  # one head's scores again: a product forward, and two back
    assert count(config, cards=1)["model"].flops == tokens * (6 * weights + attention + guidance)


@pytest.mark.parametrize("recipe", ["en_hi", "en_hi_base", "en_ne"])
@pytest.mark.slow
def test_by_the_count_a_second_t4_pays(recipe):
    from count_operations import count

    one, two = (sum(cost.seconds for cost in count(load_config(recipe), cards).values()) for cards in (1, 2))
    assert one / two >= 1.6
