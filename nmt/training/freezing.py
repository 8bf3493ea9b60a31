"""`train.freeze`: parts of the model that do not learn."""

from torch import nn

from nmt.runtime.errors import UserError


def freeze(model: nn.Module, parts: str | None) -> None:
    """Stop these parts from learning. Each is `embeddings`, or how the names of some parameters begin."""
    for part in parts.split(",") if parts else []:
        parameters = [parameter for name, parameter in model.named_parameters() if _belongs(name, part)]
        if not parameters:
            raise UserError(
                f"train.freeze names {part}, which the model lacks. Name embeddings, encoder, decoder, a layer such "
                "as encoder.0, or a block such as decoder.0.cross_attention."
            )
        for parameter in parameters:
            parameter.requires_grad_(False)
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise UserError(f"with train.freeze={parts}, nothing is left to learn. Name fewer parts.")


def _belongs(name: str, part: str) -> bool:
    if part == "embeddings":  # the tables and the output bias, which belong to no layer
        return "." not in name
    return name == part or name.startswith((f"{part}.", f"{part}_norm."))
