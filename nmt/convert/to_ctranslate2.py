"""Export to CTranslate2's Transformer format."""

from pathlib import Path
from typing import Any

from torch import nn

from nmt.checkpoints.folder import SavedModel
from nmt.convert.self_check import Tokens
from nmt.translation.backends.ctranslate import exported_subwords

IMPORTS = "import ctranslate2\nfrom sentencepiece import SentencePieceProcessor"


def example(saved: SavedModel) -> str:
    """The model card's Python, which defines `generate`."""
    decode, target = saved.info.decode, saved.tokenizers.target
    options = f"beam_size={decode.beam}, length_penalty={decode.length_penalty}"
    language = [target.subwords()[token] for token in target.start[1:]]
    if language:
        options += f", target_prefix={[language]!r}"
    elif saved.tokenizers.are_imported:
        options += f", suppress_sequences={[[target.subwords()[target.pad]]]!r}"
    return f"""\
source, target = (SentencePieceProcessor(f"{{folder}}/{{side}}.model") for side in ("source", "target"))
translator = ctranslate2.Translator(folder)


def generate(text):
    (result,) = translator.translate_batch([source.encode(text, out_type=str)], {options})
    return target.decode(result.hypotheses[0]{"[1:]" if language else ""}).replace("▁", " ").strip()"""


def write(saved: SavedModel, folder: Path, int8: bool) -> None:
    """Write the model as CTranslate2 reads it, with its SentencePiece models."""
    from ctranslate2.specs import Activation, TransformerSpec

    model, settings = saved.build().requires_grad_(False), saved.info.model
    layers = settings.encoder_layers, settings.decoder_layers
    activation = Activation[settings.activation.upper()]
    spec = TransformerSpec.from_config(layers, settings.heads, pre_norm=settings.norm == "pre", activation=activation)
    spec.encoder.embeddings[0].weight = model.source_matrix.numpy()
    spec.decoder.embeddings.weight = model.embedding.numpy()
    spec.decoder.projection.weight = model.output_matrix.numpy()
    if model.output_bias is not None:
        spec.decoder.projection.bias = model.output_bias.numpy()
    for side, our_layers, norm in (
        (spec.encoder, model.encoder, model.encoder_norm),
        (spec.decoder, model.decoder, model.decoder_norm),
    ):
        side.position_encodings.encodings = model.positions.numpy()  # CTranslate2's own table is laid out differently
        if isinstance(norm, nn.LayerNorm):
            _copy_norm(side.layer_norm, norm)
        for layer, ours in zip(side.layer, our_layers, strict=True):
            _copy(layer.self_attention, layer.self_attention.linear, ours.self_attention, "query_key_value", "output")
            _copy(layer.ffn, [layer.ffn.linear_0, layer.ffn.linear_1], ours.feed_forward, "expand", "output")
            if side is spec.decoder:
                _copy(layer.attention, layer.attention.linear, ours.cross_attention, "query", "key_value", "output")

    source, target = saved.tokenizers.source, saved.tokenizers.target
    source_subwords, target_subwords = exported_subwords(source), exported_subwords(target)
    spec.register_source_vocabulary(source_subwords)
    spec.register_target_vocabulary(target_subwords)
    spec.config.bos_token = source_subwords[source.bos]
    spec.config.decoder_start_token = target_subwords[target.bos]
    spec.config.add_source_bos, spec.config.add_source_eos = saved.info.source_bos, True
    spec.config.layer_norm_epsilon = model.encoder[0].feed_forward.norm.eps
    spec.validate()
    spec.optimize(quantization="int8" if int8 else None)
    spec.save(str(folder))


def log_probabilities(saved: SavedModel, folder: Path, sources: Tokens, targets: Tokens) -> list[float]:
    """What CTranslate2 gives each target, with the export in `folder`."""
    import ctranslate2

    source_subwords, target_subwords = (
        exported_subwords(saved.tokenizers.source),
        exported_subwords(saved.tokenizers.target),
    )
    language = saved.tokenizers.target.start[1:]
    results = ctranslate2.Translator(str(folder)).score_batch(
        [[source_subwords[token] for token in source] for source in sources],
        [[target_subwords[token] for token in language + target] for target in targets],
    )
    return [sum(result.log_probs) for result in results]


def _copy(spec: Any, linears: list[Any], residual: Any, *names: str) -> None:
    _copy_norm(spec.layer_norm, residual.norm)
    for linear, name in zip(linears, names, strict=True):
        ours = getattr(residual.block, name)
        linear.weight, linear.bias = ours.weight.numpy(), ours.bias.numpy()


def _copy_norm(spec: Any, norm: nn.LayerNorm) -> None:
    spec.gamma, spec.beta = norm.weight.numpy(), norm.bias.numpy()
