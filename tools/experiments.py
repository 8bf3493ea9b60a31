"""Train a recipe and variants of it, a process on each core, and compare each with the first on the dev set.

    python tools/experiments.py OUTPUT multi30k_quick --seeds 3 --variant post model.norm=post

The same command continues after a stop. No test set is scored.
"""

import argparse
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from statistics import fmean, stdev

from nmt.evaluation.scores import Matches, count_matches
from nmt.evaluation.significance import compare
from nmt.evaluation.tables import ABOUT_MODELS
from nmt.runs.analysis import Run, read_systems, what_differs
from nmt.runs.logs import read_metrics

_PROGRESS_EVERY = 30  # seconds
_HEADINGS = "", "BLEU", "gain (95%)", "p", "chrF++", "gain (95%)", "p", "dev loss", "million tokens", "minutes"


def plan(options: argparse.Namespace) -> dict[str, dict[Path, list[str]]]:
    """Each variant's runs, with their arguments."""
    shared = [*options.recipe, *["run.threads=1"] * (options.jobs > 1)]
    variants: dict[str, dict[Path, list[str]]] = {}
    for name, *own in [["baseline"], *options.variant]:
        if name in variants:
            sys.exit(f"Two variants are named {name}. Rename one.")
        if options.seeds and any(setting.startswith("run.seed=") for setting in [*shared, *own]):
            sys.exit("--seeds gives each run its seed. Leave out run.seed.")
        seeded = {f"{name}-seed{seed}": [f"run.seed={seed}"] for seed in range(1, options.seeds + 1)}
        variants[name] = {options.output / run: [*shared, *own, *seed] for run, seed in (seeded or {name: []}).items()}
    return variants


def log_of(run: Path) -> Path:
    return run.with_name(f"{run.name}.log")


def train(run: Path, arguments: list[str]) -> bool:
    """Whether it went well. A run that has finished is left as it is, and one with other settings is refused."""
    with log_of(run).open("a") as log:
        own = f"run.dir={run}", "data.test=null", "log.wandb=off"
        command = [sys.executable, "-m", "nmt", "train", *arguments, *own]
        return subprocess.run(command, stdout=log, stderr=log, check=False).returncode == 0


def train_all(runs: dict[Path, list[str]], jobs: int) -> None:
    with ThreadPoolExecutor(jobs) as pool:
        started = {pool.submit(train, run, arguments): run for run, arguments in runs.items()}
        waiting = set(started)
        try:
            while waiting:
                _, waiting = wait(waiting, _PROGRESS_EVERY, return_when="FIRST_COMPLETED")
                active = [f"; {place_of(run)}" for future, run in started.items() if future.running()]
                print(f"{len(runs) - len(waiting)} of {len(runs)} runs done{''.join(active)}", file=sys.stderr)
        finally:
            pool.shutdown(cancel_futures=True)  # after Ctrl-C, no further run starts
    if failed := [run for future, run in started.items() if not future.result()]:
        sys.exit("\n".join(f"{run.name} failed. See {log_of(run)}." for run in failed))


def place_of(run: Path) -> str:
    rows = read_metrics(run)
    return f"{run.name} is at update {rows[-1]['step']:,}" if rows else f"{run.name} is starting"


def matches_of(run: Run, tokenize: str) -> Matches:
    if not (run.summary.get("finished") and run.translations):
        sys.exit(f"{run.name} has not finished. Run the same command to continue.")
    return count_matches(((one.translation, one.reference) for one in run.translations.sentences), tokenize)


def row(name: str, runs: list[Run], baseline: list[Run]) -> list[str]:
    unlike = what_differs([*baseline, *runs])
    tokenize = baseline[0].settings["decode.bleu_tokenize"]
    before, after = ([matches_of(run, tokenize) for run in side] for side in (baseline, runs))
    if "dev sets" in unlike:
        return [name, "not comparable: it has another dev set", *[""] * (len(_HEADINGS) - 2)]
    cells = [name]
    for key, result in compare(before, after).items():
        spread = f" ± {stdev(getattr(one.scores(), key) for one in after):.2f}" if len(runs) > 1 else ""
        gain = f"{result.gain:+.2f} ({result.interval[0]:+.1f} to {result.interval[1]:+.1f})", f"{result.p:.3f}"
        cells += [f"{result.second:.2f}{spread}", *(("", "") if runs is baseline else gain)]
    loss = fmean(run.summary["dev"]["loss"] for run in runs)
    tokens = fmean(sum(run.curve("train/tokens")[1]) for run in runs)
    minutes = fmean(run.summary["seconds"]["updates"] / 60 for run in runs)
    return [
        *cells,
        "not comparable" if "tokenizers" in unlike else f"{loss:.3f}",
        f"{tokens / 1e6:.1f}",
        f"{minutes:.1f}",
    ]


def table(variants: dict[str, list[Path]]) -> str:
    """Markdown, with a row for each variant."""
    runs = {name: [run for one in read_systems(folders) for run in one.runs] for name, folders in variants.items()}
    rows = [_HEADINGS, ["---"] * len(_HEADINGS), *(row(name, own, runs["baseline"]) for name, own in runs.items())]
    seeds = len(runs["baseline"])
    note = f"Means of {seeds} seeds, with their standard deviation. Intervals and p cover runs as well as sentences."
    lines = [f"| {' | '.join(cells)} |" for cells in rows]
    return "\n".join([*lines, "", note if seeds > 1 else f"With one run on each side, {ABOUT_MODELS}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", type=Path)
    parser.add_argument("recipe", nargs="+", help="CONFIG [key=value ...]: the baseline")
    parser.add_argument("--variant", nargs="+", action="append", default=[], metavar=("NAME", "key=value"))
    parser.add_argument("--seeds", type=int, default=0, metavar="N", help="train each with the seeds 1 to N")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, with one thread each if there are several")
    options = parser.parse_args()
    variants = plan(options)
    options.output.mkdir(parents=True, exist_ok=True)
    train_all({run: arguments for runs in variants.values() for run, arguments in runs.items()}, options.jobs)
    print(table({name: list(runs) for name, runs in variants.items()}))


if __name__ == "__main__":
    main()
