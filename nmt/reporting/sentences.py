"""What a run's translations show: scores by length, the worst sentences, and where the model looks."""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import groupby

from nmt.checkpoints.info import Scores
from nmt.checkpoints.retention import find_model
from nmt.evaluation.differences import Bucket
from nmt.evaluation.scores import count_matches, sample
from nmt.reporting.figures import Plot, Style
from nmt.runs.analysis import Run
from nmt.runs.logs import Sentence
from nmt.runtime.errors import UserError
from nmt.runtime.logging import log
from nmt.text.normalize import normalize
from nmt.text.sentences import split_sentences
from nmt.translation.backends.transformer import TransformerEngine
from nmt.translation.scoring import AttentionMap, attention_map
from nmt.translation.translator import Translator

_LENGTHS = {5: "1 to 5", 10: "6 to 10", 15: "11 to 15", 20: "16 to 20", 30: "21 to 30", 50: "31 to 50"}  # source words
_WORST, _VALIDATIONS = 10, 6
_MAP_WORDS, _MAP_BYTES = 10, 800  # the best size for a map, and the most


@dataclass(frozen=True)
class Analysis:
    """What a run's latest translations show. A run that has none yet may still have an attention map."""

    by_length: dict[str, Scores]
    worst: list[tuple[float, Sentence]]  # with each one's chrF++
    attention: AttentionMap | None


def analyze(run: Run, chosen: str | None = None) -> Analysis:
    """Study a run's latest translations. The attention map is of the `chosen` sentence, or else of one of those."""
    sentences = [one for one in run.translations.sentences if one.source and one.reference] if run.translations else []
    if not sentences:
        return Analysis({}, [], _attention_for(run, chosen) if chosen else None)
    pairs = [(one.translation, one.reference) for one in sentences]
    matches = count_matches(pairs, run.settings["decode.bleu_tokenize"])
    bands = [bisect_left([*_LENGTHS], len(one.source.split())) for one in sentences]
    by_band = groupby(sorted(range(len(bands)), key=bands.__getitem__), key=bands.__getitem__)
    names = [*_LENGTHS.values(), "over 50"]
    by_length = {names[band]: matches.only([*members]).scores() for band, members in by_band}
    scored = sorted(zip(matches.by_sentence("chrf"), sentences, strict=True), key=lambda item: item[0])
    better_half = [one for _, one in scored[len(scored) // 2 :]]
    attention = _attention_for(run, chosen) if chosen else _attention_among(run, better_half)
    return Analysis(by_length, scored[:_WORST], attention)


def length_plot(name: str, analysis: Analysis, style: Style) -> Plot:
    """The scores against the length of the source."""
    buckets = [Bucket(words, one.sentences, [one.chrf, one.bleu]) for words, one in analysis.by_length.items()]
    lines = ("chrF++", style), ("BLEU", style.but(linestyle="--", markerfacecolor="white"))
    return Plot.of_buckets(name, "Scores by length", "words in the source", "score", buckets, lines)


def attention_plot(name: str, attention: AttentionMap) -> Plot:
    """The map, for an image. The page draws it as a table, whose words the browser sets."""
    plot = Plot.empty(name, "Cross-attention", "source", "translation")
    plot.figure.set_size_inches(2.5 + 0.35 * len(attention.source), 1.5 + 0.35 * len(attention.target))
    plot.axes.grid(visible=False)
    cells = plot.axes.imshow(attention.weights, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    plot.figure.colorbar(cells, label="share of attention", shrink=0.8)
    plot.axes.set_xticks(range(len(attention.source)), attention.source, rotation=90)
    plot.axes.set_yticks(range(len(attention.target)), attention.target)
    return plot


def progress(run: Run) -> list[tuple[Sentence, list[tuple[int, str]]]]:
    """Each sample sentence, with its translation at a few validations from the first to the last."""
    last, found = len(run.samples) - 1, dict[tuple[str, str], list[tuple[int, str]]]()
    for index in sorted({round(last * n / (_VALIDATIONS - 1)) for n in range(_VALIDATIONS)} if run.samples else ()):
        for one in run.samples[index]["sentences"]:
            found.setdefault((one["source"], one["reference"]), []).append(
                (run.samples[index]["step"], one["translation"])
            )
    return [(Sentence(*pair, steps[-1][1]), steps) for pair, steps in sample([*found.items()], 4)]


def _attention_for(run: Run, sentence: str) -> AttentionMap | None:
    """For the user's sentence, and the model's translation of it."""
    sentence = normalize(sentence)
    if len(split_sentences(sentence, run.direction[0])) != 1 or not 0 < len(sentence.encode()) <= _MAP_BYTES:
        raise UserError(f"--sentence takes one sentence, of up to {_MAP_BYTES} bytes. Give a shorter text.")
    if not (translator := _translator_of(run)):
        return None
    (translation,) = translator.translate([sentence])
    return _map(translator, sentence, translation) if translation.strip() else None


def _attention_among(run: Run, sentences: list[Sentence]) -> AttentionMap | None:
    """For a sentence that is short enough to read as a map."""
    fit = [one for one in sentences if one.translation and len((one.source + one.translation).encode()) < _MAP_BYTES]
    chosen = min(fit, key=lambda one: abs(len(one.source.split()) - _MAP_WORDS), default=None)
    if not chosen or not (translator := _translator_of(run)):
        return None
    return _map(translator, chosen.source, chosen.translation)


def _translator_of(run: Run) -> Translator | None:
    try:
        return Translator.load(find_model(run.folder), device="cpu")
    except UserError as error:  # a run in progress may have no checkpoint yet, or may just have pruned this one
        log.warning(f"no attention map for {run.name}: {error}")
        return None


def _map(translator: Translator, source: str, translation: str) -> AttentionMap:
    assert isinstance(translator.engine, TransformerEngine)
    return attention_map(translator.engine, (source, translation))
