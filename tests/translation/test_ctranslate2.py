"""An export as a model: the same text path, without torch."""

import json
import re
import shutil
import subprocess
import sys
from configparser import ConfigParser
from dataclasses import replace

import pytest
from models import random_saved, save
from runs import ROOT, write_parallel

import nmt as library
from nmt.checkpoints.foreign import exported_info
from nmt.corpus.demo import demo_corpus

pytestmark = pytest.mark.slow
PROTECTING = ROOT / "tests/stored/format-2"
LINES = [
    *(source for source, _ in demo_corpus()["test"][:30]),
    "",
    "  The boy reads 25 books. THE GIRL READS THE BOOK.",
]


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return library.export(PROTECTING, tmp_path_factory.mktemp("export") / "model", format="ctranslate2")


def test_an_export_gives_the_models_translations_alternatives_and_warnings(export):
    options = {"glossary": {"book": "पुस्तक"}, "beam": 4, "alternatives": 1}
    ours, theirs = (
        library.Translator.load(model).translate_in_detail(LINES, **options) for model in (PROTECTING, export)
    )
    assert ours == theirs
    assert "25" in theirs[-1].text and "पुस्तक" in theirs[-1].text and theirs[0].alternatives


def test_translating_scoring_and_serving_need_only_the_light_install(export, tmp_path):
    prefix = write_parallel(tmp_path / "test", demo_corpus()["test"][:30])
    files = ["--source", f"{prefix}.en", "--reference", f"{prefix}.hi"]
    commands = [["translate", str(export), "-i", f"{prefix}.en"], ["evaluate", str(export), *files]]
    script = (
        "import json, sys; sys.modules.update(dict.fromkeys(sys.argv[2:])); from nmt.cli.main import main; "
        "import nmt.serving.server, nmt.translation.glossaries; print([main(c) for c in json.loads(sys.argv[1])])"
    )
    absent = "torch", "transformers", "safetensors", "accelerate", "pyarrow", "psutil", "matplotlib", "huggingface_hub"
    commands += [["compare", str(export), f"{prefix}.hi", *files], ["translate", str(PROTECTING), "-i", f"{prefix}.en"]]
    done = subprocess.run([sys.executable, "-c", script, json.dumps(commands), *absent], capture_output=True, text=True)
    assert done.stdout.endswith("[0, 0, 0, 2]\n") and "the light install lacks" in done.stderr, done.stderr


def test_the_light_requirements_are_the_packages_own():
    setup = ConfigParser()
    setup.read(ROOT / "setup.cfg")
    declared = " ".join([setup["options"]["install_requires"], *setup["options.extras_require"].values()]).split()
    assert set(re.findall(r"(?m)^\w\S+", (ROOT / "requirements-light.txt").read_text())) < set(declared)


def test_an_export_in_format_1_is_known_by_its_card(nmt, tmp_path):
    saved, tags = random_saved(source_bos=True), {"": "hi", "b_t": "hi", "ne": "ne"}
    saved = replace(saved, info=replace(saved.info, tags=tags, decode=replace(saved.info.decode, max_length=256)))
    folder = library.export(save(saved, tmp_path / "own"), tmp_path / "export", format="ctranslate2")
    before = library.Translator.load(folder).translate(LINES[:3], tag="ne")
    (folder / "nmt.json").unlink()
    shutil.copy(ROOT / "tests/stored/format-1-card.md", folder / "README.md")
    info = exported_info(folder)
    assert (info.tags, info.source_bos, info.max_source_length, info.decode.beam) == (tags, True, 40, 4)
    assert library.Translator.load(folder, target_lang="ne").translate(LINES[:3]) == before
    (folder / "README.md").unlink()
    assert "not written by nmt export" in nmt("translate", folder, "-i", ROOT / "configs/demo.txt", expect=2).err
