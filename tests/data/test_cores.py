"""Preparing on several cores gives what one core gives, and leaves no process behind."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest
import sentencepiece
from runs import ROOT, contents, wait_until, write_parallel

from nmt import load_config
from nmt.corpus import cleaning
from nmt.corpus.demo import demo_corpus
from nmt.data import encoding, links
from nmt.data.prepare import prepare
from nmt.data.store import TokenStore
from nmt.runtime import workers
from nmt.runtime.errors import UserError

PAIRS = demo_corpus()["train"][:1200]
ODD = [("Room 12, a▁b ▁ c▁ zebra 😀.", "कमरा 12 ऋषि ▁"), ("The ends▁", "अंत 😀 है"), ("<ne> <ne>x 3.5", "३.५ रुपये")]


@pytest.fixture
def cores(monkeypatch):
    """Sets their number. Tasks are small, so that a small corpus has many."""
    monkeypatch.setattr(cleaning, "_GROUP", (50, 10**6))
    monkeypatch.setattr(encoding, "_GROUP", 70)
    monkeypatch.setattr(encoding, "_MOST_WORDS", 30)
    monkeypatch.setattr(links, "_CHUNK", 90)
    return lambda count: monkeypatch.setattr(workers, "worker_count", lambda: count)


def prepared(corpora, cache, *settings):
    own = f"data.train={corpora}", f"data.cache_dir={cache}", "data.dev=null", "data.test=null"
    return prepare(load_config("demo", [*own, "tokenizer.vocab_size=500", "augment.placeholders=0.2", *settings]))


def test_every_prepared_file_is_the_same_on_one_core_and_on_three(cores, tmp_path):
    test = demo_corpus()["test"][:20]
    dirty = [*PAIRS, *PAIRS[::7], ("", "खाली"), (test[3][0].upper(), PAIRS[0][1]), PAIRS[5][::-1], ("Same text",) * 2]
    corpus, folders = write_parallel(tmp_path / "train", dirty), []
    for count in (1, 3):
        cores(count)
        data = prepared(corpus, tmp_path / str(count), f"data.test={write_parallel(tmp_path / 'test', test)}")
        folders.append(contents(data.folder))
    assert folders[0] == folders[1]
    assert len(data.read(np.arange(len(data.train)))[2]) and all(
        data.report.removed[why] for why in ("duplicate", "in_dev_or_test", "untranslated")
    )


@pytest.mark.parametrize("settings", ["tokenizer.kind=bpe", "tokenizer.kind=unigram", "tokenizer.source_bos=true"])
def test_the_store_holds_what_sentencepiece_gives_for_whole_sentences(settings, cores, tmp_path):
    cores(2)
    pairs, dev = PAIRS[:300] + ODD, write_parallel(tmp_path / "dev", demo_corpus()["dev"][:5])
    corpora = f"[{{path: {write_parallel(tmp_path / 'train', pairs)}, tag: ne}}]"
    data = prepared(corpora, tmp_path / "cache", settings, f"data.dev=[{{path: {dev}, tag: ne}}]")
    oracle = sentencepiece.SentencePieceProcessor(str(data.folder / "source.model"))
    expected = (
        oracle.encode([f"<ne> {source}" for source, _ in pairs], add_bos="bos" in settings, add_eos=True),
        oracle.encode([target for _, target in pairs], add_bos=True, add_eos=True),
    )
    for side, sentences, unread in zip((data.train.source, data.train.target), expected, (0, 1), strict=True):
        spans = zip(side.starts, side.starts + side.lengths + unread, strict=True)
        assert [side.tokens[start:end].tolist() for start, end in spans] == sentences


def test_a_store_is_all_mapped_and_one_from_an_earlier_release_still_opens(tmp_path):
    folder = prepared(write_parallel(tmp_path / "train", PAIRS[:100]), tmp_path / "cache").folder / "train"

    def arrays(store):
        return [*vars(store.source).values(), *vars(store.target).values()]

    mapped = arrays(TokenStore.open(folder))
    regions = [one.addr.split("-") for one in psutil.Process().memory_maps(False) if one.path.startswith(str(folder))]
    assert {array.data_ptr() for array in mapped} <= {int(start, 16) for start, _ in regions}
    for path in [*folder.glob("*.starts"), *folder.glob("*.positions")]:
        path.unlink()
    assert [array.tolist() for array in arrays(TokenStore.open(folder))] == [array.tolist() for array in mapped]


def test_files_of_unequal_length_are_still_refused_at_the_line_where_they_part(cores, tmp_path):
    corpus = write_parallel(tmp_path / "train", PAIRS)
    (tmp_path / "train.hi").write_text("".join(f"{target}\n" for _, target in PAIRS[:1000] + PAIRS[1001:]))
    messages = []
    for count in (1, 3):
        cores(count)
        with pytest.raises(UserError, match=r"has 1200 lines .* line 100\d: from here to line 1199") as refusal:
            prepared(corpus, tmp_path / "cache")
        messages.append(str(refusal.value))
    assert messages[0] == messages[1]


def test_the_work_is_shared_and_a_killed_worker_is_explained(cores):
    cores(2)
    results = list(workers.parallel_map(lambda task: (task, os.getpid()), range(40)))
    assert [task for task, _ in results] == list(range(40)) and results[-1][1] != os.getpid()
    with pytest.raises(UserError, match="worker process was killed"):
        list(workers.parallel_map(lambda task: task == 20 and signal.raise_signal(signal.SIGKILL), range(40)))


def test_workers_end_when_their_parent_is_killed():
    script = (
        "import itertools, time; from nmt.runtime import workers; workers.worker_count = lambda: 2\n"
        "for _ in workers.parallel_map(time.sleep, itertools.repeat(0.01)): pass"
    )
    with psutil.Popen([sys.executable, "-c", script]) as parent:
        try:
            wait_until(lambda: len(parent.children()) == 2)
            children = parent.children()
        finally:
            parent.kill()

    def has_ended(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(has_ended, children)), seconds=30)


@pytest.mark.release
def test_the_benchmark_runs_and_finds_no_planted_leak(real_data, tmp_path):
    command = [sys.executable, ROOT / "tools/benchmark_preparation.py", real_data / "en_hi", tmp_path, "--pairs=30000"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    leaks = json.loads((tmp_path / "30000/planted.json").read_text())["leaks"]
    assert "| 30,000 pairs |" in done.stdout and f"| {len(leaks):,} |" in done.stdout
