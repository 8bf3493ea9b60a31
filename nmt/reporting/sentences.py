"""What a run's translations show: scores by length, the worst sentences, and where the model looks."""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import groupby

import torch

from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.info import Scores
from nmt.checkpoints.retention import find_model
from nmt.evaluation.scores import metrics, sample, score
from nmt.runs.analysis import Run
from nmt.runs.logs import Sentence
from nmt.runtime.errors import UserError
from nmt.runtime.logging import log
from nmt.translation.backends.transformer import TransformerEngine
from nmt.translation.scoring import AttentionMap, attention_map

_LENGTHS = {5: "1 to 5", 10: "6 to 10", 15: "11 to 15", 20: "16 to 20", 30: "21 to 30", 50: "31 to 50"}  # source words
_WORST, _MAP_WORDS, _MAP_BYTES, _VALIDATIONS = 10, 10, 800, 6


@dataclass(frozen=True)
class Analysis:
    """What a run's latest translations show."""

    by_length: dict[str, Scores]
    worst: list[tuple[float, Sentence]]  # with each one's chrF++
    attention: AttentionMap | None


def analyze(run: Run) -> Analysis | None:
    """Study a run's latest translations, if it has any."""
    sentences = [one for one in run.translations.sentences if one.source and one.reference] if run.translations else []
    if not sentences:
        return None
    tokenize, names, by_length = run.settings["decode.bleu_tokenize"], [*_LENGTHS.values(), "over 50"], {}
    for band, members in groupby(sorted(sentences, key=_band), key=_band):
        translations, references = zip(*((one.translation, one.reference) for one in members), strict=True)
        by_length[names[band]] = score(translations, references, tokenize)
    chrf = metrics(tokenize)["chrf"]
    scored = [(chrf.sentence_score(one.translation, [one.reference]).score, one) for one in sentences]
    scored.sort(key=lambda item: item[0])
    return Analysis(by_length, scored[:_WORST], _attention(run, [one for _, one in scored[len(scored) // 2 :]]))


def progress(run: Run) -> list[tuple[Sentence, list[tuple[int, str]]]]:
    """Each sample sentence, with its translation at a few validations from the first to the last."""
    last, found = len(run.samples) - 1, dict[tuple[str, str], list[tuple[int, str]]]()
    for index in sorted({round(last * n / (_VALIDATIONS - 1)) for n in range(_VALIDATIONS)} if run.samples else ()):
        for one in run.samples[index]["sentences"]:
            found.setdefault((one["source"], one["reference"]), []).append(
                (run.samples[index]["step"], one["translation"])
            )
    return [(Sentence(*pair, steps[-1][1]), steps) for pair, steps in sample([*found.items()], 4)]


def _band(sentence: Sentence) -> int:
    return bisect_left([*_LENGTHS], len(sentence.source.split()))


def _attention(run: Run, sentences: list[Sentence]) -> AttentionMap | None:
    """For a sentence that is short enough to read as a map."""
    fit = [one for one in sentences if one.translation and len((one.source + one.translation).encode()) < _MAP_BYTES]
    if not (chosen := min(fit, key=lambda one: abs(len(one.source.split()) - _MAP_WORDS), default=None)):
        return None
    try:
        model = SavedModel.read(find_model(run.folder))
    except UserError as error:  # a run in progress may have no checkpoint yet, or may just have pruned this one
        log.warning(f"no attention map for {run.name}: {error}")
        return None
    return attention_map(TransformerEngine(model, torch.device("cpu")), (chosen.source, chosen.translation))
