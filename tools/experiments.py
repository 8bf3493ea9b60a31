"""Train a recipe and variants of it, a process on each core, and compare each with the first on the dev set.

    python tools/experiments.py OUTPUT multi30k_quick --variant seed run.seed=2 --variant post model.norm=post

The same command continues after a stop. No test set is scored.
"""

import argparse
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from nmt import load_config
from nmt.evaluation.scores import count_matches
from nmt.evaluation.significance import compare
from nmt.runs.folder import SUMMARY_FILE
from nmt.runs.logs import read_metrics, read_translations
from nmt.runtime.storage import read_json


def train(run: Path, arguments: list[str]) -> None:
    if (run / SUMMARY_FILE).exists() and read_json(run / SUMMARY_FILE)["finished"]:
        return
    with run.with_name(f"{run.name}.log").open("a") as log:
        own = f"run.dir={run}", "data.test=null", "log.wandb=off"
        subprocess.run([sys.executable, "-m", "nmt", "train", *arguments, *own], stdout=log, stderr=log, check=True)


def row(run: Path, baseline: Path) -> str:
    summary, tokenize = read_json(run / SUMMARY_FILE), load_config(baseline / "config.yaml").decode.bleu_tokenize
    before, after = (read_translations(folder) for folder in (baseline, run))
    assert before and after
    first, second = (
        count_matches(((one.translation, one.reference) for one in found.sentences), tokenize)
        for found in (before, after)
    )
    results = compare(first, second).values()
    cells = [
        f"{r.second:.2f} | {r.gain:+.2f} ({r.interval[0]:+.1f} to {r.interval[1]:+.1f}) | {r.p:.3f}" for r in results
    ]
    tokens = sum(figures["train/tokens"] for figures in read_metrics(run))
    cost = f"{summary['dev']['loss']:.3f} | {tokens / 1e6:.1f} | {summary['seconds']['updates'] / 60:.1f}"
    return f"| {run.name} | {' | '.join(cells)} | {cost} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", type=Path)
    parser.add_argument("recipe", nargs="+", help="CONFIG [key=value ...]: the baseline")
    parser.add_argument("--variant", nargs="+", action="append", default=[], metavar=("NAME", "key=value"))
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, with one thread each if there are several")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    shared = [*options.recipe, *["run.threads=1"] * (options.jobs > 1)]
    runs = {options.output / name: [*shared, *own] for name, *own in [["baseline"], *options.variant]}
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(train, runs, runs.values()))
    print(
        "| | BLEU | gain (95%) | p | chrF++ | gain (95%) | p | dev loss | million tokens | minutes |\n"
        + "|---" * 10
        + "|"
    )
    print(*(row(run, options.output / "baseline") for run in runs), sep="\n")


if __name__ == "__main__":
    main()
