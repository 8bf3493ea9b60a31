"""How often each word of the target language occurred in training."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from nmt.corpus.readers.parallel import read_sentences
from nmt.evaluation.differences import Splitter
from nmt.runs.folder import RUN_FILE
from nmt.runtime.errors import UserError
from nmt.runtime.logging import log
from nmt.text.normalize import normalize


@dataclass(frozen=True)
class Frequencies:
    """Words, with their counts."""

    counts: Counter[str]
    origin: Path | None  # a file or a run; None if the references had to stand in for the training text


def word_frequencies(
    file: Path | None, systems: Sequence[Path], references: Sequence[str], split: Splitter
) -> Frequencies:
    """From the `file`, or else the corpus of the first system that is part of a run, or else the references."""
    if file:
        return Frequencies(Counter(word for line in read_sentences(file) for word in split(line)), file)
    runs = (folder for system in systems if system.is_dir() for folder in (system, *system.parents[:2]))
    if run := next((folder for folder in runs if (folder / RUN_FILE).is_file()), None):
        log.info(f"Counting the words that {run} was trained on")
        try:
            return Frequencies(Counter(word for line in _targets_of(run, references) for word in split(line)), run)
        except UserError as error:
            log.warning(f"the training text of {run} cannot be read: {error}")
    log.info(
        "Words are ranked by their frequency in the references. To use their frequency in the training text, give "
        "--train FILE."
    )
    return Frequencies(Counter(word for line in references for word in split(line)), None)


def _targets_of(run: Path, references: Sequence[str]) -> Iterator[str]:
    """The target side of a run's corpora, without the test sentences, which may have been held out of them."""
    from nmt.corpus.readers.locate import open_corpora
    from nmt.runs.resolve import load_config

    held_out = set(map(normalize, references))
    for corpus in open_corpora(load_config(run.absolute()).data, "train"):
        for _, _, target in corpus.entries(lambda note: None):
            if target and normalize(target) not in held_out:
                yield target
