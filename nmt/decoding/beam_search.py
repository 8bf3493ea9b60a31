"""Batched beam search.

At each step, every beam is extended by every token.
Among a sentence's `beam` best extensions, those with the end token become finished translations.
The `beam` best extensions without the end token continue.
A sentence is done when it has `beam` finished translations and the best of them outscores every live beam,
or when it reaches its length limit.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from nmt.data.batch import Sequences
from nmt.decoding.hypothesis import Hypothesis
from nmt.decoding.kv_cache import KVCache
from nmt.model.cpu_kernels import USES_ONEDNN, FasterFunctions
from nmt.model.transformer import Transformer
from nmt.runtime.arithmetic import ceil_div, round_up
from nmt.text.tokenizer import Tokenizer

_BLOCK = 64
_ROUND = 8
_GPU_STEPS_BETWEEN_WAITS = 4


@dataclass
class Beams:
    """The sentences still in the batch. Tensors are (sentences,), (sentences, beam) or (sentences, beam, steps)."""

    sentence: Tensor
    limit: Tensor
    done: Tensor
    scores: Tensor
    tokens: Tensor  # the start token, those chosen so far, and then end tokens
    has_text: Tensor
    finished_scores: Tensor
    finished_tokens: Tensor

    def select(self, rows: Tensor) -> "Beams":
        """The beams of these sentences alone."""
        return Beams(*(getattr(self, field.name)[rows] for field in fields(self)))


class BeamSearch:
    """Beam search with one model, or with an ensemble, which averages its models' probabilities."""

    def __init__(self, models: Sequence[Transformer], target: Tokenizer, beam: int, length_penalty: float) -> None:
        self.models = models
        self.target = target
        self.beam = beam
        self.length_penalty = length_penalty
        self.device = models[0].output_matrix.device
        self.padded_vocabulary = max(ceil_div(target.size, _BLOCK), beam) * _BLOCK  # its size, in whole blocks
        self.never_live = torch.tensor([*target.never_generated, target.eos], device=self.device)
        self.prints = torch.ones(self.padded_vocabulary, dtype=torch.bool, device=self.device)
        self.prints[target.blanks] = False

    @torch.inference_mode()
    def __call__(
        self, sources: list[list[int]], limits: list[int], check: Callable[[], None] = lambda: None
    ) -> list[list[Hypothesis]]:
        """Each source's translations of at most `limit` tokens, best first.

        The sources have their special tokens. `check` may raise an exception to stop the search.
        """
        source = Sequences.padded(sources, self.device)
        caches = [KVCache(model, source, self.beam, max(limits) + len(self.target.start)) for model in self.models]
        for token in self.target.start[:-1]:  # NLLB starts with two tokens, of which the second names the language
            for cache in caches:
                cache.step(torch.full((len(sources), self.beam), token, device=self.device))
        beams = self._start(limits)
        leavers: list[Beams] = []  # the sentences that are done
        for step in range(max(limits) + 1):
            check()
            parents = self._advance(beams, self._log_probabilities(caches, beams.tokens[:, :, step]), step)
            for cache in caches:
                cache.follow(parents)
            if self.device.type == "cpu" or step % _GPU_STEPS_BETWEEN_WAITS == 0 or step == max(limits):
                beams = self._drop_done(beams, caches, leavers)
                if not len(beams.sentence):
                    break
        results = {}
        for left in leavers:
            columns = left.sentence.tolist(), left.finished_tokens[:, :, 1:].tolist(), left.finished_scores.tolist()
            for sentence, rows, scores in zip(*columns, strict=True):
                found = ((row, score) for row, score in zip(rows, scores, strict=True) if score > -torch.inf)
                results[sentence] = [Hypothesis(row[: row.index(self.target.eos)], score) for row, score in found]
        return [results[sentence] for sentence in range(len(sources))]

    def _start(self, limits: list[int]) -> Beams:
        with self.device:
            shape = len(limits), self.beam
            tokens = torch.full((*shape, max(limits) + 2), self.target.eos)
            tokens[:, :, 0] = self.target.start[-1]
            scores = torch.full(shape, -torch.inf)
            scores[:, 0] = 0  # all beams start alike, so only one may count
            return Beams(
                sentence=torch.arange(len(limits)),
                limit=torch.tensor(limits),
                done=torch.zeros(len(limits), dtype=torch.bool),
                scores=scores,
                tokens=tokens,
                has_text=torch.zeros(shape, dtype=torch.bool),
                finished_scores=torch.full(shape, -torch.inf),
                finished_tokens=tokens.clone(),
            )

    def _log_probabilities(self, caches: list[KVCache], tokens: Tensor) -> Tensor:
        by_model = []
        for model, cache in zip(self.models, caches, strict=True):
            hidden = cache.step(tokens)
            with FasterFunctions():
                logits = model.logits(hidden)
            if extra := self.padded_vocabulary - self.target.size:
                logits = F.pad(logits, (0, extra), value=-torch.inf)
            if logits.dtype == torch.bfloat16:  # too coarse to rank beams by
                logits = logits.float()
            by_model.append(torch.log_softmax(logits, dim=2, out=logits))
        return mean_probability(by_model)

    def _advance(self, beams: Beams, log_probabilities: Tensor, step: int) -> Tensor:
        """Extend the beams by one token, and return each new beam's parent."""
        at_limit = (beams.limit <= step)[:, None]
        normalizer = (step + 1) ** self.length_penalty
        ending = beams.scores + log_probabilities[..., self.target.eos]
        ending.masked_fill_(~(beams.has_text | at_limit) | beams.done[:, None], -torch.inf)
        log_probabilities.index_fill_(2, self.never_live, -torch.inf)
        scores, parents, next_tokens = self._best(beams.scores, log_probabilities)

        # An ending counts only if it is among the `beam` best extensions, or the limit forces it.
        bar = torch.cat([scores, ending], dim=1).topk(self.beam).values[:, -1:]
        ending.masked_fill_((ending < bar) & ~at_limit, -torch.inf)
        beams.finished_scores, kept = torch.cat([beams.finished_scores, ending / normalizer], dim=1).topk(self.beam)
        beams.finished_tokens = _pick(torch.cat([beams.finished_tokens, beams.tokens], dim=1), kept)

        beams.scores, beams.tokens = scores, _pick(beams.tokens, parents)
        beams.tokens[:, :, step + 1] = next_tokens
        beams.has_text = beams.has_text.gather(1, parents) | self.prints[next_tokens]
        full = beams.finished_scores[:, -1] > -torch.inf
        ahead = beams.finished_scores[:, 0] >= scores[:, 0] / normalizer
        beams.done = beams.done | at_limit[:, 0] | (full & ahead)
        return parents

    def _best(self, scores: Tensor, log_probabilities: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The scores, parents and tokens of the best extensions.

        The k best lie in the k blocks with the highest maxima. A maximum is many times cheaper than a top-k, so this
        ranks the blocks first, and only those few are widened to fp32.
        """
        blocks = log_probabilities.unflatten(2, (-1, _BLOCK))
        chosen = (blocks.amax(dim=3) + scores[:, :, None]).flatten(1).topk(self.beam).indices
        candidates = _pick(blocks.flatten(1, 2), chosen) + scores.gather(1, chosen // blocks.shape[2])[:, :, None]
        best, places = candidates.flatten(1).topk(self.beam)
        places = chosen.gather(1, places // _BLOCK) * _BLOCK + places % _BLOCK
        return best, places // self.padded_vocabulary, places % self.padded_vocabulary

    def _drop_done(self, beams: Beams, caches: list[KVCache], leavers: list[Beams]) -> Beams:
        """The last live rows fill the holes, so the cache copies one row for each finished sentence at most."""
        done = beams.done.cpu()
        live = int((~done).sum())
        # Where each new shape costs the matrix library some set-up, a few finished sentences stay to round the number.
        rounds = live > _ROUND and (self.device.type != "cpu" or USES_ONEDNN)
        staying = round_up(live, _ROUND) - live if rounds else 0
        done = done & (done.cumsum(0) > staying)
        count = int((~done).sum())
        if count == len(done):
            return beams
        holes = done[:count].nonzero()[:, 0]
        movers = (~done[count:]).nonzero()[:, 0] + count
        leavers.append(beams.select(done.nonzero()[:, 0].to(self.device)))
        for cache in caches:
            cache.shrink(holes.to(self.device), movers.to(self.device), count)
        return beams.select(torch.arange(count).index_copy_(0, holes, movers).to(self.device))


def mean_probability(log_probabilities: list[Tensor]) -> Tensor:
    """The logarithm of the mean of several probabilities, from their logarithms."""
    first, *rest = log_probabilities
    return reduce(torch.logaddexp, rest, first) - math.log(len(log_probabilities)) if rest else first


def _pick(rows: Tensor, chosen: Tensor) -> Tensor:
    """From (sentences, n, width), the rows `chosen` (sentences, k)."""
    return rows.gather(1, chosen[:, :, None].expand(-1, -1, rows.shape[2]))
