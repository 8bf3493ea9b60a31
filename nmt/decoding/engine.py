"""From lines of text to their translations: splitting, batching by length, searching and joining again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import chain

import torch

from nmt.checkpoints.folder import SavedModel
from nmt.decoding.beam import BeamSearch, Hypothesis
from nmt.decoding.checks import faults
from nmt.decoding.parts import Part, split_lines
from nmt.decoding.sampling import Sampling
from nmt.devices import map_on_cores
from nmt.errors import UserError
from nmt.text.normalise import normalise
from nmt.text.tags import split_tag

_BATCH_TOKENS = {"cpu": 1024, "cuda": 16384}


@dataclass(frozen=True)
class Options:
    """Where one is None, the model or the device decides."""

    beam: int | None = None
    length_penalty: float | None = None
    batch_tokens: int | None = None
    n_best: int = 1
    sampling: int | None = None  # draw each piece from this many, and do not search
    seed: int = 1
    tag: str = ""


@dataclass(frozen=True)
class Candidate:
    text: str
    score: float  # the mean of its sentences' scores


@dataclass(frozen=True)
class Translation:
    source: str  # normalised, and without its tag
    candidates: list[Candidate]  # best first, all different; none for an empty line
    cut: bool  # a sentence was too long for the model, and was translated in parts
    unfinished: bool  # a sentence ran to the length limit

    @property
    def text(self) -> str:
        return self.candidates[0].text if self.candidates else ""

    @property
    def score(self) -> float | None:
        return self.candidates[0].score if self.candidates else None

    def warnings(self) -> list[str]:
        return [
            *(["a long sentence was translated in parts"] if self.cut else []),
            *(["the translation stopped at the length limit"] if self.unfinished else []),
            *faults(self.source, self.text),
        ]


class Engine:
    """A model, or an ensemble, on a device and ready to translate. Validation and the commands all go through it."""

    def __init__(self, saved: SavedModel, device: torch.device, others: Sequence[SavedModel] = ()) -> None:
        self.info, self.tokenisers, self.device = saved.info, saved.tokenisers, device
        dtype = torch.float16 if device.type == "cuda" else torch.float32
        self.models = [member.build().to(device, dtype) for member in (saved, *others)]

    def translate(
        self, lines: Sequence[str], options: Options = Options(), check: Callable[[], None] = lambda: None
    ) -> list[Translation]:
        sources = [normalise(line) for line in lines]
        parts = list(split_lines(sources, options.tag, self.info, self.tokenisers.source))
        found: list[list[tuple[Part, list[Hypothesis]]]] = [[] for _ in sources]
        for part, ranked in zip(parts, self.search([part.tokens for part in parts], options, check), strict=True):
            if not ranked:
                raise UserError("the model's scores are not finite. Use an earlier checkpoint, or translate on a CPU.")
            found[part.line].append((part, ranked))
        return [
            Translation(
                split_tag(source, self.info.tags)[1],
                self._join([ranked for _, ranked in own], options.n_best),
                any(part.cut for part, _ in own),
                any(len(ranked[0].tokens) == self.length_limit(len(part.tokens)) for part, ranked in own),
            )
            for source, own in zip(sources, found, strict=True)
        ]

    def length_limit(self, source_tokens: int) -> int:
        return min(self.info.decode.max_length, 2 * source_tokens + 10)

    def search(self, sources: list[list[int]], options: Options, check: Callable[[], None]) -> list[list[Hypothesis]]:
        """A batch that runs out of memory is halved."""
        settings, target = self.info.decode, self.tokenisers.target
        beam = max(options.beam or settings.beam, options.n_best)
        penalty = settings.length_penalty if options.length_penalty is None else options.length_penalty
        search = BeamSearch(self.models, target, beam, penalty)

        def run(batch: list[int]) -> list[list[Hypothesis]]:
            framed, own = [self.tokenisers.frame_source(sources[index]) for index in batch], search
            if options.sampling:  # a seed for each batch, since threads take them in no fixed order
                own = Sampling(self.models, target, options.sampling, penalty, hash((options.seed, batch[0])))
            try:
                return own(framed, [self.length_limit(len(sources[index])) for index in batch], check)
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise
            return run(batch[: len(batch) // 2]) + run(batch[len(batch) // 2 :])

        budget = options.batch_tokens or _BATCH_TOKENS[self.device.type] * 4 // max(4, beam)
        batches = list(like_lengths([len(source) + 1 for source in sources], budget))
        found = map_on_cores(run, batches) if self.device.type == "cpu" else map(run, batches)
        results = dict(zip(chain.from_iterable(batches), chain.from_iterable(found), strict=True))
        return [results[index] for index in range(len(sources))]

    def _join(self, sentences: list[list[Hypothesis]], count: int) -> list[Candidate]:
        """The `count` best ways to take one translation of each sentence."""
        best = [("", 0.0)] if sentences else []
        for ranked in sentences:
            texts: dict[str, float] = {}
            for one in ranked:  # different pieces can spell the same text
                if len(texts) < count:
                    texts.setdefault(self.tokenisers.target.decode(one.tokens), one.score)
            longer = ((f"{start} {text}".strip(), total + texts[text]) for start, total in best for text in texts)
            best = nlargest(count, longer, key=lambda candidate: candidate[1])
        return [Candidate(text, total / len(sentences)) for text, total in best]


def like_lengths(lengths: list[int], budget: int) -> Iterator[list[int]]:
    """Batches of indices, the longest first, each of at most `budget` positions or a single item."""
    order, first = sorted(range(len(lengths)), key=lambda index: -lengths[index]), 0
    while first < len(order):
        size = max(1, budget // lengths[order[first]])
        yield order[first : first + size]
        first += size
