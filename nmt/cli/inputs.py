"""Opening what several commands work on: a model, and test sets."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from nmt.config import DataSettings
from nmt.runtime.errors import UserError
from nmt.runtime.hub import is_model

if TYPE_CHECKING:
    from nmt.evaluation.test_sets import TestSet
    from nmt.translation.backends.prompts import Languages
    from nmt.translation.translator import Translator

_TRANSLATING = ("beam", "length_penalty", "batch_tokens", "n_best", "sampling", "seed", "tag")
_READING = ("source_column", "target_column", "encoding", "skip_bad_rows")


def open_translator(options: Namespace, *models: Path, languages: "Languages" = (None, None)) -> "Translator":
    """Load a model or an ensemble, with whichever options for translating the command has and was given."""
    from nmt.translation.translator import Translator

    translator = Translator.load(*models, source_lang=languages[0], target_lang=languages[1], own_process=True)
    return translator.using(**{name: getattr(options, name, None) for name in _TRANSLATING})


def test_sets_from(options: Namespace, languages: "Languages") -> list["TestSet"]:
    """The test sets that `add_scoring`'s options name."""
    from nmt.config.loading import parse_overrides
    from nmt.translation.evaluating import read_test_files, read_test_set

    if bool(options.reference) == bool(options.corpus) or (options.corpus and options.source):
        raise UserError("give the test set either as --reference FILE, with --source FILE for a model, or as --corpus.")
    if options.reference:
        return [read_test_files(options.source, options.reference)]
    if not (languages[0] and languages[1]):
        raise UserError("--corpus cannot be read without its languages. Give --source-lang and --target-lang.")
    given = {key.removeprefix("data."): value for key, value in parse_overrides(options.set or []).items()}
    if not given.keys() <= set(_READING):
        raise UserError(f"--set says how a corpus is read. It takes {', '.join(f'data.{key}' for key in _READING)}.")
    data = DataSettings(source_lang=languages[0], target_lang=languages[1], **given)
    return [read_test_set(corpus, data) for corpus in options.corpus]


def require_sources(model: Path, test_set: "TestSet") -> None:
    """A model can be scored only if there is text for it to translate."""
    if not test_set.has_sources and not is_model(model):
        raise UserError(f"there is no file {model}. Check the path.")
    if not test_set.has_sources:
        raise UserError(
            f"{model} is a folder or a model. To score a model, give the text to translate as --source FILE."
        )
