"""The commands that make a model. A function's docstring is its help."""

import os
from argparse import Namespace

from nmt.cli.output import as_json, output_to, print_scores
from nmt.config import CheckpointSettings, Config, parse_size
from nmt.messages import log
from nmt.storage import new_folder, require_unused, writing


def train(options: Namespace) -> None:
    """Train a model, or continue its run."""
    config = _config(options)

    from nmt.training.start import train_since
    from nmt.training.stopping import command_started

    final = train_since(config, command_started())
    for name in ("dev", "test"):
        if final.get(name) and os.environ.get("RANK", "0") == "0":
            print_scores(final[name], f"{name} ")


def estimate(options: Namespace) -> None:
    """Time a few updates, and print the hours, memory and disk that a run will need. It writes no run."""
    config = _config(options)

    from nmt.training.estimate import estimate

    found = estimate(config)
    if os.environ.get("RANK", "0") != "0":
        return
    run = _hours(found.run_seconds) if found.run_seconds else "no limit is set"
    lines = [
        f"Update: {found.update_seconds:.3g} seconds, the mean of {found.timed_updates}; "
        f"{found.tokens_per_second:,.0f} target tokens a second",
        f"Epoch: {_hours(found.epoch_seconds)}",
        f"Run: {run}; validation and checkpoints are extra"
        + ", and it may stop early" * bool(config.validate.patience),
        f"Memory: {found.memory_bytes / 2**30:.2f} GiB for each process",
        f"Disk: {found.run_bytes / 1e6:,.1f} MB for the run, and {found.prepared_bytes / 1e6:,.1f} MB of prepared data",
    ]
    with output_to(None) as output:
        print("\n".join(lines), file=output)


def _hours(seconds: float) -> str:
    return f"{seconds / 3600:,.2f} hours" + (f" ({seconds / 60:.1f} minutes)" if seconds < 3600 else "")


def prepare(options: Namespace) -> None:
    """Clean a corpus, train its tokenisers and encode it. Training does this itself when needed."""
    config = _config(options)

    from nmt.data.prepare import REPORT_FILE, prepare

    data = prepare(config)
    with output_to(None) as output:
        print(f"{data.report}\nPrepared data: {data.folder}\nReport: {data.folder / REPORT_FILE}", file=output)
    for warning in data.report.warnings:
        log.warning(warning)


def pairs(options: Namespace) -> None:
    """Print the cleaned training pairs as JSON lines."""
    from nmt.data.cleaning import Cleaner, held_out_pairs
    from nmt.data.readers.locate import open_corpora

    data = _config(options).data
    corpora = open_corpora(data, "train")
    cleaner = Cleaner(data, held_out_pairs(data, "dev"), held_out_pairs(data, "test"))
    with output_to(None) as output:
        for _, _, source, target in cleaner.pairs(corpora):
            print(as_json({"source": source, "target": target}), file=output)
    log.info("\n".join([*cleaner.report.notes, cleaner.report.headline()]))
    for warning in cleaner.report.warnings:
        log.warning(warning)


def average(options: Namespace) -> None:
    """Average a run's checkpoints into a model."""
    from nmt.checkpoints.average import average, choose

    require_unused(options.output)
    model = average(choose(options.run, options.last or options.best, by_score=bool(options.best)))
    with writing(options.output), new_folder(options.output) as folder:
        model.write(folder, parse_size(CheckpointSettings.shard_size))
    log.info(f"Averaged updates {', '.join(map(str, model.info.steps))} into {options.output}")


def _config(options: Namespace) -> Config:
    from nmt.recipes import load_config

    if options.config is None or ("=" in options.config and not os.path.isfile(options.config)):
        return load_config("demo", filter(None, [options.config, *options.settings]))
    return load_config(options.config, options.settings)
