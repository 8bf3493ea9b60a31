"""Dev chrF++ against the clock: this toolkit beside Marian, eole and Sockeye, on one corpus and the same cores.

An entry is nmt:MINUTES or PEER:MINUTES:PEAK_LR, such as nmt:20 or marian:60:0.002. Entries run one after another, and
one that is already in FOLDER is not run again. The peers must be installed: pymarian, eole and sockeye.

Our time is that of the whole command, from raw text to the final model. A peer gets our cleaned and tokenized pairs
for free, and is timed to the moment that it wrote a checkpoint. All are scored with one beam size and length penalty.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch
from measuring import run_measured
from race_peers import PEERS, Command, Course

from nmt import Translator, load_config
from nmt.config import Config
from nmt.data.prepare import Prepared, prepare
from nmt.evaluation.scores import score
from nmt.reporting.figures import Plot, Style

Curve = list[tuple[float, float]]  # minutes, and dev chrF++


@dataclass(frozen=True)
class Entry:
    toolkit: str
    minutes: float
    lr: float = 0

    def __str__(self) -> str:
        return f"{self.toolkit}-{self.minutes:g}" + (f"-{self.lr:g}" if self.lr else "")


def entry(text: str) -> Entry:
    toolkit, *numbers = text.split(":")
    if len(numbers) != {"nmt": 1, **dict.fromkeys(PEERS, 2)}.get(toolkit):
        raise argparse.ArgumentTypeError(f"write nmt:MINUTES, or PEER:MINUTES:PEAK_LR with one of {', '.join(PEERS)}")
    return Entry(toolkit, *map(float, numbers))


def write_tokens(data: Prepared, folder: Path) -> None:
    """Tokens go to the peers as numbers, which no toolkit takes for special tokens of its own."""
    folder.mkdir(parents=True, exist_ok=True)
    tokenizers = data.tokenizers.source, data.tokenizers.target
    stored, dev_texts = data.train.ragged(0, len(data.train)), zip(*data.dev_pairs, strict=True)
    for side, tokenizer, train, dev in zip(("source", "target"), tokenizers, stored, dev_texts, strict=True):
        train_rows = [train.tokens[start:end].tolist() for start, end in zip(train.starts, train.ends, strict=True)]
        dev_rows = tokenizer.encode(list(dev))
        sentences = {"train": train_rows, "dev": dev_rows, "short": dev_rows[:10]}
        special = tokenizer.bos, tokenizer.eos
        for split, rows in sentences.items():
            lines = (" ".join(str(token) for token in row if token not in special) for row in rows)
            (folder / f"{split}.{side}").write_text("".join(f"{line}\n" for line in lines))


def dev_chrf(translations: list[str], data: Prepared) -> float:
    return score(translations, [reference for _, reference in data.dev_pairs], "intl").chrf


def run_ours(arguments: list[str], minutes: float, data: Prepared, work: Path) -> Curve:
    """One point: a run that is planned for this long. Its cache is empty, so it prepares the corpus too."""
    own = [f"schedule.budget={minutes * 60:.0f}s", f"run.dir={work / 'run'}", f"data.cache_dir={work / 'cache'}"]
    fixed = ["validate.tune_length_penalty=false", "decode.length_penalty=1", "log.wandb=off"]
    finished = run_measured([sys.executable, "-m", "nmt", "train", *arguments, *own, *fixed, "--processes", "1"])
    translations = Translator.load(work / "run").translate([source for source, _ in data.dev_pairs])
    return [(finished.seconds / 60, dev_chrf(translations, data))]


def run_until(command: Command, seconds: float, log: Path) -> None:
    """Kill the command and its children when the time is up. It must not end sooner."""
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True)
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        return
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    raise SystemExit(f"it stopped early; {log} ends:\n{log.read_text()[-3000:]}")


def run_peer(one: Entry, course: Course, data: Prepared, points: int) -> Curve:
    """Train for the entry's time, and then score the last checkpoint before each of `points` even marks."""
    peer, began = PEERS[one.toolkit], time.time()
    run_until(peer.train(course), one.minutes * 60, course.work / "train.log")
    written = sorted(((path.stat().st_mtime - began) / 60, path) for path in peer.checkpoints(course))
    last_second = one.minutes - 1 / 60  # the kill may have cut a later file short
    marks = [last_second * (point + 1) / points for point in range(points)]
    chosen = {max(earlier) for mark in marks if (earlier := [found for found in written if found[0] <= mark])}
    if not chosen:
        raise SystemExit(f"{one} wrote no checkpoint in time. Give it longer, or a smaller --save-every.")
    curve, output = [], course.work / "dev.output"
    for minutes, checkpoint in sorted(chosen):
        run_measured(peer.translate(course, checkpoint, output))
        rows = [[int(word) for word in line.split() if word.isdigit()] for line in output.read_text().splitlines()]
        curve.append((minutes, dev_chrf([data.tokenizers.target.decode(row) for row in rows], data)))
    return curve


def run_entry(one: Entry, options: argparse.Namespace, arguments: list[str], config: Config, data: Prepared) -> Curve:
    work = options.folder / str(one)
    result = work / "curve.json"
    if not result.exists():
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir()
        if one.toolkit == "nmt":
            curve = run_ours(arguments, one.minutes, data, work)
        else:
            method = one.lr, options.warmup, options.tokens, options.save_every
            machine = torch.get_num_threads(), torch.cuda.is_available()
            curve = run_peer(
                one, Course(config, options.folder / "text", work, *method, *machine), data, options.points
            )
        result.write_text(json.dumps(curve))
    return [(minutes, chrf) for minutes, chrf in json.loads(result.read_text())]


def lines_of(curves: dict[Entry, Curve]) -> dict[str, Curve]:
    """Our line joins our runs. A peer's is its entry that scored highest."""
    lines = {"nmt": sorted(point for one, curve in curves.items() if one.toolkit == "nmt" for point in curve)}
    for name in PEERS:
        own = [curve for one, curve in curves.items() if one.toolkit == name]
        lines[name] = max(own, key=lambda curve: max(chrf for _, chrf in curve), default=[])
    return {name: curve for name, curve in lines.items() if curve}


def verdicts(lines: dict[str, Curve]) -> list[str]:
    """When we first had each peer's best score."""
    sentences = []
    for name in (name for name in lines if name != "nmt"):
        minutes, best = max(lines[name], key=lambda point: point[1])
        ours = next((f"after {time:.1f}" for time, chrf in lines.get("nmt", []) if chrf >= best), "in none of its runs")
        sentences.append(f"{name} had {best:.1f} after {minutes:.1f} minutes; nmt had as much {ours}.")
    return sentences


def draw(lines: dict[str, Curve], path: Path) -> None:
    plot = Plot.empty("race", "", "minutes", "dev chrF++")
    for index, (name, curve) in enumerate(lines.items()):
        minutes, scores = zip(*curve, strict=True)
        plot.draw(minutes, scores, name, Style.of_system(index))
    plot.axes.legend([name for name, _ in plot.legend], frameon=False)
    plot.axes.set(xlim=0, ylim=0)
    path.write_text(plot.as_svg() + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("train", help="the training corpus, as data.train takes it")
    parser.add_argument("dev")
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("entries", nargs="+", type=entry)
    parser.add_argument("--recipe", default="laptop", help="ours; it also gives the peers their model's shape")
    parser.add_argument("--set", nargs="*", default=[], metavar="key=value", help="changes to the recipe")
    parser.add_argument("--tokens", type=int, default=1024, help="in a peer's update")
    parser.add_argument("--warmup", type=int, default=400, help="a peer's, in updates")
    parser.add_argument("--save-every", type=int, default=50, help="a peer's updates between checkpoints")
    parser.add_argument("--points", type=int, default=6, help="on a peer's curve")
    options = parser.parse_args()

    settings = [f"data.train={options.train}", f"data.dev={options.dev}", *options.set]
    config = load_config(options.recipe, [*settings, f"data.cache_dir={options.folder / 'cache'}"])
    data = prepare(config)
    write_tokens(data, options.folder / "text")
    curves = {}
    for one in options.entries:
        curves[one] = run_entry(one, options, [options.recipe, *settings], config, data)
        print(f"{one}:", ", ".join(f"{chrf:.1f} at {minutes:.1f} min" for minutes, chrf in curves[one]), flush=True)
    lines = lines_of(curves)
    print(*verdicts(lines), sep="\n")
    draw(lines, options.folder / "race.svg")


if __name__ == "__main__":
    main()
