"""Top-k sampling. Sampled back-translations are more varied than searched ones, and so teach more."""

from collections.abc import Sequence

import torch
from torch import Tensor

from nmt.decoding.beam_search import Beams, BeamSearch
from nmt.model.transformer import Transformer
from nmt.text.tokenizer import Tokenizer


class Sampling(BeamSearch):
    """A beam of one, which at each step draws one token from the `top` likeliest."""

    def __init__(
        self, models: Sequence[Transformer], target: Tokenizer, top: int, length_penalty: float, seed: int
    ) -> None:
        super().__init__(models, target, 1, length_penalty)
        self.top, self.generator = min(top, target.size), torch.Generator(self.device).manual_seed(seed)

    def _advance(self, beams: Beams, log_probabilities: Tensor, step: int) -> Tensor:
        eos = self.target.eos
        ending = log_probabilities[..., eos].clone()
        log_probabilities.index_fill_(2, self.never_live, -torch.inf)
        log_probabilities[..., eos] = ending.masked_fill(~beams.has_text, -torch.inf)
        scores, tokens = log_probabilities.topk(self.top)
        # The largest score plus Gumbel noise is an exact draw.
        noise = torch.empty_like(scores, dtype=torch.float32).exponential_(generator=self.generator).log()
        drawn = (scores - noise).argmax(dim=2, keepdim=True)
        log_probabilities.fill_(-torch.inf).scatter_(2, tokens.gather(2, drawn), scores.gather(2, drawn))
        log_probabilities[..., eos] = torch.where(beams.limit[:, None] <= step, ending, log_probabilities[..., eos])
        return super()._advance(beams, log_probabilities, step)
