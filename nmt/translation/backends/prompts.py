"""How each family of models in transformers wants to be told its languages."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from nmt.runtime.errors import UserError
from nmt.text.languages import base_code, language_name, matching_codes, script_of

Languages = tuple[str | None, str | None]  # the source and the target that the user named

# A family's tokenizer, and the pattern of its language tokens, whose group is the language's code.
_LANGUAGE_TOKENS = {
    "NllbTokenizer": r"([a-z]{3}_[A-Z][a-z]{3})|__([a-z]{2,3})__",  # the second, in our export of M2M100
    "M2M100Tokenizer": r"__([a-z]{2,3})__",
    "MBartTokenizer": r"([a-z]{2}_[A-Z]{2})",
    "MBart50Tokenizer": r"([a-z]{2}_[A-Z]{2})",
}
_TARGET_TOKEN = r">>([\w-]+)<<|<2([a-z]{2,3}(?:_\w+)?)>"  # in the source: multilingual OPUS-MT's, and MADLAD's


@dataclass(frozen=True)
class Prompt:
    """What makes a model translate from one language into another."""

    source_lang: str
    target_lang: str
    prefix: str = ""  # text before each source
    generate: dict[str, int] = field(default_factory=dict)  # arguments that make a translation start with its language


def prompt_for(name: str, tokenizer: Any, config: Any, languages: Languages, usual: Languages = (None, None)) -> Prompt:
    """Find the prompt, and set the tokenizer's source language. A language that the model lacks is refused.

    Where `languages` has none, the model's own is taken, or for a multilingual model the `usual` one.
    """
    family = type(tokenizer).__name__.removesuffix("Fast")
    declared = [getattr(tokenizer, f"{side}_lang", None) for side in ("source", "target")]
    known = [code if isinstance(code, str) and _is_one_language(code) else None for code in declared]
    source, target = languages[0] or known[0] or usual[0], languages[1] or known[1] or usual[1]
    if not source or not target:
        raise UserError(f"{name} must be told its languages. Give --source-lang and --target-lang, such as en and hi.")
    if known[0]:
        _find(name, source, known[:1], "from")
    vocabulary = vocabulary_of(tokenizer)

    if family in _LANGUAGE_TOKENS:
        tokens = _tokens_by_code(_LANGUAGE_TOKENS[family], vocabulary)
        code = _find(name, source, tokens, "from")
        tokenizer.src_lang = code if family == "M2M100Tokenizer" else tokens[code]
        argument = "decoder_start_token_id" if family == "MBartTokenizer" else "forced_bos_token_id"
        return Prompt(source, target, generate={argument: vocabulary[tokens[_find(name, target, tokens, "into")]]})
    if tokens := _tokens_by_code(_TARGET_TOKEN, vocabulary):
        return Prompt(source, target, prefix=tokens[_find(name, target, tokens, "into")])
    if tasks := _translation_tasks(config):
        if (pair := (base_code(source), base_code(target))) not in tasks:
            offered = ", ".join(" to ".join(task) for task in tasks)
            raise UserError(f"{name} does not translate {source} to {target}. It has: {offered}.")
        return Prompt(source, target, prefix=tasks[pair])
    if known[1]:
        _find(name, target, known[1:], "into")
    return Prompt(source, target)


def vocabulary_of(tokenizer: Any) -> dict[str, int]:
    """Every subword's id. M2M100's tokenizer may keep its language tokens apart."""
    return tokenizer.get_vocab() | getattr(tokenizer, "lang_token_to_id", {})


def _is_one_language(code: str) -> bool:
    """OPUS-MT also names groups of languages, such as mul, inc or es+fr."""
    return bool(re.fullmatch(r"[\w-]+", code) and script_of(code) and language_name(code) != code)


def _tokens_by_code(pattern: str, vocabulary: Iterable[str]) -> dict[str, str]:
    matches = filter(None, map(re.compile(pattern).fullmatch, vocabulary))
    return {match[match.lastindex or 0]: match[0] for match in matches}


def _translation_tasks(config: Any) -> dict[tuple[str, str], str]:
    """T5's prefix for each pair of languages."""
    tasks = {}
    for task, settings in (getattr(config, "task_specific_params", None) or {}).items():
        if (match := re.fullmatch(r"translation_(\w+)_to_(\w+)", task)) and settings.get("prefix"):
            tasks[match[1], match[2]] = settings["prefix"].strip()
    return tasks


def _find(name: str, language: str, codes: Iterable[Any], direction: str) -> str:
    codes = sorted(codes)
    found = matching_codes(language, codes)
    if len(found) > 1:
        raise UserError(f"{name} has several codes for {language}: {', '.join(found)}. Give one of them.")
    if not found:
        raise UserError(f"{name} does not translate {direction} {language}. It has: {', '.join(codes)}.")
    return found[0]
