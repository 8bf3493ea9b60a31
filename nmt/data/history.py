"""What came before a launch, as far as it shapes the data: the run that is continued, or the parent of a new one."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nmt.config import DataSettings, corpus_specs
from nmt.corpus.corpus import Pair, credit
from nmt.corpus.fingerprints import pair_fingerprints
from nmt.corpus.report import PARENT_SEEN_FILE, Report
from nmt.corpus.rules import rules_of
from nmt.corpus.seen import SeenSentences
from nmt.runtime.errors import UserError

_MOST_SEEN = 0.2  # of a given dev or test set, that a parent may have been trained on


@dataclass(frozen=True)
class StoredData:
    """A run that has begun. Its folder holds what it needs to find the same pairs again."""

    folder: Path
    digest: str


@dataclass(frozen=True)
class ParentData:
    """What a parent model says of its training text. An imported or older one has only names, if anything."""

    seen: SeenSentences | None
    corpora: tuple[str, ...]


History = StoredData | ParentData | None


def seen_by_parent(
    history: History, data: DataSettings, fingerprints: np.ndarray, corpus_of_pair: np.ndarray
) -> SeenSentences | None:
    """A parent without a record is taken to have seen the corpora that it names, and those with a smaller weight."""
    if isinstance(history, StoredData):
        return SeenSentences.read(history.folder / PARENT_SEEN_FILE)
    if not history:
        return None
    if history.seen:
        return history.seen
    specs = corpus_specs(data.train)
    heaviest = max(one.weight for one in specs)
    is_old = np.array([credit(one)[0] in history.corpora or one.weight < min(1, heaviest) for one in specs])
    return SeenSentences().with_more(fingerprints[is_old[corpus_of_pair]])


def new_to_parent(
    seen: SeenSentences, fingerprints: np.ndarray, corpus_of_pair: np.ndarray, real: np.ndarray, names: str
) -> np.ndarray:
    """The human-written pairs that the parent never saw. Corpora that are new to it are preferred."""
    unseen = ~seen.holds(fingerprints).any(axis=1)
    if real.any() and not (real & unseen).any():
        raise UserError(
            f"the parent model was trained on {names}, or on a corpus of that name, so nothing that is held out of it "
            "would be new. Give sentences that it has never seen as data.dev, and leave out data.test_size."
        )
    shares = np.bincount(corpus_of_pair, unseen) / np.bincount(corpus_of_pair).clip(min=1)
    in_new_corpus = (shares > (1 - seen.chance) ** 2 / 2)[corpus_of_pair]
    best = real & unseen & in_new_corpus
    return best if best.any() else real & unseen


def check_unseen(seen: SeenSentences, pairs: list[Pair], role: str, data: DataSettings, report: Report) -> None:
    """Check whether the parent saw a given dev or test set, by counting matches beyond those due to chance."""
    by_chance = len(pairs) * seen.chance**2
    excess = seen.holds(pair_fingerprints(pairs, list(data.tags))).all(axis=1).sum() - by_chance
    if excess <= 2 + 4 * math.sqrt(by_chance):
        return
    message = (
        f"the parent model was trained on about {excess / (1 - seen.chance**2):,.0f} of the {len(pairs):,} pairs of "
        f"data.{role}, so its scores there are too high. Give a set that it has never seen, or data.{role}=null."
    )
    if excess > _MOST_SEEN * len(pairs):
        report.refuse(message, rules_of(data))
    else:
        report.warnings.append(message)
