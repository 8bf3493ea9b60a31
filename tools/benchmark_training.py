"""Real target tokens a second: this trainer against Marian in transformers, the textbook loop, and any other toolkit.

Every run is a process of its own. The first third of its updates is left out.
"""

import argparse
import json
import re
import resource
import shlex
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from statistics import median

import torch
from measuring import print_medians, run_measured
from training_contenders import CONTENDERS

from nmt import load_config
from nmt.config import Config
from nmt.data.prepare import Prepared, prepare
from nmt.data.samplers import make_sampler
from nmt.model.cpu_kernels import linear
from nmt.runs.resolve import LoadedConfig
from nmt.runtime.devices import best_device
from nmt.training.interrupts import command_started

SIZES = {"small": "", "base": "model.width=512 model.heads=8 model.feed_forward=2048"}
COMMON = (
    "model.norm=pre model.init=scaled train.clip_norm=0 train.max_epochs=null data.dedupe=pair data.max_ratio=3 "
    "data.drop_untranslated=true data.drop_wrong_script=true log.wandb=offline"
)


def configure(options: argparse.Namespace, name: str, folder: Path) -> LoadedConfig:
    """A budget counts padding, so it is raised until an update holds `--tokens` real target tokens on average."""
    sampler = "packed" if torch.cuda.is_available() and name.startswith("nmt") else "bucketed"
    own = [f"data.train={options.train}", f"data.dev={options.dev}", f"run.dir={folder}", f"train.sampler={sampler}"]
    shape = [*COMMON.split(), *SIZES[options.size].split()]
    config = load_config("en_hi_classic", [*shape, *own, *options.settings])  # a baseline, so the work never changes
    store, budget = prepare(config).train, options.tokens
    for _ in range(2):
        updates = len(make_sampler(config.updated({"train.update_tokens": budget}), store, [1.0]).plan(0))
        budget = round(budget * options.tokens * updates / int(store.target.lengths.sum()))
    return config.updated({"train.update_tokens": budget})


def measure(options: argparse.Namespace, config: LoadedConfig) -> dict[str, float]:
    device = best_device()
    if options.memory_cap:
        torch.cuda.set_per_process_memory_fraction(options.memory_cap * 2**30 / torch.cuda.mem_get_info()[1])

    def now() -> float:
        if device.type == "cuda":
            torch.cuda.synchronize()
        return time.monotonic()

    updates = CONTENDERS[options.only](config)
    next(updates)
    start_up = now() - command_started()
    list(islice(updates, options.updates // 3))
    began = now()
    source, target = map(sum, zip(*islice(updates, options.updates - options.updates // 3), strict=True))
    seconds = now() - began
    host_peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    peak = torch.cuda.max_memory_allocated() if device.type == "cuda" else host_peak

    with torch.profiler.profile() as profile:
        profiled = sum(tokens for _, tokens in islice(updates, 2 if device.type == "cpu" else 10))
        now()
    on_device = [event for event in profile.key_averages() if event.device_type.name.lower() == device.type]
    kernels = {event.key: event.self_device_time_total or event.self_cpu_time_total for event in on_device}
    for name in sorted(kernels, key=lambda name: -kernels[name])[:15]:
        print(f"{kernels[name] / sum(kernels.values()):6.1%} {name[:100]}")
    return {
        "tokens a second": target / seconds,
        "start-up seconds": start_up,
        "kernel µs a token": sum(kernels.values()) / profiled,
        "peak GiB": peak / 2**30,
        "GFLOP/s": operations(config, source, target) / seconds / 1e9,
    }


def operations(config: Config, source: int, target: int) -> float:
    """In the linear layers, forward and backward, for real tokens only."""
    model, width = config.model, config.model.width
    encoder = model.encoder_layers * (4 * width + 2 * model.feed_forward) + model.decoder_layers * 2 * width
    decoder = model.decoder_layers * (6 * width + 2 * model.feed_forward) + config.tokenizer.vocab_size
    return 6 * width * (source * encoder + target * decoder)


def product_rate() -> float:
    """The device's best GFLOP/s on one large matrix product."""
    device, timings = best_device(), []
    size, dtype = (8192, torch.float16) if device.type == "cuda" else (2048, torch.float32)
    matrix = torch.randn(size, size, dtype=dtype, device=device)
    for multiply in [linear, torch.nn.functional.linear] * 5:
        began = time.monotonic()
        multiply(matrix, matrix)[0, 0].item()
        timings.append(time.monotonic() - began)
    return 2 * size**3 / min(timings) / 1e9


def write_pieces(data: Prepared, config: Config, folder: Path) -> None:
    """The same pairs and vocabulary for other toolkits: spm.vocab, and {train,dev}.LANGUAGE.sp with spaced pieces."""
    pieces, target = data.tokenizers.target.subwords(), data.tokenizers.target
    (folder / "spm.vocab").write_text("".join(f"{piece}\t0\n" for piece in pieces), encoding="utf-8")
    for split, store in (("train", data.train), ("dev", data.dev)):
        for language, side in zip(config.data.languages, (store.source, store.target), strict=True):
            ends = {target.bos: "", target.eos: "\n"}
            text = "".join(ends.get(token, pieces[token] + " ") for token in side.tokens.tolist())
            (folder / f"{split}.{language}.sp").write_text(text.replace(" \n", "\n"), encoding="utf-8")


def compare(options: argparse.Namespace, folder: Path) -> None:
    config, peers = configure(options, "nmt", folder), dict(peer.split("=", 1) for peer in options.peer)
    if peers:
        write_pieces(prepare(config), config, folder)
    device, rate = best_device(), product_rate()
    results: dict[str, list[dict[str, float]]] = {name: [] for name in [*options.trainers.split(","), *peers]}
    for repeat in range(options.repeats):
        for name, runs in results.items():
            if name in peers:
                fields = vars(options) | {"data": folder, "work": folder / name, "device": device.type}
                last = run_measured(shlex.split(peers[name].format(**fields))).output.splitlines()[-1]
                runs.append({"tokens a second": float(re.findall(r"\d[\d.]*", last.replace(",", ""))[-1])})
            else:
                *profile, last = run_measured([sys.executable, *sys.argv, "--only", name]).output.splitlines()
                runs.append(json.loads(last))
                runs[-1]["% of product rate"] = 100 * runs[-1]["GFLOP/s"] / rate
                if name == "nmt" and not repeat:
                    print("Where this trainer's time goes:", *profile, sep="\n")
            print(f"{name}: {runs[-1]['tokens a second']:,.0f}", file=sys.stderr)
    hardware = torch.cuda.get_device_name() if device.type == "cuda" else f"{torch.get_num_threads()} CPU threads"
    print(f"\n{hardware}, {rate:,.0f} GFLOP/s in matrix products; {options.size}, {options.tokens} tokens an update\n")
    print_medians(results)
    speeds = {name: median(run["tokens a second"] for run in runs) for name, runs in results.items()}
    first, *others = speeds
    print("", *(f"{first} is {speeds[first] / speeds[name]:.2f} times {name}" for name in others), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", help="the training corpus, as data.train takes it")
    parser.add_argument("dev")
    parser.add_argument("settings", nargs="*", metavar="key=value")
    parser.add_argument("--size", choices=SIZES, default="small")
    parser.add_argument("--tokens", type=int, default=2048, help="real target tokens an update")
    parser.add_argument("--updates", type=int, default=18)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--trainers", default="nmt,marian,textbook", help=f"from {','.join(CONTENDERS)}")
    parser.add_argument("--memory-cap", type=float, metavar="GIB", help="on the GPU")
    parser.add_argument(
        "--peer",
        action="append",
        default=[],
        metavar="NAME=COMMAND",
        help="a command whose output ends with its tokens a second; {data}, {work}, {device}, {size}, {tokens} and "
        "{updates} are filled in",
    )
    parser.add_argument("--only", choices=CONTENDERS, help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.only:
            print(json.dumps(measure(options, configure(options, options.only, Path(folder)))))
        else:
            compare(options, Path(folder))


if __name__ == "__main__":
    main()
