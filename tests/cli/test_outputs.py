"""Where a command may write."""

import shutil
import subprocess
import sys
import time

import pytest
from runs import STORED_RUN, contents, shell, write_parallel

from nmt.corpus.demo import demo_corpus
from nmt.runtime.storage import new_file, new_folder


@pytest.fixture
def place(tmp_path, monkeypatch):
    """The current folder, with a run and a text."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(STORED_RUN, "run")
    write_parallel("text", demo_corpus()["test"][:3])
    return tmp_path


def test_a_stream_is_added_to_and_never_replaced(place, nmt):
    (place / "all.hi").write_text("before\n")
    with (place / "all.hi").open("a") as file:  # as a shell opens it for >>
        (place / "link").symlink_to(f"/dev/fd/{file.fileno()}")
        for output in (f"/dev/fd/{file.fileno()}", "link"):
            nmt("translate", "run", "-i", "text.en", "-o", output)
    assert nmt("translate", "run", "-i", "text.en", "-o", "/dev/stdout").out.count("\n") == 3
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


WRITERS = {
    "translate": ("translate", "run", "-i", "text.en", "-o"),
    "job": ("translate", "run", "-i", "text.en", "--max-time", "1h", "-o"),
    "evaluate": ("evaluate", "run", "--source", "text.en", "--reference", "text.hi", "-o"),
    "compare": ("compare", "text.hi", "text.en", "--reference", "text.hi", "--report"),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_an_output_replaces_only_what_the_same_command_wrote(writer, place, nmt):
    command, output = (*WRITERS[writer], "out.html"), place / "out.html"
    output.write_text("a reference\n")
    before = contents(place)
    assert "give --overwrite" in nmt(*command, expect=2).err and contents(place) == before
    nmt(*command, "--overwrite")
    nmt(*command)
    assert "a reference" not in output.read_text()
    output.write_text(edited := output.read_text() + "a correction\n")
    assert "give --overwrite" in nmt(*command, expect=2).err and output.read_text() == edited


def test_other_options_replace_an_output_but_another_input_or_command_does_not(place, nmt):
    nmt(*WRITERS["translate"], "out")
    nmt(*WRITERS["translate"], "out", "--jsonl")
    nmt("translate", "run", "-i", "text.hi", "-o", "out", expect=2)
    nmt(*WRITERS["evaluate"], "out", expect=2)
    assert (place / "out").read_text().startswith('{"line": 1, "source": "The')


def test_overwrite_never_replaces_the_input_or_a_part_of_a_model(place, nmt):
    before = contents(place)
    for output in ("text.en", "run/model/config.json"):
        nmt(*WRITERS["translate"], output, "--overwrite", expect=2)
    assert contents(place) == before


def test_without_a_cache_an_output_is_written_and_a_finished_job_is_known(place, nmt, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(place / "text.en"))
    nmt(*WRITERS["job"], "out")
    assert "is finished" in nmt(*WRITERS["job"], "out").err


def test_what_a_killed_writer_left_is_removed_and_a_live_writers_is_not(tmp_path, monkeypatch):
    def write_both(name):
        with new_file(tmp_path / f"{name}.txt"), new_folder(tmp_path / name):
            pass
        return sorted(path.name.rsplit(".", 2)[0] for path in tmp_path.glob(".*"))

    script = (
        "import time; from pathlib import Path; from nmt.runtime.storage import new_file as f, new_folder as d\n"
        "with f(Path('a.txt')), d(Path('a')) as aside, f(aside / 'x'), f(Path('b.txt')):\n"
        "    print(flush=True); time.sleep(60)"
    )
    (tmp_path / ".mine.old.partial").touch()
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        while_alive = write_both("a")
        writer.kill()
    assert while_alive == [".a", ".a.txt", ".b.txt", ".mine"]
    assert write_both("a") == [".b.txt", ".mine"]
    tomorrow = time.time() + 25 * 3600
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert write_both("c") == [".mine"]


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
