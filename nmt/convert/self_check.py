"""An export must score sentences as the original does. A changed model may have parts that a format cannot hold."""

import random
from collections.abc import Callable
from pathlib import Path

from nmt.checkpoints.folder import SavedModel
from nmt.decoding.scoring import log_probabilities
from nmt.runtime.errors import UserError
from nmt.text.tokenizer import Tokenizer

Tokens = list[list[int]]  # sentences, without their start and end tokens
Scorer = Callable[[SavedModel, Path, Tokens, Tokens], list[float]]  # the export's log-probability of each target

# The largest difference that rounding explains, in log-probability for each token.
FP32_TOLERANCE, INT8_TOLERANCE = 0.002, 0.5
_LENGTHS = (1, 3, 5, 8, 12, 16, 24, 32)


def require_same_scores(saved: SavedModel, folder: Path, scorer: Scorer, tolerance: float) -> None:
    """Refuse the export in `folder` if it differs. The sentences are random pieces, which suit any language."""
    tokenizers, rng = saved.tokenizers, random.Random(0)
    sources = _random_sentences(tokenizers.source, rng)
    targets = _random_sentences(tokenizers.target, rng)
    framed = [*map(tokenizers.frame_source, sources)], [*map(tokenizers.frame_target, targets)]
    expected = log_probabilities([saved.build()], *framed)
    found = scorer(saved, folder, sources, targets)
    for target, ours, theirs in zip(targets, expected, found, strict=True):
        if not abs(ours - theirs) <= tolerance * (len(target) + 1):
            raise unexportable(
                f"it gives a sentence a log-probability of {theirs:.2f}, where the model gives {ours:.2f}"
            )


def unexportable(reason: str) -> UserError:
    """The error for a model that the format would get wrong."""
    return UserError(
        f"the export would not be the same model, and was not written: {reason}. If the model's code was changed, "
        "nmt/convert must learn of that too. Until then, use the model folder itself."
    )


def _random_sentences(tokenizer: Tokenizer, rng: random.Random) -> Tokens:
    ordinary = sorted(set(range(tokenizer.size)) - {tokenizer.eos, *tokenizer.never_generated})
    return [rng.choices(ordinary, k=length) for length in _LENGTHS]
