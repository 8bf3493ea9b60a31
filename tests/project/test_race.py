"""The race's stopwatch and scoring, with a stand-in for a peer."""

import argparse
import os
import sys
import time
from xml.etree import ElementTree

import pytest
import race
from race import Entry
from race_peers import Course
from runs import write_parallel

from nmt import load_config
from nmt.corpus.demo import demo_corpus
from nmt.data.prepare import prepare

# It writes a checkpoint at once, and a better one dated a second later; then its child keeps writing to a file.
TRAINER = """
import os, subprocess, sys, time
os.chdir(sys.argv[1])
for name, delay in ("half", 0), ("all", 1.1), ("too_late", 60):
    open(name + ".checkpoint", "w").close()
    os.utime(name + ".checkpoint", (0, float(sys.argv[2]) + delay))
subprocess.run(["sh", "-c", "while true; do echo >> alive; sleep 0.02; done"])
"""


class StandIn:
    def train(self, course):
        return [sys.executable, "-S", "-c", TRAINER, str(course.work), str(time.time())]

    def checkpoints(self, course):
        return [*course.work.glob("*.checkpoint")]

    def translate(self, course, checkpoint, output):
        references = (course.text / "dev.target").read_text().splitlines()
        known = len(references) // (2 if checkpoint.stem == "half" else 1)
        output.write_text("".join(f"{line if n < known else '<unk>'}\n" for n, line in enumerate(references)))
        return ["true"]


@pytest.mark.slow
def test_a_peer_is_scored_at_its_checkpoints_times_and_killed_with_its_children(monkeypatch, tmp_path):
    splits = "train", "dev"
    paths = [f"data.{split}={write_parallel(tmp_path / split, demo_corpus()[split][:300])}" for split in splits]
    config = load_config("demo", [*paths, f"data.cache_dir={tmp_path / 'cache'}"])
    data = prepare(config)
    race.write_tokens(data, tmp_path / "text")
    monkeypatch.setitem(race.PEERS, "eole", StandIn())
    course = Course(config, tmp_path / "text", tmp_path, 0.001, 10, 100, 1, 1, gpu=False)

    (early, half), (late, whole) = race.run_peer(Entry("eole", 3 / 60, 0.001), course, data, points=2)
    assert (early * 60, late * 60) == pytest.approx((0, 1.1), abs=0.3)
    assert 40 < half < 70 and whole == pytest.approx(100)
    size = os.path.getsize(tmp_path / "alive")
    time.sleep(0.2)
    assert os.path.getsize(tmp_path / "alive") == size


def test_a_peer_that_crashes_is_not_counted_as_beaten(tmp_path):
    with pytest.raises(SystemExit, match="no such flag"):
        race.run_until(["sh", "-c", "echo no such flag; exit 1"], 30, tmp_path / "log")


def test_we_are_compared_with_the_best_point_of_each_peers_best_entry(tmp_path):
    curves = {
        Entry("nmt", 20): [(21.0, 25.0)],
        Entry("nmt", 5): [(6.0, 15.0)],
        Entry("eole", 60, 0.001): [(30.0, 10.0), (60.0, 14.0)],
        Entry("eole", 60, 0.002): [(30.0, 16.0), (60.0, 13.0)],
        Entry("marian", 60, 0.002): [(60.0, 26.0)],
    }
    lines = race.lines_of(curves)
    assert race.verdicts(lines) == [
        "marian had 26.0 after 60.0 minutes; nmt had as much in none of its runs.",
        "eole had 16.0 after 30.0 minutes; nmt had as much after 21.0.",
    ]
    race.draw(lines, tmp_path / "race.svg")
    assert {"nmt", "marian", "eole"} <= set(ElementTree.parse(tmp_path / "race.svg").getroot().itertext())


@pytest.mark.parametrize("text", ["nmt", "nmt:5:0.1", "eole:60", "fairseq:60:0.1"])
def test_a_wrong_entry_is_refused(text):
    with pytest.raises(argparse.ArgumentTypeError, match="PEER:MINUTES:PEAK_LR"):
        race.entry(text)
