"""From lines of text to their translations: splitting, batching by length, searching and joining again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import torch

from nmt.checkpoints.folder import SavedModel
from nmt.decoding.beam_search import BeamSearch, Hypothesis
from nmt.decoding.sampling import Sampling
from nmt.model.cpu_kernels import use_cpu_kernels
from nmt.runtime.devices import map_on_cores
from nmt.runtime.errors import UserError
from nmt.text.glossary import Glossary
from nmt.text.sentences import sentence_separator
from nmt.translation.assembly import assemble
from nmt.translation.parts import Line, prepare_line
from nmt.translation.warnings import line_warnings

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
    glossary: Glossary | None = None


@dataclass(frozen=True)
class Candidate:
    """One translation of a line."""

    text: str
    score: float  # the mean of its sentences' scores; 0 for a line that is copied


@dataclass(frozen=True)
class Translation:
    """All that the engine found for a line."""

    source: str  # normalized, and without its tag
    candidates: list[Candidate]  # best first, all different; none for an empty line
    warnings: list[str]  # what may be wrong with the best, in words for the user

    @property
    def text(self) -> str:
        """The best candidate's text."""
        return self.candidates[0].text if self.candidates else ""

    @property
    def score(self) -> float | None:
        """The best candidate's score."""
        return self.candidates[0].score if self.candidates else None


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
        prepared = [prepare_line(line, options.tag, options.glossary, self.info, self.tokenizers) for line in lines]
        parts = [part for line in prepared for sentence in line.sentences for part in sentence.parts]
        found = self.search(parts, options, check)
        if not all(found):
            raise UserError("the model's scores are not finite. Use an earlier checkpoint, or translate on a CPU.")
        in_turn = iter(found)
        return [self._translation(line, in_turn, options.n_best) for line in prepared]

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

    def _translation(self, line: Line, found: Iterator[list[Hypothesis]], count: int) -> Translation:
        if not line.source:
            return Translation("", [], [])
        drafts = assemble(line, found, self.tokenizers, sentence_separator(line.target_lang), count)
        limits = [self.length_limit(len(part)) for sentence in line.sentences for part in sentence.parts]
        scores: dict[str, float] = {}
        for draft in drafts:
            scores.setdefault(draft.text, draft.total_score / max(1, len(limits)))
        warnings = line_warnings(line, drafts[0], limits, (self.info.source_lang, line.target_lang))
        return Translation(line.source, [Candidate(text, score) for text, score in scores.items()], warnings)


def like_lengths(lengths: list[int], budget: int) -> Iterator[list[int]]:
    """Batches of indices, the longest first, each of at most `budget` positions or a single item."""
    order, first = sorted(range(len(lengths)), key=lambda index: -lengths[index]), 0
    while first < len(order):
        size = max(1, budget // lengths[order[first]])
        yield order[first : first + size]
        first += size
