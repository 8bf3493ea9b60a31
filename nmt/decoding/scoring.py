"""Forced decoding: the probability that a model gives to a translation that is already known."""

from collections.abc import Sequence

import torch

from nmt.data.batch import Sequences
from nmt.decoding.beam_search import mean_probability
from nmt.model.transformer import Transformer


@torch.inference_mode()
def log_probabilities(models: Sequence[Transformer], sources: list[list[int]], targets: list[list[int]]) -> list[float]:
    """The log-probability of each target, given its source. Both already have their special tokens."""
    device = models[0].output_matrix.device
    source = Sequences.padded(sources, device)
    inputs = Sequences.padded([target[:-1] for target in targets], device)
    labels = Sequences.padded([target[1:] for target in targets], device)
    by_model = []
    for model in models:
        every_token = model.logits(model.hidden_states(source, inputs)).float().log_softmax(dim=2)
        by_model.append(every_token.gather(2, labels.tokens[..., None])[..., 0])
    return (mean_probability(by_model) * labels.segments).sum(dim=1).tolist()
