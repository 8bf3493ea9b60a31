"""The loss that training minimizes. To add a term, edit `loss_terms`."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from nmt.config import TrainSettings
from nmt.data.batch import Batch, Sequences
from nmt.model.transformer import Prediction

Sums = dict[str, Tensor]  # each over the non-padding target tokens; the log has their means, as train/NAME


class Loss(NamedTuple):
    """A batch's loss."""

    total: Tensor  # to backpropagate
    sums: Sums  # to log; these have no gradient


def loss_terms(logits: Tensor, labels: Tensor, settings: TrainSettings) -> Sums:
    """The terms of the loss, each summed over the tokens. `logits` is (tokens, vocabulary), and `labels` (tokens,)."""
    terms = {}
    terms["cross_entropy"] = F.cross_entropy(logits, labels, label_smoothing=settings.label_smoothing, reduction="sum")
    if settings.rdrop:  # R-Drop (Liang et al., 2021): the batch's two passes should agree
        p, q = logits.log_softmax(dim=1).tensor_split(2)
        both_ways = F.kl_div(p, q, log_target=True, reduction="sum") + F.kl_div(q, p, log_target=True, reduction="sum")
        terms["rdrop"] = settings.rdrop * both_ways
    return terms


def alignment_loss(attention_scores: Tensor, alignment: Tensor | None, settings: TrainSettings) -> Tensor:
    """Guided alignment (Garg et al., 2019): the cross-entropy of one head's attention, against the lexical table's."""
    assert alignment is not None
    return -settings.guided_alignment * (alignment * _widened(attention_scores).log_softmax(dim=2)).sum()


def compute_loss(model: Callable[[Sequences, Sequences], Prediction], batch: Batch, settings: TrainSettings) -> Loss:
    """Run the model on a batch. R-Drop runs it twice, under different dropout, and takes the mean."""
    passes = 2 if settings.rdrop else 1
    batch = batch.repeated(passes)
    prediction = model(batch.source, batch.target)
    logits, labels = logits_and_labels(prediction, batch)
    terms = loss_terms(logits, labels, settings)
    if settings.guided_alignment:
        terms["alignment"] = alignment_loss(prediction.attention_scores, batch.alignment, settings)
    total = torch.stack([*terms.values()]).sum()
    sums = {"loss": total, **terms, **measure(logits, labels)}
    return Loss(total / passes, {name: value.detach() / passes for name, value in sums.items()})


def logits_and_labels(prediction: Prediction, batch: Batch) -> tuple[Tensor, Tensor]:
    """The logits and labels of a batch's non-padding target tokens."""
    return _widened(prediction.logits), batch.labels[batch.target.segments > 0]


def _widened(tensor: Tensor) -> Tensor:
    """The tensor in fp32, or in its own type if that is wider."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


@torch.no_grad()
def measure(logits: Tensor, labels: Tensor) -> Sums:
    """The negative log-likelihood (NLL), and how many labels were the model's first choice."""
    nll = F.cross_entropy(logits, labels, reduction="sum")
    correct = (logits.argmax(dim=1) == labels).sum()
    return {"unsmoothed_loss": nll, "accuracy": correct.to(nll.dtype)}
