"""From lines of text to their translations: splitting, batching by length, searching and joining again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import torch

from nmt.checkpoints.folder import SavedModel
from nmt.decoding.beam import BeamSearch, Hypothesis
from nmt.decoding.checks import faults
from nmt.devices import map_on_cores
from nmt.errors import UserError
from nmt.text.languages import base_code
from nmt.text.normalise import normalise
from nmt.text.sentences import split_sentences

_BATCH_TOKENS = {"cpu": 2048, "cuda": 16384}


@dataclass(frozen=True)
class Translation:
    source: str  # normalised
    text: str
    score: float | None  # the mean of its sentences' scores; None for an empty line
    cut: bool  # a sentence was too long for the model, and was translated in parts
    unfinished: bool  # a sentence ran to the length limit

    def warnings(self) -> list[str]:
        return [
            *(["a long sentence was translated in parts"] if self.cut else []),
            *(["the translation stopped at the length limit"] if self.unfinished else []),
            *faults(self.source, self.text),
        ]


class Engine:
    """A model on a device, ready to translate. Validation and the commands all go through it."""

    def __init__(self, saved: SavedModel, device: torch.device) -> None:
        self.info, self.tokenisers, self.device = saved.info, saved.tokenisers, device
        self.model = saved.build().to(device, torch.float16 if device.type == "cuda" else torch.float32)

    def translate(
        self,
        lines: Sequence[str],
        beam: int | None = None,
        batch_tokens: int | None = None,
        check: Callable[[], None] = lambda: None,
    ) -> list[Translation]:
        sources = [normalise(line) for line in lines]
        sentences = [(number, sentence) for number, line in enumerate(sources) for sentence in self._sentences(line)]
        parts, owners, cut = [], [], set()
        for (owner, _), tokens in zip(sentences, self.tokenisers.source.encode([s for _, s in sentences]), strict=True):
            for part in self._parts(tokens):
                parts.append(part)
                owners.append(owner)
            if len(tokens) > self.info.max_source_length:
                cut.add(owner)
        found: list[list[Hypothesis]] = [[] for _ in sources]
        unfinished = set()
        for owner, part, ranked in zip(owners, parts, self.search(parts, beam, batch_tokens, check), strict=True):
            if not ranked:
                raise UserError("the model's scores are not finite. Use an earlier checkpoint, or translate on a CPU.")
            found[owner].append(ranked[0])
            if len(ranked[0].tokens) == self.length_limit(len(part)):
                unfinished.add(owner)
        return [
            Translation(
                source,
                " ".join(filter(None, (self.tokenisers.target.decode(best.tokens) for best in own))),
                sum(best.score for best in own) / len(own) if own else None,
                number in cut,
                number in unfinished,
            )
            for number, (source, own) in enumerate(zip(sources, found, strict=True))
        ]

    def length_limit(self, source_tokens: int) -> int:
        return min(self.info.decode.max_length, 2 * source_tokens + 10)

    def search(
        self, sources: list[list[int]], beam: int | None, batch_tokens: int | None, check: Callable[[], None]
    ) -> list[list[Hypothesis]]:
        """Batches of like length, the longest first. One that runs out of memory is halved."""
        settings = self.info.decode
        search = BeamSearch(self.model, self.tokenisers.target, beam or settings.beam, settings.length_penalty)
        budget = batch_tokens or _BATCH_TOKENS[self.device.type] * 4 // max(4, search.beam)
        order, first, batches = sorted(range(len(sources)), key=lambda index: -len(sources[index])), 0, []
        while first < len(order):
            size = max(1, budget // (len(sources[order[first]]) + 1))
            batches.append([sources[index] for index in order[first : first + size]])
            first += size

        def run(batch: list[list[int]]) -> list[list[Hypothesis]]:
            limits = [self.length_limit(len(source)) for source in batch]
            try:
                return search([self.tokenisers.frame_source(source) for source in batch], limits, check)
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise
            return run(batch[: len(batch) // 2]) + run(batch[len(batch) // 2 :])

        found = map_on_cores(run, batches) if self.device.type == "cpu" else map(run, batches)
        results = dict(zip(order, chain.from_iterable(found), strict=True))
        return [results[index] for index in range(len(sources))]

    def _sentences(self, line: str) -> list[str]:
        return split_sentences(line, base_code(self.info.source_lang)) if self.info.decode.split_sentences else [line]

    def _parts(self, tokens: list[int]) -> Iterator[list[int]]:
        """Even parts, none longer than the model was trained on, cut between words where there are any."""
        start, longest = 0, self.info.max_source_length
        while (left := len(tokens) - start) > longest:
            size = -(-left // -(-left // longest))
            ends = (end for end in range(start + size, start, -1) if self.tokenisers.source.starts_word(tokens[end]))
            end = next(ends, start + size)
            yield tokens[start:end]
            start = end
        if tokens:
            yield tokens[start:]
