"""Kill runs with SIGKILL at seeded random moments, and check that each ends exactly as a run that was left alone.

Each is `nmt train --processes N`, and the kill may hit any of its ranks, or the process that started them.
"""

import argparse
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from ranks import Ranks

from nmt.data.prepare import fill_cache
from nmt.runs.logs import read_metrics
from nmt.runtime.storage import remove_folder
from nmt.training.checkpointer import TrainingState
from nmt.training.finalize import write_model
from nmt.training.logs.files import Tracker

SETTINGS = (
    *("tokenizer.vocab_size=500", "model.width=32", "model.feed_forward=64", "model.dropout=0.1"),
    *("model.encoder_layers=1", "model.decoder_layers=1", "train.update_tokens=512", "train.max_updates=60"),
    *("log.every=3", "log.wandb=off", "validate.every=20", "validate.sample=20", "decode.beam=1", "data.test=null"),
    *("checkpoint.every=4", "checkpoint.keep=3", "checkpoint.shard_size=100KB", "run.threads=1"),
    *("augment.placeholders=0.3", "augment.unpunctuated=0.2", "augment.typos=0.1", "tokenizer.dropout=0.1"),
)
# A write lasts milliseconds, so a timer alone would seldom hit one. For these phases a rank kills itself at a random
# one of its file operations there. Each has the function that marks it, and a range of operations.
PHASES: dict[str, tuple[Callable[..., Any], int]] = {
    "preparation": (fill_cache, 30),
    "run record": (Tracker.start, 16),
    "checkpoint write": (TrainingState.write, 120),
    "pruning": (remove_folder, 40),
    "metrics": (Tracker.write, 8),
    "final model": (write_model, 25),
}
ANY_MOMENT = "by the clock"
MOST_RUNS_WITHOUT_A_HIT = 5
_PATIENCE = 300  # seconds


def die_in(function: Callable[..., Any], operations: int) -> None:
    left = [operations]

    def watch(event: str, _: Any) -> None:
        if event not in ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir"):
            return
        frame: Any = sys._getframe(1)
        while frame and frame.f_code is not function.__code__:
            frame = frame.f_back
        left[0] -= frame is not None
        if left[0] < 0:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


def start(folder: Path, processes: int, prelude: Any = None) -> Ranks:
    folder.mkdir(exist_ok=True)
    places = f"run.dir={folder / 'run'}", f"data.cache_dir={folder / 'cache'}"
    return Ranks(["train", "demo", *SETTINGS, *places, "--processes", str(processes)], 1, folder / "log", prelude)


def complete(folder: Path, processes: int) -> tuple[Any, ...]:
    """Run to the end. Returns what must not depend on kills: the weights, the optimizer's state and the figures."""
    if any(start(folder, processes).finish(_PATIENCE)):
        raise SystemExit(f"a run failed:\n{(folder / 'log').read_text()[-3000:]}")
    run = folder / "run"
    tensors = {path.relative_to(run): path.read_bytes() for path in run.rglob("*.safetensors")}
    measured = ("train/tokens_per_second", "train/memory_gib")
    return tensors, [{key: value for key, value in row.items() if key not in measured} for row in read_metrics(run)]


def kill_once(folder: Path, processes: int, phase: str, seconds: float, rng: random.Random) -> bool:
    """Start the run, and kill it in this phase. Returns False if it ended first."""
    family: list[psutil.Process] = []
    if phase == ANY_MOMENT:
        command = start(folder, processes)
        if not command.wait_for_one(rng.uniform(0, seconds)):
            with suppress(psutil.NoSuchProcess):  # it may end just now
                first = psutil.Process(command.processes[0].pid)
                family = [first, *first.children()]
                rng.choice(family).kill()
    else:
        function, operations = PHASES[phase]
        command = start(folder, processes, partial(die_in, function, rng.randrange(operations)))
    if not command.wait_for_one(_PATIENCE):
        raise SystemExit(f"a run hung, with exit codes {command.finish(0)}")
    (code,) = command.finish(_PATIENCE)
    _, orphans = psutil.wait_procs(family[1:], _PATIENCE)
    if orphans:
        raise SystemExit("a rank outlived the process that started it")
    killed = code in (-signal.SIGKILL, 128 + signal.SIGKILL)
    if code and not killed:
        raise SystemExit(f"a run failed after a kill:\n{(folder / 'log').read_text()[-3000:]}")
    return killed


def drill(root: Path, processes: int, kills: int, seed: int) -> Counter[str]:
    """Kill at least `kills` times, and in every phase. Returns the kills by phase, or exits with the first fault."""
    complete(root / "warm-up", 1)  # the first start also loads torch, which must not count in the timing below
    began = time.monotonic()
    straight_tensors, straight_rows = complete(root / "straight", processes)
    seconds = (time.monotonic() - began) / 3
    rng = random.Random(seed)
    first, last = "preparation", "final model"
    middle = [phase for phase in (*PHASES, ANY_MOMENT) if phase not in (first, last)] * 2
    landed = Counter(dict.fromkeys([*PHASES, ANY_MOMENT], 0))
    runs = 0
    while (missed := [phase for phase in landed if not landed[phase]]) or landed.total() < kills:
        if missed and runs == MOST_RUNS_WITHOUT_A_HIT:
            raise SystemExit(f"no kill landed in: {', '.join(missed)}")
        runs += 1
        for phase in [first, *rng.sample(middle, len(middle)), last]:
            if phase in landed and (landed.total() < kills or not landed[phase]):
                landed[phase] += kill_once(root / str(runs), processes, phase, seconds, rng)
        tensors, rows = complete(root / str(runs), processes)
        if tensors != straight_tensors or rows != straight_rows:
            raise SystemExit(f"run {runs} ended with other {'tensors' if rows == straight_rows else 'metrics'}")
    print(
        f"{processes} process(es): {landed.total()} kills in {runs} runs, "
        f"all identical to a straight run: {dict(landed)}"
    )
    return landed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100, help="for each number of processes")
    parser.add_argument("--processes", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    os.environ["ACCELERATE_USE_CPU"] = "true"  # only a CPU repeats to the bit
    for processes in options.processes:
        with tempfile.TemporaryDirectory() as root:
            drill(Path(root), processes, options.kills, options.seed + processes)


if __name__ == "__main__":
    main()
