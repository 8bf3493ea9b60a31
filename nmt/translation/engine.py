"""From lines of text to their translations: splitting, batching by length, searching and joining again."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from nmt.checkpoints.info import ModelInfo
from nmt.decoding.hypothesis import Hypothesis
from nmt.runtime.errors import UserError, is_out_of_memory
from nmt.text.glossary import Glossary
from nmt.text.languages import matching_codes
from nmt.text.protocols import TokenizersLike
from nmt.translation.assembly import assemble
from nmt.translation.parts import Line, parts_of, prepare_line
from nmt.translation.warnings import line_warnings

Check = Callable[[], None]  # called often, and may raise to stop the work
Found = list[list[Hypothesis]]  # for each source, its translations, best first


@dataclass(frozen=True)
class Options:
    """How to translate. Where an option is None, the model or the device decides."""

    beam: int | None = None
    length_penalty: float | None = None
    batch_tokens: int | None = None
    n_best: int = 1
    sampling: int | None = None  # sample each token from this many of the likeliest, without beam search
    seed: int = 1
    tag: str = ""
    glossary: Glossary | None = None
    scores: bool = False  # whether they are wanted; a back end for which they are more work otherwise gives NaN


@dataclass(frozen=True)
class Candidate:
    """One translation of a line."""

    text: str
    score: float  # the mean of its sentences' scores; 0 for a line that is copied
    warnings: list[str]  # what may be wrong with it, in words for the user


@dataclass(frozen=True)
class RankedTranslation:
    """All that the engine found for a line."""

    source: str  # normalized, and without its tag
    target_lang: str
    candidates: list[Candidate]  # best first, all different; none for an empty line

    @property
    def text(self) -> str:
        """The best candidate's text."""
        return self.candidates[0].text if self.candidates else ""

    @property
    def warnings(self) -> list[str]:
        """The best candidate's warnings."""
        return self.candidates[0].warnings if self.candidates else []

    @property
    def score(self) -> float | None:
        """The best candidate's score."""
        return self.candidates[0].score if self.candidates else None


class Engine(ABC):
    """A model that is ready to translate. All text takes this one path; backends/ has a subclass for each library."""

    lines_at_once = 10_000  # more lets batches be sorted better, but takes more memory, and a stop then loses more

    def __init__(self, info: ModelInfo, tokenizers: TokenizersLike) -> None:
        self.info = info
        self.tokenizers = tokenizers

    def translate(
        self, lines: Sequence[str], options: Options = Options(), check: Check = lambda: None
    ) -> list[RankedTranslation]:
        """A translation for each line, in order."""
        prepared = self.prepare(lines, options)
        return self.finish(prepared, self.search(parts_of(prepared), options, check), options.n_best)

    def prepare(self, lines: Sequence[str], options: Options) -> list[Line]:
        """The first step of `translate`: from text to what the model reads."""
        return [prepare_line(line, options.tag, options.glossary, self.info, self.tokenizers) for line in lines]

    def finish(self, lines: Sequence[Line], found: Found, n_best: int) -> list[RankedTranslation]:
        """The last step: from what the search found for each of the lines' parts to text."""
        if not all(found):
            raise UserError("the model's scores are not finite. Use an earlier checkpoint, or translate on a CPU.")
        in_turn = iter(found)
        return [self._translation(line, in_turn, n_best) for line in lines]

    def length_limit(self, source_tokens: int) -> int:
        """The most tokens that the translation of a source this long may have."""
        return min(self.info.decode.max_length, 2 * source_tokens + 10)

    @abstractmethod
    def search(self, sources: list[list[int]], options: Options, check: Check) -> Found:
        """The ranked translations of each source, which is given without its special tokens."""

    def beam_and_penalty(self, options: Options) -> tuple[int, float]:
        """The beam and the length penalty: the options', or else the model's own."""
        settings = self.info.decode
        penalty = settings.length_penalty if options.length_penalty is None else options.length_penalty
        return max(options.beam or settings.beam, options.n_best), penalty

    def beams_wanted(self, sources: list[list[int]], options: Options) -> int:
        """How many translations to return for each source. Another beam may have a placeholder that the best lost."""
        has_spans = not set(self.tokenizers.source.placeholders).isdisjoint(chain.from_iterable(sources))
        return self.beam_and_penalty(options)[0] if has_spans else options.n_best

    def searches_for(self, options: Options, alternatives: int) -> list[Options]:
        """The search that gives the usual translation, and a wider one if its beam cannot hold the alternatives."""
        wider = replace(options, n_best=1 + alternatives)
        return [wider] if wider.n_best <= self.beam_and_penalty(options)[0] else [options, wider]

    def tag_for(self, language: str) -> str | None:
        """The tag that asks for a target language, which may be ""; None if the model lacks that language."""
        tags = self.info.tags or {"": self.info.target_lang}
        codes = matching_codes(language, tags.values())
        fitting = [tag for tag, code in tags.items() if code in codes]
        return "" if "" in fitting else next(iter(fitting), None)

    def _translation(self, line: Line, found: Iterator[list[Hypothesis]], count: int) -> RankedTranslation:
        if not line.source:
            return RankedTranslation("", line.target_lang, [])
        drafts = assemble(line, found, self.tokenizers, count)
        limits = [self.length_limit(len(part)) for part in parts_of([line])]
        candidates: dict[str, Candidate] = {}
        for draft in drafts:
            score = draft.total_score / max(1, len(limits))
            candidates.setdefault(draft.text, Candidate(draft.text, score, line_warnings(line, draft, limits)))
        return RankedTranslation(line.source, line.target_lang, list(candidates.values()))


def like_lengths(lengths: list[int], budget: int) -> Iterator[list[int]]:
    """Batches of indices, the longest first, each of at most `budget` positions or a single item."""
    order, first = sorted(range(len(lengths)), key=lambda index: -lengths[index]), 0
    while first < len(order):
        size = max(1, budget // lengths[order[first]])
        yield order[first : first + size]
        first += size


def search_in_batches(
    search: Callable[[list[int]], Found], sources: list[list[int]], budget: int, map_batches: Callable = map
) -> Found:
    """Give `search` the indices of sources of like length. A batch that runs out of memory is halved."""

    def run(batch: list[int]) -> Found:
        try:
            return search(batch)
        except RuntimeError as error:
            if len(batch) == 1 or not is_out_of_memory(error):
                raise
        return run(batch[: len(batch) // 2]) + run(batch[len(batch) // 2 :])

    batches = list(like_lengths([len(source) + 1 for source in sources], budget))
    results = dict(zip(chain.from_iterable(batches), chain.from_iterable(map_batches(run, batches)), strict=True))
    return [results[index] for index in range(len(sources))]
