"""Reading a glossary from a table, in any format that a corpus may have."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from nmt.config import DataSettings
from nmt.corpus.cleaning import held_out_pairs
from nmt.corpus.corpus import Pair
from nmt.corpus.guesses.columns import MissingColumn
from nmt.runtime.errors import UserError
from nmt.runtime.logging import log
from nmt.text.glossary import Glossary
from nmt.text.normalize import normalize
from nmt.translation.engine import Engine


def read_glossary(path: Path, engine: Engine, target_lang: str) -> Glossary:
    """The table's terms for this model and target language. Rows that lack a side are left out."""
    source_lang = engine.info.source_lang
    try:
        pairs = _read_terms(DataSettings(source_lang=source_lang, target_lang=target_lang, train=str(path)))
    except UserError as error:
        cause = str(error).removeprefix("data.train: ").partition("\nCheck data.")[0].partition(" Give the prefix")[0]
        raise UserError(
            f"--glossary: {cause}\nA glossary is a table whose columns are headed {source_lang} and {target_lang}."
        ) from error
    return make_glossary(pairs, str(path), engine)


def make_glossary(pairs: Iterable[Pair], name: str, engine: Engine) -> Glossary:
    """A glossary of these terms, with warnings about those that will not be used."""
    glossary = Glossary(((normalize(term), normalize(target)) for term, target in pairs if term and target), name)
    if glossary.ambiguous:
        log.warning(
            f"{name} gives several translations for these terms, so the model will choose its own: "
            f"{', '.join(map(repr, glossary.ambiguous))}. To have one used, take out the others."
        )
    if not engine.tokenizers.have_placeholders:
        log.warning(
            "this model was trained without augment.placeholders, so it cannot be made to use a term. "
            "Lines that lack one are flagged."
        )
    return glossary


def read_glossaries(path: Path, engine: Engine) -> dict[str, Glossary]:
    """A glossary for each of the model's target languages that the table has, by its code. It must have one."""
    glossaries, errors = {}, []
    for language in engine.info.target_langs:
        try:
            glossaries[language] = read_glossary(path, engine, language)
        except UserError as error:
            if not isinstance(error.__cause__, MissingColumn):
                raise
            errors.append(error)
    if not glossaries:
        raise errors[0]
    return glossaries


def _read_terms(data: DataSettings) -> list[Pair]:
    """Beside the headers that a corpus may have, a glossary may have Term and Translation."""
    with suppress(UserError):
        return held_out_pairs(replace(data, source_column="term", target_column="translation"), "train")
    return held_out_pairs(data, "train")
