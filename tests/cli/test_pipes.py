"""Any input may be a pipe."""

import json
import os
import threading

import pytest
from runs import assert_identical, shell


@pytest.fixture
def piped(tmp_path):
    """Makes a named pipe that gives a file's bytes once."""

    def make(file, name):
        os.mkfifo(tmp_path / name)
        threading.Thread(target=(tmp_path / name).write_bytes, args=[file.read_bytes()], daemon=True).start()
        return tmp_path / name

    return make


@pytest.mark.parametrize(
    "command",
    [
        "translate MODEL -i dev.en",
        "score MODEL --source dev.en --target dev.hi",
        "evaluate MODEL --source dev.en --reference dev.hi --sample 9",
        "compare MODEL test.hi --source dev.en --reference dev.hi",
        "compare dev.en test.hi --reference dev.hi",
    ],
)
def test_pipes_give_what_files_give(command, nmt, piped, trained, corpus):
    def run(open_file):
        return nmt(
            *(open_file(word) if "." in word else trained if word == "MODEL" else word for word in command.split())
        )

    assert run(lambda name: piped(corpus / name, name)).out == run(lambda name: corpus / name).out != ""


@pytest.mark.parametrize("more", [(), ("run.max_time=1h",)])
def test_a_corpus_may_come_through_pipes(more, nmt, tiny, piped, corpus, tmp_path):
    for language in ("en", "hi"):
        piped(corpus / f"train.{language}", f"piped.{language}")
    nmt("train", *tiny(f"data.train={tmp_path}/piped", f"data.cache_dir={tmp_path}/cache", *more))
    nmt("train", *tiny(name="files"))
    assert_identical(tmp_path / "run", tmp_path / "files")


@pytest.mark.slow
def test_a_shells_pipes_may_hold_a_recipe_and_a_table(corpus):
    script = (
        'nmt pairs <(echo "data: {dedupe: none}") data.train=<(paste "$1"/dev.{en,hi} "$1"/dev.{en,hi} | cut -f1,2)'
    )
    pairs = [json.loads(line)["source"] for line in shell(script, corpus).stdout.splitlines()]
    assert pairs == (corpus / "dev.en").read_text().splitlines()


@pytest.mark.slow
def test_two_pipes_that_one_program_feeds_do_not_block_each_other(tmp_path):
    feed = 'for n in $(seq 400); do printf "%0500d\\n" $n >&3; printf "%0500d\\n" $n >&4; done 3> a 4> b'
    done = shell(f"mkfifo a b; {feed} & nmt compare a a --reference b --json", cwd=tmp_path)
    assert json.loads(done.stdout)["chrf"]["first"] == 100
