"""Significance over runs. A system is simulated by a score for each run and sentence, whose mean is its score."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from runs import ROOT, STORED_RUN, TINY

from nmt.evaluation.significance import RESAMPLES, Resampled, compare_resampled
from nmt.evaluation.tables import Cell, Row, render
from nmt.runs.seeds import group_by_seed, group_names

SENTENCES = 100
WEIGHTS = np.random.default_rng(0).multinomial(SENTENCES, [1 / SENTENCES] * SENTENCES, RESAMPLES).T / SENTENCES


def system(scores):
    return Resampled(scores.mean(axis=1), scores @ WEIGHTS, SENTENCES)


def simulated(rng, runs, by_run, by_sentence):
    """The deviations are in units of a run's luck on single sentences, as that shows in its whole score."""
    luck = rng.normal(size=(runs, SENTENCES)) + rng.normal(0, by_sentence, SENTENCES)
    return system(rng.normal(0, by_run, (runs, 1)) + luck * SENTENCES**0.5)


@pytest.mark.parametrize(("runs", "by_run", "by_sentence"), [(3, 0, 0), (3, 3, 0), (3, 1, 2), (1, 3, 0)])
def test_equal_systems_differ_about_one_time_in_twenty(runs, by_run, by_sentence):
    rng = np.random.default_rng(1)
    trials = ([simulated(rng, count, by_run, by_sentence) for count in (3, runs)] for _ in range(500))
    assert 0.025 <= np.mean([compare_resampled(*pair).p < 0.05 for pair in trials]) <= 0.075


@pytest.mark.parametrize(("gain", "p"), [(0.5, 0.573), (2.267, 0.05), (3.759, 0.01)])
def test_where_only_the_seeds_vary_p_is_that_of_the_t_tables(gain, p):
    """The seeds' deviation is 1, so t is the gain over the root of 2/3, with 4 degrees of freedom."""
    scores = np.array([[-1.0], [0.0], [1.0]]) + np.random.default_rng(0).normal(size=SENTENCES)
    found = compare_resampled(system(scores), system(scores + gain))
    assert found.p == pytest.approx(p, rel=0.05, abs=0.003)
    assert found.interval == pytest.approx((gain - 2.267, gain + 2.267), abs=0.08)


def test_seeds_that_agree_do_not_hide_the_choice_of_sentences():
    first, second = np.random.default_rng(2).normal(size=(2, 1, SENTENCES))
    alone = compare_resampled(system(first), system(second))
    thrice = compare_resampled(system(first.repeat(3, axis=0)), system(second.repeat(3, axis=0)))
    assert thrice.p == pytest.approx(alone.p) and alone.p > 0.1


@pytest.mark.parametrize("form", ["text", "markdown", "latex", "csv"])
def test_a_table_says_what_its_p_is_about(form):
    def table(seeds):
        return render([Row(name, seeds, [Cell("t", "bleu", 1, None, 0.5, "")] * 2) for name in "ab"], form)

    assert "models" in table(1) and "models" not in table(3)


def test_runs_are_grouped_by_their_records_and_files_by_their_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record = json.loads((STORED_RUN / "run.json").read_bytes())
    own = {"a1": {}, "a2": {"run.seed": 2, "run.threads": 9}, "copy": {}, "b-seed3": {"run.seed": 3, "model.heads": 1}}
    for name, settings in own.items():
        Path(name).mkdir()
        Path(name, "run.json").write_text(json.dumps(record | {"settings": record["settings"] | settings}))
    groups = group_by_seed([*map(Path, [*own, "x.seed1.hi", "y.seed1.hi", "x.seed2.hi", "linseed1", "linseed2"])])
    assert [len(group) for group in groups] == [2, 1, 1, 2, 1, 1, 1]
    assert group_names([[*map(str, group)] for group in groups])[:4] == ["a", "copy", "b-seed3", "x.hi"]


@pytest.mark.release
def test_experiments_train_each_seed_show_progress_and_group_them(corpus, tmp_path):
    recipe = "demo", *TINY, f"data.train={corpus}/train", f"data.dev={corpus}/dev"
    command = [sys.executable, ROOT / "tools/experiments.py", "runs", *recipe, "--seeds", "2"]
    variant = "--variant", "small", "tokenizer.vocab_size=450"
    done = subprocess.run([*command, *variant], cwd=tmp_path, capture_output=True, text=True, check=True)
    baseline, small = (line.split(" | ") for line in done.stdout.splitlines()[2:4])
    scores = [json.loads((tmp_path / f"runs/small-seed{n}/summary.json").read_bytes())["dev"]["chrf"] for n in (1, 2)]
    assert small[4] == f"{np.mean(scores):.2f} ± {np.std(scores, ddof=1):.2f}" and baseline[0] == "| baseline"
    assert small[7] == "not comparable" and "1 of 4 runs done" in done.stderr and "Means of 2 seeds" in done.stdout
