"""Long translations: stopping, continuing, several processes, and the corpus that a student learns from."""

import json
import os
import random
import signal
import time
from functools import partial

import pytest
from faults import die_in_job
from ranks import Ranks

from nmt.checkpoints.info import read_info
from nmt.corpus.demo import demo_corpus
from nmt.translation.engine import Engine

SOURCES = [source for source, _ in demo_corpus()["train"][:400]]


@pytest.fixture
def job(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(Engine, "lines_at_once", 10)
    (tmp_path / "in").write_text("".join(f"{line}\n" for line in SOURCES))
    return lambda output, *more: [
        "translate",
        str(trained),
        "-i",
        f"{tmp_path}/in",
        "-o",
        f"{tmp_path}/{output}",
        *more,
    ]


@pytest.mark.slow
@pytest.mark.parametrize("processes", [1, 2])
def test_a_job_killed_ten_times_gives_the_output_of_a_straight_one(processes, job, nmt, tmp_path):
    nmt(*job("straight", "--sampling", "5"))
    rng, log, arguments = random.Random(processes), tmp_path / "log", job("out/hi", "--sampling", "5")
    for _ in range(10):
        ranks = Ranks(arguments, processes, log, partial(die_in_job, rng.randrange(20 // processes + 2), "/out"))
        assert ranks.wait_for_one(100) and -signal.SIGKILL in ranks.finish(0.05)
        assert not (tmp_path / "out/hi").exists()
    assert Ranks(arguments, processes, log, partial(die_in_job, 10**9, "")).finish(100) == [0] * processes
    assert "Continuing from" in log.read_text() and os.listdir(tmp_path / "out") == ["hi"]
    assert (tmp_path / "out/hi").read_bytes() == (tmp_path / "straight").read_bytes()


def test_a_job_stops_in_time_and_then_does_only_what_is_left(job, nmt, tmp_path, monkeypatch):
    translate, groups = Engine.translate, []
    monkeypatch.setattr(Engine, "translate", lambda *arguments: groups.append(1) or translate(*arguments))
    monkeypatch.setattr(time, "monotonic", lambda: 60.0 * len(groups))
    assert "with 250 of 400 lines saved" in nmt(*job("out", "--max-time", "25m30s")).err
    assert not (tmp_path / "out").exists()
    other = nmt(*job("out", "--max-time", "1m30s", "--beam", "2")).err
    assert "another input, model or options" in other and "with 10 of 400" in other
    groups.clear()
    nmt(*job("out", "--max-time", "25m30s"))
    assert len(groups) == 15 and len((tmp_path / "out").read_text().splitlines()) == 400
    assert "is finished" in nmt(*job("out", "--max-time", "1h")).err and len(groups) == 15
    (tmp_path / "out").write_text("changed")
    assert "--overwrite" in nmt(*job("out", "--max-time", "1h"), expect=2).err and len(groups) == 15
    nmt(*job("out", "--max-time", "1h", "--overwrite"))
    assert len(groups) == 55


@pytest.mark.slow
def test_pairs_leave_out_flagged_lines_and_the_student_names_its_teacher(job, nmt, tiny, tmp_path):
    (tmp_path / "in").write_text("\n".join([*SOURCES[:100], "", "***", "The boy reads 25 books."]))
    assert "Wrote 100 pairs from 103 lines" in nmt(*job("taught.jsonl", "--pairs")).err
    assert [json.loads(line)["en"] for line in (tmp_path / "taught.jsonl").read_text().splitlines()] == SOURCES[:100]
    text = (tmp_path / "taught.jsonl").read_text()
    (tmp_path / "taught.jsonl").write_text(text + text.replace('"model", "licence": null', '"big", "licence": "NC"'))
    nmt("train", *tiny(f"data.train={tmp_path}/taught.jsonl"))
    assert read_info(tmp_path / "run/model").teachers == {"model": None, "big": "NC"}
    nmt("export", tmp_path / "run", "--format", "ctranslate2", "-o", tmp_path / "export")
    assert "| big | NC |" in (tmp_path / "export/README.md").read_text()


def test_a_time_limit_needs_two_files(nmt, trained, tmp_path):
    (tmp_path / "in").write_text("The boy.\n")
    assert "-o FILE" in nmt("translate", trained, "-i", tmp_path / "in", "--max-time", "1h", expect=2).err
