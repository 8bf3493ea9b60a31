"""The tests that a single pair must pass, set up from a sample of its corpus."""

from statistics import median

from nmt.config import DataSettings
from nmt.corpus.corpus import Corpus, Pair
from nmt.text.languages import Script, script_of

_SHORT = 4  # letters: NA, OK, PDF and the like may stand unchanged in any language
_SLACK = 10  # characters added to both sides, since a ratio says little about short ones
_LEAST_SHARE = 0.15  # of letters in the language's own script: names and terms are often left in another


class Filters:
    """The tests that a corpus's pairs must pass, set up from a sample of it."""

    def __init__(self, corpus: Corpus, sample: list[Pair], data: DataSettings) -> None:
        self.data, self.warnings = data, list[str]()
        name, languages = corpus.name, corpus.languages
        # Some languages take three times as many characters as others, so a ratio is judged against the usual one.
        self._usual_ratio = median(_ratio(*pair) for pair in sample) if len(sample) >= 20 else 1.0
        self._scripts = [script_of(language) for language in languages]
        sides = [[pair[side] for pair in sample] for side in (0, 1)]
        unlike = [side for side in (0, 1) if _mostly_foreign(sides[side], self._scripts[side])]
        swapped = unlike and not any(_mostly_foreign(sides[side], self._scripts[1 - side]) for side in (0, 1))
        if swapped:
            self.warnings.append(
                f"the two sides of {name} look swapped: its {languages[0]} side looks like {languages[1]}. "
                "Check the files' names or the header."
            )
        for side in unlike:
            self._scripts[side] = None  # the filter would remove the whole corpus
            if not swapped:
                self.warnings.append(
                    f"most of the {languages[side]} side of {name} is not in that language's usual script. "
                    "Check the language's code; one such as hi-Latn names another script."
                )

    def reason_to_drop(self, source: str, target: str) -> str | None:
        """The first filter that removes this normalized pair."""
        data = self.data
        if data.drop_untranslated and source.casefold() == target.casefold() and _letters(source) > _SHORT:
            return "untranslated"
        if data.drop_wrong_script and (_foreign(source, self._scripts[0]) or _foreign(target, self._scripts[1])):
            return "wrong_script"
        if data.max_ratio and not 1 / data.max_ratio <= _ratio(source, target) / self._usual_ratio <= data.max_ratio:
            return "length_ratio"
        return None


def _ratio(source: str, target: str) -> float:
    return (len(target) + _SLACK) / (len(source) + _SLACK)


def _letters(text: str) -> int:
    return sum(map(str.isalpha, text))


def _foreign(text: str, script: Script | None) -> bool:
    if script is None or not script.foreign.search(text):
        return False
    return (script.share(text) or 0) < _LEAST_SHARE and _letters(text) > _SHORT


def _mostly_foreign(texts: list[str], script: Script | None) -> bool:
    return 2 * sum(_foreign(text, script) for text in texts) > len(texts)
