"""The commands that translate and judge. A function's docstring is its help."""

import sys
from argparse import Namespace
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING

from nmt.cli.output import METRIC_NAMES, as_json, output_to, print_scores, require_other_file
from nmt.config import DecodeSettings
from nmt.errors import UserError
from nmt.messages import log
from nmt.text.lines import in_groups, read_lines, stream_lines

if TYPE_CHECKING:
    from nmt.decoding.engine import Engine, Options

_WINDOW = 10_000  # lines read at a time; more lets batches be sorted better, and takes more memory
_MOST_FLAGGED = 100  # lines warned of one by one; a weak model on a large file would flood a notebook


def translate(options: Namespace) -> None:
    """Translate text: line n out answers line n in."""
    source, target = (None if path == Path("-") else path for path in (options.input, options.output))
    if source and not source.exists():
        raise UserError(f"there is no file {source}. Check the path.")
    if options.sampling and (options.beam or options.n_best):
        raise UserError("--sampling draws one translation and does not search. Leave out --beam and --n-best.")
    require_other_file(target, source)
    engine, number, flagged = open_engine(*options.models), 0, 0
    lines = read_lines(source) if source else stream_lines(sys.stdin.buffer, "standard input")
    typed = not source and sys.stdin.isatty()
    with output_to(target) as output:
        for window in in_groups(lines, 1 if typed else _WINDOW):
            for translation in engine.translate(window, _decoding(options)):
                number += 1
                warnings = translation.warnings()
                record = {"line": number, "source": translation.source, "translation": translation.text}
                record |= {"score": translation.score, "warnings": warnings}
                if options.n_best:
                    record["n_best"] = [{"translation": one.text, "score": one.score} for one in translation.candidates]
                print(as_json(record) if options.jsonl or options.n_best else translation.text, file=output)
                flagged += bool(warnings)
                for warning in warnings if flagged <= _MOST_FLAGGED or typed else []:
                    log.warning(f"line {number}: {warning}")
            output.flush()
    if flagged > _MOST_FLAGGED and not typed:
        log.warning(
            f"{flagged:,} of {number:,} lines were flagged, the first {_MOST_FLAGGED} above. --jsonl marks all."
        )


def evaluate(options: Namespace) -> None:
    """Translate a file, and score it against its reference with BLEU and chrF++."""
    from nmt.evaluation.scores import sample, score
    from nmt.evaluation.significance import intervals

    sources, references = zip(
        *sample(_pairs(options.source, options.reference), options.sample, options.seed), strict=True
    )
    engine = open_engine(*options.models)
    found = [one.text for one in engine.translate(sources, _decoding(options))]
    tokenize = options.tokenize or engine.info.decode.bleu_tokenize
    scores = asdict(score(found, references, tokenize)) | {"intervals": intervals(found, references, tokenize)}
    if options.json:
        print(as_json(scores))
    else:
        print_scores(scores)


def compare(options: Namespace) -> None:
    """Say whether one model or output file is really better than another, by the paired bootstrap."""
    from nmt.evaluation.scores import score
    from nmt.evaluation.significance import compare

    outputs, tokenize = [], options.tokenize
    for system in (options.first, options.second):
        if not system.is_dir():
            outputs.append([text for text, _ in _pairs(system, options.reference)])
        elif not options.source:
            raise UserError(f"{system} is a folder. To compare a model, give the text to translate as --source FILE.")
        else:
            sources, engine = [text for text, _ in _pairs(options.source, options.reference)], open_engine(system)
            outputs.append([one.text for one in engine.translate(sources, _decoding(options))])
            tokenize = tokenize or engine.info.decode.bleu_tokenize
    # The files may differ in their blank lines at the end.
    first, second, references = zip(*zip(*outputs, read_lines(options.reference), strict=False), strict=True)
    tokenize = tokenize or DecodeSettings.bleu_tokenize
    results, signatures = compare(first, second, references, tokenize), score(first, references, tokenize).signatures
    if options.json:
        print(as_json({key: asdict(one) for key, one in results.items()} | {"signatures": signatures}))
        return
    for key, one in results.items():
        verdict = "within chance" if one.p >= 0.05 else f"the {'second' if one.gain > 0 else 'first'} is better"
        print(
            f"{METRIC_NAMES[key]} {one.first:.2f} to {one.second:.2f}: {one.gain:+.2f} (95%: {one.interval[0]:+.2f} to "
            f"{one.interval[1]:+.2f}), p = {one.p:.3f}, {verdict}  {signatures[key]}"
        )


def score(options: Namespace) -> None:
    """Print the model's log-probability for each given pair, as JSON lines."""
    from nmt.data.readers.parallel import read_parallel
    from nmt.decoding.forced import score_pairs

    for _ in read_parallel(options.source, options.target):  # files that do not match are refused before any output
        pass
    engine, number = open_engine(*options.models), 0
    for window in in_groups(read_parallel(options.source, options.target), _WINDOW):
        for one in score_pairs(engine, window, options.tag or ""):
            number += 1
            mean = one.log_probability and one.log_probability / one.tokens
            print(as_json({"line": number, "score": mean, **asdict(one)}))


def open_engine(*models: Path) -> "Engine":
    from nmt.decoding.translator import load_engine
    from nmt.devices import set_up_cpu

    set_up_cpu()
    return load_engine(*models)


def _decoding(options: Namespace) -> "Options":
    from nmt.decoding.engine import Options

    given = {field.name: getattr(options, field.name, None) for field in fields(Options)}
    return Options(**{name: value for name, value in given.items() if value is not None})


def _pairs(file: Path, reference: Path) -> list[tuple[str, str]]:
    from nmt.data.readers.parallel import read_parallel

    pairs = list(read_parallel(file, reference))
    if not any(left.strip() and right.strip() for left, right in pairs):
        raise UserError(f"{file} and {reference} have no pair of lines with text. Check the files.")
    return pairs
