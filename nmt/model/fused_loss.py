"""A fast copy of `Transformer.logits` and loss.py: the two computed together, a chunk of tokens at a time.

Logits are the largest tensor in training: 8,192 tokens by 28,000 tokens is 0.9 GB in fp32. Their gradient is just
`softmax - target`, so each chunk is turned into gradients for the hidden states and the weight, and then freed.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nmt.config import TrainSettings
from nmt.data.batch import Batch
from nmt.model.cpu_kernels import linear, rows_to_fill_block
from nmt.model.loss import Loss, alignment_loss
from nmt.model.transformer import Transformer
from nmt.runtime.arithmetic import ceil_div, round_up

_CHUNK_LOGITS = {"cpu": 2**23, "cuda": 2**26}
_HEADROOM = 16  # a chunk's weight gradient is made this much smaller, to stay far below fp16's limit


class FusedLoss(nn.Module):
    """Computes the same as `compute_loss`. Padding is multiplied by zero, so no shape depends on the data."""

    def __init__(self, model: Transformer, settings: TrainSettings) -> None:
        super().__init__()
        self.model = model
        self.settings = settings
        weights = {"cross_entropy": 1, "rdrop": settings.rdrop, "alignment": settings.guided_alignment}
        self.names = ["loss", *(name for name in weights if weights[name]), "unsmoothed_loss", "accuracy"]

    def forward(self, batch: Batch) -> Loss:
        """R-Drop runs the batch twice. Each token's two hidden states are then put side by side."""
        labels, non_padding = batch.labels.flatten(), batch.target.segments.flatten() > 0
        passes = 2 if self.settings.rdrop else 1
        batch = batch.repeated(passes)
        scores: list[Tensor] | None = [] if self.settings.guided_alignment else None
        hidden = self.model.hidden_states(batch.source, batch.target, scores).view(passes, len(labels), -1)
        hidden = hidden.transpose(0, 1).flatten(0, 1)
        labels, non_padding = (tensor[:, None].expand(-1, passes).flatten() for tensor in (labels, non_padding))

        weight, bias = self.model.output_matrix, self.model.output_bias
        if bias is not None:  # one more column of the matrix, which meets a 1; tensor cores need a multiple of 8
            hidden = F.pad(hidden, (0, 8), value=1.0)
            weight = torch.cat([weight, F.pad(bias[:, None], (0, 7))], dim=1)
        smoothing = self.settings.label_smoothing
        total, sums = smoothed_loss(hidden, weight, labels, non_padding, smoothing, rdrop=self.settings.rdrop)
        if scores:
            guidance = alignment_loss(scores[0], batch.alignment, self.settings)
            total = total + guidance
            sums |= {"loss": total.detach(), "alignment": guidance.detach()}
        return Loss(total / passes, {name: sums[name] / passes for name in self.names})


def smoothed_loss(
    hidden: Tensor,
    weight: Tensor,
    labels: Tensor,
    non_padding: Tensor,
    smoothing: float,
    chunk: int | None = None,
    rdrop: float = 0.0,
) -> Loss:
    """The loss of predicting `labels` from the logits `hidden @ weight.T`, summed over the non-padding tokens.

    hidden: (tokens, width); weight: (vocabulary, width); labels and non_padding: (tokens,).
    With `rdrop`, each token comes twice in a row, under different dropout.
    The loss then adds `rdrop` times both KL divergences between the two.
    """
    device = "cpu" if hidden.is_cpu else "cuda"
    if chunk is None:
        chunks = ceil_div(len(hidden) * len(weight), _CHUNK_LOGITS[device])
        chunk = round_up(ceil_div(len(hidden), chunks), 8)
    if extra := rows_to_fill_block(hidden):  # once here, which is cheaper than in each product
        hidden = F.pad(hidden, (0, 0, 0, extra))
        labels = F.pad(labels, (0, extra))
        non_padding = F.pad(non_padding, (0, extra))
    chunk += rows_to_fill_block(hidden[:chunk])
    sums = _ChunkedLoss.apply(hidden, weight, labels, non_padding, smoothing, rdrop, chunk)
    loss, disagreement, nll, correct = sums.detach()
    terms = {"cross_entropy": loss - disagreement, "rdrop": disagreement}
    return Loss(sums[0], {"loss": loss, **terms, "unsmoothed_loss": nll, "accuracy": correct})


class _ChunkedLoss(torch.autograd.Function):
    """Gives the loss, R-Drop's part of it, the NLL and the correct tokens. Only the first has a gradient."""

    @staticmethod
    def forward(
        ctx: Any,
        hidden: Tensor,
        weight: Tensor,
        labels: Tensor,
        non_padding: Tensor,
        smoothing: float,
        rdrop: float,
        chunk: int,
    ) -> Tensor:
        vocabulary = len(weight)
        wide = torch.promote_types(hidden.dtype, torch.float32)
        # Tensor cores need every side of a product to be a multiple of 8.
        extra_rows = round_up(vocabulary, 8) - vocabulary
        aligned = F.pad(weight, (0, 0, 0, extra_rows)) if extra_rows else weight
        hidden = hidden * non_padding[:, None]
        scores, grad_hidden, divergences = [], [], []
        weight_learns = ctx.needs_input_grad[1]
        grad_weight = hidden.new_zeros(aligned.T.shape if weight_learns else 0, dtype=wide)
        for x, gold in zip(hidden.split(chunk), labels[:, None].split(chunk), strict=True):
            logits = linear(x, aligned)
            logits[:, vocabulary:].fill_(-torch.inf)
            probabilities = logits.softmax(dim=1)
            scores.append(torch.stack([logits.gather(1, gold)[:, 0], *_best(logits, probabilities)]))
            if rdrop:
                divergences.append(_add_disagreement(logits, probabilities, vocabulary, rdrop))
            del logits
            errors = probabilities.scatter_add_(1, gold, torch.full_like(gold, smoothing - 1, dtype=x.dtype))
            grad_hidden.append(linear(errors, aligned.T))
            if weight_learns:
                grad_weight.add_(linear((x / _HEADROOM).T, errors.T), alpha=_HEADROOM)

        # The best token's probability is at least 1 / vocabulary, so it gives the normalizer without underflow.
        gold_logit, best_logit, best_probability = torch.cat(scores, dim=1).to(wide)
        normalizer = best_logit - best_probability.log()
        # Smoothing's uniform part needs no pass over the logits: their mean is the logit of the mean weight.
        mean_weight = weight.mean(dim=0, dtype=wide)
        nll = normalizer - gold_logit
        loss = (1 - smoothing) * nll + smoothing * (normalizer - (hidden * mean_weight).sum(dim=1))
        disagreement = torch.zeros_like(loss)
        if rdrop:
            disagreement[::2] = rdrop * torch.cat(divergences)
        if weight_learns:
            grad_weight = grad_weight.T[:vocabulary].sub_(hidden.sum(dim=0, dtype=wide), alpha=smoothing / vocabulary)
        ctx.dtype = hidden.dtype
        ctx.save_for_backward((torch.cat(grad_hidden) - smoothing * mean_weight) * non_padding[:, None], grad_weight)
        correct = (gold_logit == best_logit).to(wide)
        return (torch.stack([loss + disagreement, disagreement, nll, correct]) * non_padding).sum(dim=1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grad_hidden, grad_weight = ((saved * grad[0]).to(ctx.dtype) for saved in ctx.saved_tensors)
        return grad_hidden, grad_weight if ctx.needs_input_grad[1] else None, None, None, None, None, None


def _best(logits: Tensor, probabilities: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's highest logit, and its probability."""
    if logits.is_cpu:  # two passes, since one that also finds the place is nine times slower there
        return logits.amax(dim=1), probabilities.amax(dim=1)
    best_logit, place = logits.max(dim=1)
    return best_logit, probabilities.gather(1, place[:, None])[:, 0]


def _add_disagreement(logits: Tensor, probabilities: Tensor, vocabulary: int, weight: float) -> Tensor:
    """R-Drop (Liang et al., 2021). Returns KL(p|q) + KL(q|p), and adds its weighted gradient to the probabilities.

    With d the difference of the two rows of logits, the normalizers cancel and the sum is E_p[d] - E_q[d]. Its gradient
    is p - q + p (d - E_p[d]) for p's logits, and q - p - q (d - E_q[d]) for q's.
    """
    p, q = probabilities[::2], probabilities[1::2]
    d = logits[::2].sub_(logits[1::2])
    d[:, vocabulary:].fill_(0)
    pd = torch.mul(p, d, out=logits[1::2])
    qd = d.mul_(q)
    under_p, under_q = pd.sum(dim=1, keepdim=True), qd.sum(dim=1, keepdim=True)
    pd.sub_(q)
    qd.add_(p)
    p.mul_(1 + weight * (1 - under_p)).add_(pd, alpha=weight)
    q.mul_(1 + weight * (1 + under_q)).sub_(qd, alpha=weight)
    return (under_p - under_q)[:, 0]
