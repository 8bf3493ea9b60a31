"""How a model does on text as people write it: with numbers, inserted spans, capitals, typos and a glossary.

Scores are chrF++, with the 95% interval of the difference from clean text.
"""

import argparse
import random
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import regex

from nmt.corpus.readers.parallel import read_parallel
from nmt.evaluation.scores import Matches, count_matches, sample
from nmt.evaluation.significance import compare
from nmt.text.glossary import Glossary
from nmt.text.normalize import normalize
from nmt.text.numbers import NUMBER
from nmt.translation.engine import Engine, Options, RankedTranslation
from nmt.translation.translator import Translator
from nmt.translation.warnings import compare_numbers

_SPANS = ("https://example.org/a?b=1", "someone@example.org", "%s", "{name}", "%(count)d", "🎉", "👍🏽")
_STOP = regex.compile(r"\s*\p{Sentence_Terminal}+$")
_WORD = regex.compile(r"[\p{L}\p{M}]{3,}")


def misspelt(line: str, rng: random.Random) -> str:
    """One word of five letters or more has a letter replaced, lost, doubled or moved."""
    if not (words := list(regex.finditer(r"\p{L}{5,}", line))):
        return line
    word = rng.choice(words)
    place = rng.randrange(word.start() + 1, word.end() - 1)
    first, second = line[place], line[place + 1]
    typed = rng.choice([rng.choice(line.replace(" ", "")) + second, second, first + first + second, second + first])
    return line[:place] + typed + line[place + 2 :]


def with_span(line: str, span: str, rng: random.Random) -> str:
    """The span goes between two words, and so never where it could simply be copied."""
    words = line.split()
    words.insert(rng.randrange(1, max(2, len(words))), span)
    return " ".join(words)


def draw_terms(pairs: list[tuple[str, str]], count: int) -> list[tuple[str, str]]:
    """The word pairs that come together most surely, by the Dice coefficient, at least three times."""
    sets = [(set(_WORD.findall(source.lower())), set(_WORD.findall(reference))) for source, reference in pairs]
    left, right = (Counter(word for pair in sets for word in pair[side]) for side in (0, 1))
    both = Counter((term, word) for terms, words in sets for term in terms for word in words)
    dice = {pair: 2 * times / (left[pair[0]] + right[pair[1]]) for pair, times in both.items() if times >= 3}
    terms: dict[str, str] = {}
    for term, word in sorted(dice, key=lambda pair: (-dice[pair], -both[pair], pair)):
        if len(terms) < count and term not in terms and word not in terms.values():
            terms[term] = word
    return list(terms.items())


def repaired(found: list[RankedTranslation]) -> int:
    return sum(any("check the position of" in warning for warning in one.warnings) for one in found)


def report(engine: Engine, pairs: list[tuple[str, str]]) -> None:
    sources, references = ([normalize(pair[side]) for pair in pairs] for side in (0, 1))
    rng, languages = random.Random(0), (engine.info.source_lang, engine.info.target_lang)

    def matches(found: list[RankedTranslation], change: Callable[[str], str] = str) -> Matches:
        return count_matches(zip((one.text for one in found), map(change, references), strict=True), "intl")

    def row(name: str, other: Matches) -> None:
        chrf = compare(baseline, other)["chrf"]
        print(f"{name}: {chrf.second:.2f}, {chrf.gain:+.2f} ({chrf.interval[0]:+.2f} to {chrf.interval[1]:+.2f})")

    clean = engine.translate(sources)
    baseline = matches(clean)
    print(f"Clean, {len(pairs):,} lines: {baseline.scores()}")
    numbered = [one for one in clean if NUMBER.search(one.source)]
    kept = sum(not compare_numbers(one.source, one.text, languages)[0] for one in numbered)
    print(f"Lines that keep all their numbers: {kept} of {len(numbered)}; repaired: {repaired(numbered)}")
    spans = [rng.choice(_SPANS) for _ in sources]
    found = engine.translate([with_span(line, span, rng) for line, span in zip(sources, spans, strict=True)])
    kept = sum(one.text.count(span) == 1 for one, span in zip(found, spans, strict=True))
    print(f"Inserted spans that come back: {kept} of {len(spans)}; lines repaired: {repaired(found)}")

    row("Capitals", matches(engine.translate([line.upper() for line in sources]), str.upper))
    row("Title case", matches(engine.translate([_WORD.sub(lambda w: w[0][0].upper() + w[0][1:], s) for s in sources])))
    found = engine.translate([_STOP.sub("", line) for line in sources])
    row("No final punctuation", matches(found))
    row("The same, and none in the references", matches(found, lambda line: _STOP.sub("", line)))
    row("A typo in each line", matches(engine.translate([misspelt(line, rng) for line in sources])))

    glossary = Glossary(draw_terms(list(zip(sources, references, strict=True)), 50))
    found = engine.translate(sources, Options(glossary=glossary))
    used = [term.translation in one.text for one in found for term in glossary.find(one.source)]
    row(
        f"{len(glossary)} terms, used in {sum(used)} of {len(used)} places; lines repaired: {repaired(found)}",
        matches(found),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "source", "reference"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--sample", type=int, metavar="N", help="use only N lines")
    options = parser.parse_args()
    engine = Translator.load(options.model, own_process=True).engine
    report(engine, sample(list(read_parallel(options.source, options.reference)), options.sample))


if __name__ == "__main__":
    main()
