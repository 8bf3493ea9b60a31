"""Making a model to share, from a run: by averaging its checkpoints, or by export."""

from dataclasses import replace
from pathlib import Path

from nmt.checkpoints import average as averaging
from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.info import Scores
from nmt.checkpoints.retention import despite_pruning
from nmt.config import CheckpointSettings, parse_size
from nmt.convert.card import write_own_card
from nmt.convert.export import write_export
from nmt.data.prepare import prepare
from nmt.evaluation.scores import score as score_translations
from nmt.runs.folder import RunFolder
from nmt.runs.outputs import unused_folder
from nmt.runs.resolve import load_config
from nmt.runtime.devices import best_device
from nmt.runtime.errors import UserError, explaining_system_errors, require_extra
from nmt.runtime.files import FileName
from nmt.runtime.logging import log
from nmt.runtime.storage import new_folder, writing
from nmt.translation.backends.transformer import TransformerEngine
from nmt.translation.loading import read_model

FORMATS = ("ctranslate2", "transformers")


def average(
    run: FileName, output: FileName, *, last: int | None = None, best: int | None = None, score: bool = False
) -> Path:
    """Write the mean of a run's `last` or `best` checkpoints to a new folder, and return that.

    With `score`, it is scored on the run's dev and test sets, for its card.
    """
    count = last or best
    if not isinstance(count, int) or count < 1 or (last and best):
        raise UserError("say how many checkpoints to average, as either last=5 or best=5.")
    folder, output = Path(run).expanduser(), Path(output).expanduser()
    with explaining_system_errors():
        unused_folder(output)
        model = despite_pruning(folder, lambda: averaging.average(averaging.choose(folder, count, by_score=bool(best))))
        if score:
            model = replace(model, info=replace(model.info, scores=_scores(model, folder)))
        write_model(model, output)
    log.info(f"Averaged updates {', '.join(map(str, model.info.steps))} into {output}")
    return output


def export(model: FileName, output: FileName, *, format: str, int8: bool = False) -> Path:
    """Write a model to a new folder, for ctranslate2 or transformers, and return that folder."""
    if format not in FORMATS:
        raise UserError(f"format={format!r} is not allowed. It should be {' or '.join(FORMATS)}.")
    output = Path(output).expanduser()
    with explaining_system_errors():
        place = unused_folder(output)
        require_extra(format, format)
        saved = read_model(model)
        with writing(output), new_folder(place) as folder:
            write_export(saved, folder, format, int8)
    log.info(f"Wrote {output}; its README.md shows how to use it")
    return output


def write_model(model: SavedModel, output: Path) -> None:
    """Write a new model folder, with its card."""
    with writing(output), new_folder(unused_folder(output)) as folder:
        model.write(folder, parse_size(CheckpointSettings.shard_size))
        write_own_card(model, folder)


def _scores(model: SavedModel, run: Path) -> dict[str, Scores]:
    config = load_config(run / "config.yaml")
    data, engine = prepare(config, model.tokenizers, RunFolder(run).data()), TransformerEngine(model, best_device())
    scores = {}
    for split, pairs in ("dev", data.dev_pairs), ("test", data.test_pairs):
        if pairs:
            texts = [translation.text for translation in engine.translate([source for source, _ in pairs])]
            scores[split] = score_translations(texts, [target for _, target in pairs], config.decode.bleu_tokenize)
            log.info(f"{split.title()}: {scores[split]}")
    return scores
