"""What each command reads and prints. A function's docstring is its help."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TextIO

from nmt.config import CheckpointSettings, Config, parse_size
from nmt.errors import UserError
from nmt.messages import log
from nmt.storage import new_file, new_folder, require_unused, writing
from nmt.text.lines import in_groups, read_lines, stream_lines

_WINDOW = 10_000  # lines read at a time; more lets batches be sorted better, and takes more memory


def train(options: Namespace) -> None:
    """Train a model, or continue its run."""
    config = _config(options)

    from nmt.training.start import train_since
    from nmt.training.stopping import command_started

    final = train_since(config, command_started())
    for name in ("dev", "test"):
        if final.get(name) and os.environ.get("RANK", "0") == "0":
            _print_scores(final[name], f"{name} ")


def prepare(options: Namespace) -> None:
    """Clean a corpus, train its tokenisers and encode it. Training does this itself when needed."""
    config = _config(options)

    from nmt.data.prepare import REPORT_FILE, prepare

    data = prepare(config)
    with _output(None) as output:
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
    with _output(None) as output:
        for _, _, source, target in cleaner.pairs(corpora):
            print(json.dumps({"source": source, "target": target}, ensure_ascii=False), file=output)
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


def translate(options: Namespace) -> None:
    """Translate text: line n out answers line n in."""
    source, target = (None if path == Path("-") else path for path in (options.input, options.output))
    if source and not source.exists():
        raise UserError(f"there is no file {source}. Check the path.")
    if target and target.is_file() and os.path.samestat(target.stat(), os.stat(source or sys.stdin.fileno())):
        raise UserError(f"{target} is the input. Write the translation to another file.")
    engine = _engine(options.model)
    lines = read_lines(source) if source else stream_lines(sys.stdin.buffer, "standard input")
    number = 0
    with _output(target) as output:
        for window in in_groups(lines, 1 if not source and sys.stdin.isatty() else _WINDOW):
            for translation in engine.translate(window, options.beam, options.batch_tokens):
                number += 1
                warnings = translation.warnings()
                record = {"line": number, "source": translation.source, "translation": translation.text}
                record |= {"score": translation.score, "warnings": warnings}
                print(json.dumps(record, ensure_ascii=False) if options.jsonl else translation.text, file=output)
                for warning in warnings:
                    log.warning(f"line {number}: {warning}")
            output.flush()


def evaluate(options: Namespace) -> None:
    """Translate a file, and score it against its reference with BLEU and chrF++."""
    from nmt.data.readers.parallel import read_parallel
    from nmt.evaluation.scores import sample, score

    chosen = sample(list(read_parallel(options.source, options.reference)), options.sample, options.seed)
    if not any(source.strip() and reference.strip() for source, reference in chosen):
        raise UserError(f"{options.source} and {options.reference} have no pair of lines with text. Check the files.")
    engine = _engine(options.model)
    found = engine.translate([source for source, _ in chosen], options.beam, options.batch_tokens)
    tokenize = options.tokenize or engine.info.decode.bleu_tokenize
    scores = asdict(score([one.text for one in found], [reference for _, reference in chosen], tokenize))
    if options.json:
        print(json.dumps(scores))
    else:
        _print_scores(scores)


def export(options: Namespace) -> None:
    """Write a model in another library's format."""
    from nmt.checkpoints import to_ctranslate2, to_transformers
    from nmt.checkpoints.folder import SavedModel
    from nmt.checkpoints.retention import find_model

    require_unused(options.output)
    if not find_spec(options.format):
        raise UserError(f"this needs an optional package. Install it with: pip install {options.format}")
    model = SavedModel.read(find_model(options.model))
    with writing(options.output), new_folder(options.output) as folder:
        (to_ctranslate2 if options.format == "ctranslate2" else to_transformers).write(model, folder)
        model.tokenisers.save(folder)
    log.info(f"Wrote {options.output}")


def _config(options: Namespace) -> Config:
    from nmt.recipes import load_config

    if options.config is None or ("=" in options.config and not os.path.isfile(options.config)):
        return load_config("demo", filter(None, [options.config, *options.settings]))
    return load_config(options.config, options.settings)


def _engine(model: Path) -> Any:
    from nmt.decoding.translator import load_engine
    from nmt.devices import set_up_cpu

    set_up_cpu()
    return load_engine(model)


@contextmanager
def _output(path: Path | None) -> Iterator[TextIO]:
    """UTF-8 whatever the locale. A file appears only when it is complete; a device or a pipe is written directly."""
    if path is None:
        stdout: Any = sys.stdout
        stdout.reconfigure(encoding="utf-8")
        yield stdout
    elif path.exists() and not path.is_file():
        with writing(path), path.open("w", encoding="utf-8") as file:
            yield file
    else:
        with writing(path), new_file(path.resolve()) as file:
            yield file


def _print_scores(scores: dict[str, Any], prefix: str = "") -> None:
    for key, name in (("bleu", "BLEU"), ("chrf", "chrF++")):
        print(f"{prefix}{name} {scores[key]:.2f}  {scores['signatures'][key]}")
