"""From lines of text to their translations: splitting, batching by length, searching and joining again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import chain

import torch

from nmt.checkpoints.folder import SavedModel
from nmt.decoding.beam_search import BeamSearch, Hypothesis
from nmt.decoding.sampling import Sampling
from nmt.model.cpu_kernels import use_cpu_kernels
from nmt.runtime.devices import map_on_cores
from nmt.runtime.errors import UserError
from nmt.text.normalize import normalize
from nmt.text.tags import split_tag
from nmt.translation.parts import Part, split_lines
from nmt.translation.warnings import faults

_BATCH_TOKENS = {"cpu": 1024, "cuda": 16384}


@dataclass(frozen=True)
class Options:
    """How to translate. Where an option is None, the model or the device decides."""

    beam: int | None = None
    length_penalty: float | None = None
    batch_tokens: int | None = None
    n_best: int = 1
    sampling: int | None = None  # draw each piece from this many, and do not search
    seed: int = 1
    tag: str = ""


@dataclass(frozen=True)
class Candidate:
    """One translation of a line."""

    text: str
    score: float  # the mean of its sentences' scores


@dataclass(frozen=True)
class Translation:
    """All that the engine found for a line."""

    source: str  # normalized, and without its tag
    candidates: list[Candidate]  # best first, all different; none for an empty line
    cut: bool  # a sentence was too long for the model, and was translated in parts
    unfinished: bool  # a sentence ran to the length limit

    @property
    def text(self) -> str:
        """The best candidate's text."""
        return self.candidates[0].text if self.candidates else ""

    @property
    def score(self) -> float | None:
        """The best candidate's score."""
        return self.candidates[0].score if self.candidates else None

    def warnings(self) -> list[str]:
        """What may be wrong with the translation, in words for the user."""
        return [
            *(["a long sentence was translated in parts"] if self.cut else []),
            *(["the translation stopped at the length limit"] if self.unfinished else []),
            *faults(self.source, self.text),
        ]


class Engine:
    """A model, or an ensemble, on a device and ready to translate. Validation and the commands all go through it."""

    def __init__(self, saved: SavedModel, device: torch.device, others: Sequence[SavedModel] = ()) -> None:
        self.info = saved.info
        self.tokenizers = saved.tokenizers
        self.device = device
        dtype = torch.float16 if device.type == "cuda" else torch.float32
        self.models = [member.build().to(device, dtype) for member in (saved, *others)]
        if device.type == "cpu":
            for model in self.models:
                use_cpu_kernels(model)

    def translate(
        self, lines: Sequence[str], options: Options = Options(), check: Callable[[], None] = lambda: None
    ) -> list[Translation]:
        """A translation for each line, in order. `check` is called often, and may raise to stop the work."""
        sources = [normalize(line) for line in lines]
        parts = list(split_lines(sources, options.tag, self.info, self.tokenizers.source))
        found: list[list[tuple[Part, list[Hypothesis]]]] = [[] for _ in sources]
        for part, ranked in zip(parts, self.search([part.tokens for part in parts], options, check), strict=True):
            if not ranked:
                raise UserError("the model's scores are not finite. Use an earlier checkpoint, or translate on a CPU.")
            found[part.line].append((part, ranked))
        return [
            Translation(
                split_tag(source, self.info.tags)[1],
                self._join([ranked for _, ranked in sentences], options.n_best),
                any(part.cut for part, _ in sentences),
                any(len(ranked[0].tokens) == self.length_limit(len(part.tokens)) for part, ranked in sentences),
            )
            for source, sentences in zip(sources, found, strict=True)
        ]

    def length_limit(self, source_tokens: int) -> int:
        """The most tokens that the translation of a source this long may have."""
        return min(self.info.decode.max_length, 2 * source_tokens + 10)

    def search(self, sources: list[list[int]], options: Options, check: Callable[[], None]) -> list[list[Hypothesis]]:
        """The ranked translations of each source, searched in batches. One that runs out of memory is halved."""
        settings, target = self.info.decode, self.tokenizers.target
        beam = max(options.beam or settings.beam, options.n_best)
        penalty = settings.length_penalty if options.length_penalty is None else options.length_penalty
        search = BeamSearch(self.models, target, beam, penalty)

        def run(batch: list[int]) -> list[list[Hypothesis]]:
            framed = [self.tokenizers.frame_source(sources[index]) for index in batch]
            method = search
            if options.sampling:  # a seed for each batch, since threads take them in no fixed order
                method = Sampling(self.models, target, options.sampling, penalty, hash((options.seed, batch[0])))
            try:
                return method(framed, [self.length_limit(len(sources[index])) for index in batch], check)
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
                    texts.setdefault(self.tokenizers.target.decode(one.tokens), one.score)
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
