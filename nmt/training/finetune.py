"""Starting from a trained model, the parent: fine-tuning keeps its tokenizers, and transfer trains new ones."""

from dataclasses import replace

import torch

from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.foreign import library_of
from nmt.config import Config
from nmt.convert.from_transformers import import_model
from nmt.model.lora import add_lora
from nmt.model.transformer import VOCABULARY_WEIGHTS, Transformer
from nmt.runs.resolve import LoadedConfig
from nmt.runtime.errors import UserError
from nmt.runtime.hub import model_folder
from nmt.runtime.logging import log
from nmt.text.languages import base_code
from nmt.text.tokenizer import Tokenizer, Tokenizers
from nmt.translation.loading import read_model


def read_parent(config: LoadedConfig) -> SavedModel:
    """The model that `run.init_from` or `run.transfer_from` names. One of transformers' is imported."""
    name, data = config.run.parent, config.data
    assert name
    if library_of(model_folder(name, weights=False)) != "transformers":
        return read_model(name)
    stated = {key: None for key in ("source_lang", "target_lang") if not config.specifies(f"data.{key}")}
    asked = replace(data, **stated).direction if config.run.init_from else (None, None)  # type: ignore[arg-type]
    return import_model(name, asked, usual=data.direction)


def warn_of_other_languages(config: Config, parent: SavedModel) -> None:
    """Fine-tuning into another language works, but less well than transfer."""
    info = parent.info
    known = {base_code(code) for code in (info.target_lang, *info.tags.values())}
    source, target = config.data.direction
    if base_code(source) != base_code(info.source_lang) or base_code(target) not in known:
        log.warning(
            f"run.init_from={config.run.init_from} translates {info.source_lang} to {info.target_lang}, and this run "
            f"{source} to {target}. Its tokenizers are kept, and may cut the other language into many short tokens. "
            "run.transfer_from would train new ones."
        )


def choose_what_learns(model: Transformer, config: Config) -> None:
    """Freeze the parts in `train.freeze`. With `train.lora_rank`, the other layers learn only low-rank adapters."""
    model.freeze(config.train.freeze)
    if config.train.lora_rank:
        add_lora(model, config.train.lora_rank, config.run.seed)
        learning, _frozen = model.count_parameters()
        if not learning:
            raise UserError(
                f"train.freeze={config.train.freeze} freezes every linear layer, which leaves LoRA nothing to train. "
                "Name fewer parts."
            )


@torch.no_grad()
def inherit(model: Transformer, tokenizers: Tokenizers, parent: SavedModel) -> tuple[list[int], list[int]]:
    """Copy every weight and buffer. Of those with a row for each token, copy the rows that both vocabularies have.

    Returns the source tokens and the target tokens whose rows were copied.
    """
    theirs = parent.build()
    own_rows = {name: weight for name, weight in model.state_dict().items() if name in VOCABULARY_WEIGHTS}
    rest = {name: weight for name, weight in theirs.state_dict().items() if name not in VOCABULARY_WEIGHTS}
    SavedModel(parent.info, tokenizers, own_rows | rest).require_fit(model)
    model.load_state_dict(own_rows | rest)
    source, their_source = _shared(tokenizers.source, parent.tokenizers.source)
    target, their_target = _shared(tokenizers.target, parent.tokenizers.target)
    model.source_matrix[source] = theirs.source_matrix[their_source]
    model.embedding[target] = theirs.embedding[their_target]
    model.output_matrix[target] = theirs.output_matrix[their_target]
    if model.output_bias is not None and theirs.output_bias is not None:
        model.output_bias[target] = theirs.output_bias[their_target]
    log.info(
        f"Copied from the parent model: its layers, and the embeddings of {len(source):,} of "
        f"{tokenizers.source.size:,} source tokens "
        f"and {len(target):,} of {tokenizers.target.size:,} target tokens"
    )
    return source, target


def _shared(tokenizer: Tokenizer, other: Tokenizer) -> tuple[list[int], list[int]]:
    """The ids, in each tokenizer, of the subwords that both have."""
    ids = {subword: index for index, subword in enumerate(other.subwords())}
    pairs = {index: ids[subword] for index, subword in enumerate(tokenizer.subwords()) if subword in ids}
    return list(pairs), list(pairs.values())
