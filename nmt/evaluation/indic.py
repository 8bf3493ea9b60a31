"""IndicNLP's normalization and tokenization, on which WAT and IndicTrans report their scores."""

from collections.abc import Callable
from importlib.metadata import version

from nmt.runtime.errors import UserError, require_extra
from nmt.text.languages import base_code, script_name
from nmt.text.normalize import normalize

INDIC = "indic"
LANGUAGES = ("hi", "bn", "pa", "gu", "or", "ta", "te", "kn", "ml", "si", "ne", "mr", "sa", "as")  # each script's first


def indic_tokenizer(language: str) -> tuple[Callable[[str], str], str]:
    """What prepares a sentence in this language for scoring, and what a signature should say of it."""
    require_extra("indic", "indicnlp", packages="indic-nlp-library")
    from indicnlp.normalize.indic_normalize import IndicNormalizerFactory
    from indicnlp.tokenize.indic_tokenize import trivial_tokenize

    in_script = (code for code in LANGUAGES if script_name(code) == script_name(language))
    code = base_code(language) if base_code(language) in LANGUAGES else next(in_script, None)
    if not code:
        raise UserError(f"--tokenize indic is for the scripts of {', '.join(LANGUAGES)}. Check --target-lang.")
    normalizer = IndicNormalizerFactory().get_normalizer(code)

    def prepare(text: str) -> str:
        return " ".join(trivial_tokenize(normalizer.normalize(normalize(text)), code))

    return prepare, f"|indicnlp:{code}-{version('indic-nlp-library')}"
