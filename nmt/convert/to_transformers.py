"""Export to transformers: as Marian with post-norm, Pegasus with pre-norm, or M2M100 with fairseq's positions."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from nmt.checkpoints.folder import SavedModel
from nmt.config import MAX_POSITIONS
from nmt.convert import to_tokenizer
from nmt.convert.self_check import Tokens, unexportable
from nmt.translation.backends.pretrained import quietly

IMPORTS = "from transformers import AutoModelForSeq2SeqLM, AutoTokenizer"

LAYER_NAMES = {
    "self_attention.block.query_key_value": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "self_attention.block.output": ("self_attn.out_proj",),
    "self_attention.norm": ("self_attn_layer_norm",),
    "cross_attention.block.query": ("encoder_attn.q_proj",),
    "cross_attention.block.key_value": ("encoder_attn.k_proj", "encoder_attn.v_proj"),
    "cross_attention.block.output": ("encoder_attn.out_proj",),
    "cross_attention.norm": ("encoder_attn_layer_norm",),
    "feed_forward.block.expand": ("fc1",),
    "feed_forward.block.output": ("fc2",),
    "feed_forward.norm": ("final_layer_norm",),
}


def example(saved: SavedModel) -> str:
    """The model card's Python, which defines `generate`."""
    prefix = to_tokenizer.language_prefix(saved)
    # The export's own settings forbid placeholders, for a program that does not know of them.
    options = f", suppress_tokens={saved.tokenizers.target.never_generated}" * saved.tokenizers.have_placeholders
    return f"""\
tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForSeq2SeqLM.from_pretrained(folder)


def generate(text):
    (tokens,) = model.generate(**tokenizer({f"{prefix!r} + " if prefix else ""}text, return_tensors="pt"){options})
    return tokenizer.decode(tokens, skip_special_tokens=True)"""


def write(saved: SavedModel, folder: Path) -> None:
    """Write the model and its tokenizer as transformers reads them."""
    import transformers

    ours, source, target = saved.build(), saved.tokenizers.source, saved.tokenizers.target
    size = max(source.size, target.size)  # Pegasus has one vocabulary size, so the smaller matrix is padded
    like_fairseq = saved.info.model.positions == "fairseq"
    if like_fairseq:
        shape = _shape(saved, size) | {"encoder_layerdrop": 0.0, "decoder_layerdrop": 0.0}
        model = transformers.M2M100ForConditionalGeneration(transformers.M2M100Config(**shape))
    elif saved.info.model.norm == "pre":
        model = transformers.PegasusForConditionalGeneration(transformers.PegasusConfig(**_shape(saved, size)))
    else:
        model = transformers.MarianMTModel(transformers.MarianConfig(**_shape(saved, size), decoder_vocab_size=size))
    matrices = {
        "model.shared": ours.embedding,
        "model.encoder.embed_tokens": ours.source_matrix,
        "model.decoder.embed_tokens": ours.embedding,
        "lm_head": ours.output_matrix,
    }
    weights = {f"{name}.weight": F.pad(matrix, (0, 0, 0, size - len(matrix))) for name, matrix in matrices.items()}
    if not like_fairseq:
        weights |= {f"model.{side}.embed_positions.weight": ours.positions for side in ("encoder", "decoder")}
        bias = torch.zeros(target.size) if ours.output_bias is None else ours.output_bias
        weights["final_logits_bias"] = F.pad(bias, (0, size - target.size), value=-30_000.0)[None]
    try:
        model.load_state_dict(weights | dict(_layers(saved.weights)))
    except RuntimeError as error:
        raise unexportable(f"its weights do not fit the format ({error!s:.300})") from error

    decode, language = saved.info.decode, target.start[1:]
    model.generation_config.update(
        num_beams=decode.beam,
        length_penalty=decode.length_penalty if decode.beam > 1 else None,
        max_new_tokens=decode.max_length,
        suppress_tokens=[token for token in target.never_generated + target.placeholders if token not in language],
        forced_bos_token_id=language[0] if language else None,
    )
    with quietly():
        model.save_pretrained(folder)
    to_tokenizer.write(saved, folder)


@torch.inference_mode()
def log_probabilities(saved: SavedModel, folder: Path, sources: Tokens, targets: Tokens) -> list[float]:
    """What transformers gives each target, with the export in `folder`."""
    from transformers import AutoModelForSeq2SeqLM

    with quietly():
        model = AutoModelForSeq2SeqLM.from_pretrained(folder)
    found = []
    for source, target in zip(sources, targets, strict=True):
        target_tokens = torch.tensor(saved.tokenizers.add_target_special_tokens(target))
        inputs = torch.tensor([saved.tokenizers.add_source_special_tokens(source)])
        (logits,) = model(input_ids=inputs, decoder_input_ids=target_tokens[None, :-1]).logits
        found.append(-F.cross_entropy(logits, target_tokens[1:], reduction="sum").item())
    return found


def _shape(saved: SavedModel, vocabulary: int) -> dict[str, Any]:
    settings, target = saved.info.model, saved.tokenizers.target
    return {
        "vocab_size": vocabulary,
        "d_model": settings.width,
        "encoder_layers": settings.encoder_layers,
        "decoder_layers": settings.decoder_layers,
        "encoder_attention_heads": settings.heads,
        "decoder_attention_heads": settings.heads,
        "encoder_ffn_dim": settings.feed_forward,
        "decoder_ffn_dim": settings.feed_forward,
        "activation_function": settings.activation,
        "scale_embedding": True,
        "max_position_embeddings": MAX_POSITIONS,
        "tie_word_embeddings": settings.tie == "all",
        "dropout": settings.dropout,
        "attention_dropout": settings.rate(settings.attention_dropout),
        "activation_dropout": settings.rate(settings.activation_dropout),
        "pad_token_id": target.pad,
        "bos_token_id": target.bos,
        "eos_token_id": target.eos,
        "decoder_start_token_id": target.bos,
        "forced_eos_token_id": None,
        "add_source_bos": saved.info.source_bos,  # for a reader who does not use the exported tokenizer
    }


def _layers(weights: Mapping[str, Tensor]) -> Iterator[tuple[str, Tensor]]:
    """Everything but the embeddings, under transformers' names, with the stacked projections taken apart."""
    for name, weight in weights.items():
        match name.split("."):
            case ["encoder_norm" | "decoder_norm" as norm, kind]:
                yield f"model.{norm.removesuffix('_norm')}.layer_norm.{kind}", weight
            case [side, index, *part, kind]:
                names = LAYER_NAMES[".".join(part)]
                for theirs, share in zip(names, weight.chunk(len(names)), strict=True):
                    yield f"model.{side}.layers.{index}.{theirs}.{kind}", share
