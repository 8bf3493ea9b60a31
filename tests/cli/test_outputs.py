"""Where a command may write."""

import shutil

import pytest
from runs import STORED_RUN, contents, shell, write_parallel

from nmt.corpus.demo import demo_corpus


@pytest.fixture
def place(tmp_path, monkeypatch):
    """The current folder, with a run and a text."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(STORED_RUN, "run")
    write_parallel("text", demo_corpus()["test"][:3])
    return tmp_path


@pytest.mark.slow
def test_a_stream_is_added_to_and_never_replaced(place):
    (place / "all.hi").write_text("before\n")
    (place / "link").symlink_to("/dev/fd/7")
    shell("nmt translate run -i text.en -o /dev/stdout >> all.hi && nmt translate run -i text.en -o link 7>> all.hi")
    first, *lines = (place / "all.hi").read_text().splitlines()
    assert first == "before" and len(lines) == 6 and lines[:3] == lines[3:]


@pytest.mark.parametrize(
    "output",
    ["run/model/target.model", "run/checkpoints/step-00001500/training.json", "run/run.json", "link", "kept", "."],
)
@pytest.mark.parametrize("command", [("translate", "run", "-i", "text.en"), ("report", "run")])
def test_a_part_of_a_model_or_run_a_protected_file_and_a_folder_are_refused(command, output, place, nmt):
    (place / "link").symlink_to("run/model/config.json")
    (place / "kept").write_text("mine")
    (place / "kept").chmod(0o444)
    before = contents(place)
    assert f"error: {output} is " in nmt(*command, "-o", output, expect=2).err and contents(place) == before


def test_a_replaced_file_keeps_its_permissions(place, nmt):
    (place / "private").touch(0o600)
    nmt("translate", "run", "-i", "text.en", "-o", "private")
    assert (place / "private").stat().st_mode & 0o777 == 0o600 and (place / "private").read_text().count("\n") == 3


@pytest.mark.parametrize("command", [("average", "--last", 1), ("export", "--format", "ctranslate2")])
def test_an_output_folder_may_be_a_link_but_not_the_current_one_or_a_runs_own(command, place, nmt, monkeypatch):
    for name in ("real", "empty"):
        (place / name).mkdir()
    (place / "link").symlink_to("real")
    nmt(*command, "run", "-o", "link")
    assert (place / "link").is_symlink() and (place / "real/config.json").is_file()
    assert "a part of a model or a run" in nmt(*command, "run", "-o", "run/checkpoints/step-00009999", expect=2).err
    monkeypatch.chdir("empty")
    assert "current folder" in nmt(*command, "../run", "-o", ".", expect=2).err


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", ["translate run -i text.en", "compare text.hi text.hi --reference text.hi", "pairs"]
)
def test_a_full_disk_on_standard_output_is_explained(command, place):
    assert "No space left" in shell(f"nmt {command} > /dev/full", expect=2).stderr
