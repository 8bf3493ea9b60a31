"""Import from transformers: Marian (OPUS-MT), M2M100 (NLLB), and our own exports, into our Transformer."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.foreign import EXPORT_INFO_FILE, layers_of, library_of
from nmt.convert.self_check import FP32_TOLERANCE, LEAST_CUT_ALIKE, Tokens, score_difference, share_cut_alike
from nmt.convert.to_transformers import LAYER_NAMES
from nmt.runtime.errors import UserError, require_extra
from nmt.runtime.hub import model_folder
from nmt.runtime.logging import log
from nmt.translation.backends.pretrained import Pretrained, load_pretrained
from nmt.translation.backends.prompts import Languages


def import_model(model: str | os.PathLike[str], languages: Languages, usual: Languages = (None, None)) -> SavedModel:
    """The same model as one of ours. It is refused unless it cuts text and scores it as transformers does."""
    require_extra("transformers", "transformers")
    from nmt.convert.from_tokenizer import read_tokenizers, trimmed

    name, described = os.fspath(model), model_folder(model, weights=False)
    if library_of(described) != "transformers":
        raise UserError(f"{name} holds no transformers model. Give a folder with its config.json, or hf:NAME.")
    settings = layers_of(described, name)  # before any weights are downloaded
    folder = model_folder(model)
    pretrained = load_pretrained(name, folder, languages, usual)
    info, tokenizers = pretrained.info, read_tokenizers(name, folder, pretrained)
    source_ids, target_ids = list(range(tokenizers.source.size)), list(range(tokenizers.target.size))
    if settings.positions == "fairseq" and not (folder / EXPORT_INFO_FILE).exists():
        tokenizers, kept = trimmed(tokenizers, (info.source_lang, info.target_lang))
        log.info(f"Keeping {len(kept):,} of {len(source_ids):,} tokens, for {info.source_lang} and {info.target_lang}")
        source_ids = target_ids = kept

    matrices = _embedding_matrices(pretrained.model, source_ids, target_ids)
    tie = "none" if "projection" in matrices else "target" if "source_embedding" in matrices else "all"
    settings = replace(settings, tie=tie, output_bias="output_bias" in matrices)  # type: ignore[arg-type]
    info = replace(info, model=settings, source_bos=tokenizers.source_bos)
    saved = SavedModel(info, tokenizers, matrices | dict(_layers(pretrained.model.state_dict())))
    if difference := _difference(saved, pretrained, source_ids, target_ids):
        raise UserError(f"the import would not be the same model as {name}, and is refused: {difference}.")
    return saved


def _embedding_matrices(model: Any, source_ids: list[int], target_ids: list[int]) -> dict[str, Tensor]:
    """The embeddings and the output layer. What equals the target's embeddings is tied to them, and left out."""
    embedding = _rows(model.get_decoder().embed_tokens.weight, target_ids)
    others = {
        "source_embedding": _rows(model.get_encoder().embed_tokens.weight, source_ids),
        "projection": _rows(model.lm_head.weight, target_ids),
    }
    if others["projection"].equal(embedding):
        del others["projection"]
        if others["source_embedding"].equal(embedding):
            del others["source_embedding"]
    if hasattr(model, "final_logits_bias") and (bias := _rows(model.final_logits_bias[0], target_ids)).any():
        others["output_bias"] = bias
    return {"embedding": embedding, **others}


def _rows(matrix: Tensor, ids: list[int]) -> Tensor:
    if max(ids) >= len(matrix):
        raise UserError("the tokenizer has more tokens than the model. Use the two as they were published.")
    return matrix.detach()[ids]


def _layers(theirs: dict[str, Tensor]) -> Iterator[tuple[str, Tensor]]:
    """Everything but the embedding matrices, under our names, with the projections of an attention block stacked."""
    by_first = {names[0]: (ours, names) for ours, names in LAYER_NAMES.items()}
    for name, weight in theirs.items():
        match name.split("."):
            case ["model", side, "layer_norm", kind]:
                yield f"{side}_norm.{kind}", weight
            case ["model", side, "layers", index, *part, kind] if ".".join(part) in by_first:
                ours, names = by_first[".".join(part)]
                parts = [theirs[f"model.{side}.layers.{index}.{one}.{kind}"] for one in names]
                yield f"{side}.{index}.{ours}.{kind}", torch.cat(parts) if len(parts) > 1 else weight


def _difference(saved: SavedModel, pretrained: Pretrained, source_ids: list[int], target_ids: list[int]) -> str | None:
    """The ids map ours to theirs."""

    def their_cut(word: str) -> list[int]:
        return pretrained.tokenizer(word, add_special_tokens=False).input_ids

    @torch.inference_mode()
    def their_scores(sources: Tokens, targets: Tokens) -> list[float]:
        found = []
        for source, target in zip(sources, targets, strict=True):
            target_tokens = saved.tokenizers.add_target_special_tokens(target)
            inputs = torch.tensor([[source_ids[token] for token in saved.tokenizers.add_source_special_tokens(source)]])
            earlier = torch.tensor([[target_ids[token] for token in target_tokens[:-1]]])
            (logits,) = pretrained.model(input_ids=inputs, decoder_input_ids=earlier).logits
            found.append(
                -F.cross_entropy(logits[:, target_ids], torch.tensor(target_tokens[1:]), reduction="sum").item()
            )
        return found

    share = share_cut_alike(saved.tokenizers.source, their_cut, source_ids)
    if share < LEAST_CUT_ALIKE:
        return f"only {share:.0%} of words get the same tokens"
    return score_difference(saved, their_scores, FP32_TOLERANCE)
