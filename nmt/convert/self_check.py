"""An export or an import must score sentences as the original does. A model may have parts that a format lacks."""

import random
from collections.abc import Callable, Sequence

from nmt.checkpoints.folder import SavedModel
from nmt.decoding.scoring import log_probabilities
from nmt.runtime.errors import UserError
from nmt.text.tokenizer import Tokenizer

Tokens = list[list[int]]  # sentences, without their start and end tokens
Scorer = Callable[[Tokens, Tokens], list[float]]  # the other library's log-probability of each target

# The largest difference that rounding explains, in log-probability for each token.
FP32_TOLERANCE, INT8_TOLERANCE = 0.002, 0.5
LEAST_CUT_ALIKE = 0.9  # two implementations of one tokenizer differ on a few odd words
_WORDS = 200
_LENGTHS = (1, 3, 5, 8, 12, 16, 24, 32)


def score_difference(saved: SavedModel, scorer: Scorer, tolerance: float) -> str | None:
    """How the other library's scores differ, if they do. The sentences are random subwords, which suit any language."""
    tokenizers, rng = saved.tokenizers, random.Random(0)
    sources = _random_sentences(tokenizers.source, rng)
    targets = _random_sentences(tokenizers.target, rng)
    with_special = (
        [*map(tokenizers.add_source_special_tokens, sources)],
        [*map(tokenizers.add_target_special_tokens, targets)],
    )
    expected = log_probabilities([saved.build()], *with_special)
    for target, ours, theirs in zip(targets, expected, scorer(sources, targets), strict=True):
        if not abs(ours - theirs) <= tolerance * (len(target) + 1):
            return f"the library gives a sentence a log-probability of {theirs:.2f}, where our model gives {ours:.2f}"
    return None


def share_cut_alike(tokenizer: Tokenizer, their_cut: Callable[[str], list[int]], their_ids: Sequence[int]) -> float:
    """Of some made-up words, the share that another tokenizer gives the same tokens. `their_ids` maps ours to its."""
    rng = random.Random(0)
    parts = [subword.lstrip("▁") for subword in tokenizer.subwords() if subword.lstrip("▁").isalpha()] or ["a"]
    words = ["".join(rng.choices(parts, k=2)) for _ in range(_WORDS)]
    cut = ([their_ids[token] for token in tokenizer.encode_one(word)] for word in words)
    return sum(ours == their_cut(word) for word, ours in zip(words, cut, strict=True)) / _WORDS


def unexportable(reason: str) -> UserError:
    """The error for a model that the format would get wrong."""
    return UserError(
        f"the export would not be the same model, and was not written: {reason}. If the model's code was changed, "
        "make the same change in nmt/convert. Until then, use the model folder itself."
    )


def _random_sentences(tokenizer: Tokenizer, rng: random.Random) -> Tokens:
    ordinary = sorted(set(range(tokenizer.size)) - {tokenizer.eos, *tokenizer.never_generated})
    return [rng.choices(ordinary, k=length) for length in _LENGTHS]
