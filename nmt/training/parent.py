"""Starting from a trained model: fine-tuning keeps its tokenizers, and transfer trains new ones."""

import torch

from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.foreign import library_of
from nmt.config import LAYER_SETTINGS, Config
from nmt.convert.from_transformers import import_model
from nmt.model.transformer import Transformer
from nmt.runtime.errors import UserError
from nmt.runtime.hub import model_folder
from nmt.runtime.launcher import is_main_process
from nmt.runtime.logging import log
from nmt.text.languages import base_code
from nmt.text.tokenizer import Tokenizer, Tokenizers
from nmt.translation.loading import read_model


def read_parent(config: Config) -> tuple[SavedModel | None, Config]:
    """The model that `run.init_from` or `run.transfer_from` names, and the settings with what only it can tell."""
    run = config.run
    if not (name := run.init_from or run.transfer_from):
        return None, config
    if library_of(model_folder(name, weights=False)) == "transformers":
        parent = import_model(name, config.data.direction if run.init_from else (None, None))
        if run.init_from:
            config = config.updated(parent.info.fine_tuning_settings())
    else:
        parent = read_model(name)
    _require_same_shape(config, parent)
    if run.init_from and is_main_process():
        _warn_of_other_languages(config, parent)
    return parent, config


def _require_same_shape(config: Config, parent: SavedModel) -> None:
    """A run takes its parent's shape, so only a setting that the user has given can differ."""
    run = config.run
    keys = (*LAYER_SETTINGS, "tie", "output_bias") if run.init_from else LAYER_SETTINGS
    sides = [(key, getattr(parent.info.model, key), getattr(config.model, key)) for key in keys]
    if unlike := [f"model.{key}={theirs}, not {ours}" for key, theirs, ours in sides if theirs != ours]:
        setting = f"run.init_from={run.init_from}" if run.init_from else f"run.transfer_from={run.transfer_from}"
        raise UserError(f"{setting} has another shape: {'; '.join(unlike)}. Leave those settings out.")


def _warn_of_other_languages(config: Config, parent: SavedModel) -> None:
    info = parent.info
    known = {base_code(code) for code in (info.target_lang, *info.tags.values())}
    source, target = config.data.direction
    if base_code(source) != base_code(info.source_lang) or base_code(target) not in known:
        log.warning(
            f"run.init_from={config.run.init_from} translates {info.source_lang} to {info.target_lang}, and this run "
            f"{source} to {target}. Its tokenizers are kept, and may cut the other language into many small pieces. "
            "run.transfer_from would train new ones."
        )


@torch.no_grad()
def inherit(model: Transformer, tokenizers: Tokenizers, parent: SavedModel) -> None:
    """Copy every layer, and the embeddings of the pieces that both vocabularies have."""
    theirs = parent.build()
    tables = dict(theirs.named_parameters(recurse=False))  # all that has a row for each piece
    model.load_state_dict({name: value for name, value in parent.weights.items() if name not in tables}, strict=False)
    source, their_source = _shared(tokenizers.source, parent.tokenizers.source)
    target, their_target = _shared(tokenizers.target, parent.tokenizers.target)
    model.source_table[source] = theirs.source_table[their_source]
    model.embedding[target] = theirs.embedding[their_target]
    model.output_table[target] = theirs.output_table[their_target]
    if model.output_bias is not None and theirs.output_bias is not None:
        model.output_bias[target] = theirs.output_bias[their_target]
    log.info(
        f"The parent model gives its layers, {len(source):,} of {tokenizers.source.size:,} source pieces "
        f"and {len(target):,} of {tokenizers.target.size:,} target pieces"
    )


def _shared(tokenizer: Tokenizer, other: Tokenizer) -> tuple[list[int], list[int]]:
    """The ids, in each, of the pieces that both have."""
    ids = {piece: index for index, piece in enumerate(other.pieces())}
    pairs = {index: ids[piece] for index, piece in enumerate(tokenizer.pieces()) if piece in ids}
    return list(pairs), list(pairs.values())
