"""How BLEU should cut a language into words. Without spaces, its usual tokenizers see each clause as one word."""

from collections.abc import Iterable
from importlib.util import find_spec

import regex

from nmt.text.languages import script_name, script_of

# The scripts without spaces between words, each with a language that is written in it.
_UNSPACED = {
    "Hans": "zh",
    "Hant": "zh",
    "Jpan": "ja",
    "Thai": "th",
    "Laoo": "lo",
    "Khmr": "km",
    "Mymr": "my",
    "Tibt": "bo",
}
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")


def bleu_tokenizer_for(language: str) -> str:
    """sacreBLEU's name for the tokenizer that suits a language."""
    match _UNSPACED.get(script_name(language)):
        case None:
            return "intl"
        case "zh":
            return "zh"
        case "ja" if find_spec("MeCab") and find_spec("ipadic"):
            return "ja-mecab"
    return "char"


def language_by_script(texts: Iterable[str], languages: Iterable[str] = _UNSPACED.values()) -> str | None:
    """The first of these languages in whose script most of the text's letters are."""
    text = " ".join(texts)
    for language in languages:
        script = script_of(language)
        is_japanese = language == "zh" and 10 * len(_KANA.findall(text)) > sum(map(str.isalpha, text))
        if script and (script.share(text) or 0) > 0.5 and not is_japanese:
            return language
    return None
