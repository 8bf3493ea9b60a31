"""Ordinary commands in any order, with a user's files lying about."""

import itertools
import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from runs import column, contents, steps, summary

from nmt import Translator
from nmt.checkpoints.retention import checkpoint_path
from nmt.training.interrupts import InterruptWatcher

ANY = st.integers(0, 9)


@pytest.mark.release
def test_no_order_of_commands_harms_a_users_file_or_another_run(nmt, tiny, tmp_path):
    class Runs(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            root = Path(tempfile.mkdtemp(dir=tmp_path))
            self.names = (root / str(number) for number in itertools.count())
            self.ends = {}  # each run's train.max_updates
            self.mine = {}  # the user's files in each run

        def pick(self, number):
            return list(self.ends)[number % len(self.ends)]

        def command(self, may_change, *arguments, updates=None):
            """With `updates`, time runs out at the check that follows so many."""
            others = {run: contents(run) for run in self.ends if run != may_change}
            checks = itertools.count()
            late = property(lambda _: updates is not None and next(checks) >= updates)
            with patch.object(InterruptWatcher, "out_of_time", late):
                nmt(*arguments)
            assert {run: contents(run) for run in others} == others

        @initialize(kind=st.sampled_from(["noam", "linear"]))
        def train(self, kind):
            run = next(self.names)
            small = "schedule.warmup=1", "train.max_updates=3", "checkpoint.every=2", "checkpoint.keep=2"
            nmt("train", *tiny(*small, f"schedule.kind={kind}", f"run.dir={run}", "decode.max_length=2"))
            self.ends[run], self.mine[run] = 3, {}

        @rule(number=ANY, more=st.integers(1, 5), stop=st.none() | st.integers(0, 3))
        def extend_and_maybe_stop(self, number, more, stop):
            run = self.pick(number)
            self.ends[run] += more
            self.command(run, "train", run, f"train.max_updates={self.ends[run]}", updates=stop)
            assert stop is not None or summary(run)["step"] == self.ends[run]

        @rule(number=ANY, named=st.sampled_from(["", "config.yaml"]))
        def repeat(self, number, named):
            run = self.pick(number)
            self.command(None if summary(run)["finished"] else run, "train", run / named)
            assert summary(run)["finished"] and column(run, "step") == list(range(1, self.ends[run] + 1))

        @rule(number=ANY, move=st.booleans())
        def copy_or_move(self, number, move):
            run, new = self.pick(number), next(self.names)
            (shutil.move if move else shutil.copytree)(run, new)
            self.ends[new], self.mine[new] = self.ends[run], dict(self.mine[run])
            if move:
                del self.ends[run], self.mine[run]

        @rule(number=ANY, place=st.sampled_from(["", "model", "checkpoints", "newest"]))
        def leave_a_file(self, number, place):
            run = self.pick(number)
            folder = checkpoint_path(run, steps(run)[-1]) if place == "newest" else run / place
            path = folder / f"{next(self.names).name}.json"
            path.write_bytes(b"mine")
            self.mine[run][path.relative_to(run)] = b"mine"

        @rule(number=ANY, place=st.sampled_from(["", "model"]), export=st.booleans())
        def average_or_export_into_the_run(self, number, place, export):
            run = self.pick(number)
            before, output = contents(run), run / place / next(self.names).name
            command = ("export", run, "--format", "ctranslate2") if export else ("average", run, "--last", 2)
            self.command(run, *command, "-o", output)
            assert before.items() < contents(run).items()
            self.mine[run] |= dict(contents(run).items() - before.items())

        @invariant()
        def every_run_keeps_the_users_files_and_translates(self):
            for run, files in self.mine.items():
                assert files.items() <= contents(run).items()
                assert len(Translator.load(run).translate(["The boy reads."], beam=1)) == 1

    run_state_machine_as_test(Runs, settings=settings(max_examples=6, stateful_step_count=15, phases=[Phase.generate]))
