"""Giving text in capitals or in title case the case that a model was trained on."""

import regex

from nmt.text.protocols import TokenizerLike

_WORD = regex.compile(r"(?<![\p{L}\p{M}'’])[\p{L}\p{M}]+(?:['’]\p{L}+)*")
_RUN_OF_CAPITALS = regex.compile(r"(?<!\p{L})\p{Lu}++(?:[ ,'’-]++\p{Lu}++(?!\p{L})){2,}")
_TITLE_WORDS = 4  # fewer capitalized words in a row are probably a name
_MINOR = 3  # letters; title case may leave so short a word in lower case


def is_in_capitals(sentence: str) -> bool:
    """Whether every letter is a capital, in more than a short acronym."""
    return sentence.isupper() and (sum(map(str.isupper, sentence)) > 4 or len(_WORD.findall(sentence)) > 1)


def truecase(sentence: str, tokenizer: TokenizerLike) -> str:
    """The sentence in ordinary case. Of a word's forms, the usual one is that which the tokenizer cuts least."""

    def usual_form(match: regex.Match, starts_sentence: bool) -> str:
        word = match[0]
        forms = [word.lower(), word.capitalize(), word]
        if starts_sentence:
            forms = [word.capitalize(), word]
        return min(forms, key=lambda form: _rarity(form, tokenizer))

    def recased(start: int, end: int) -> str:
        return _WORD.sub(lambda match: usual_form(match, start + match.start() == first), sentence[start:end])

    if not (first_word := _WORD.search(sentence)):
        return sentence
    first = first_word.start()
    if is_in_capitals(sentence) or _is_in_title_case(sentence):
        return recased(0, len(sentence))
    return _RUN_OF_CAPITALS.sub(lambda run: recased(*run.span()), sentence)


def _rarity(form: str, tokenizer: TokenizerLike) -> tuple[int, int]:
    """Fewer subwords win. Of two single subwords, the earlier is commoner; a word of several may be a name."""
    tokens = tokenizer.encode_one(form)
    return len(tokens), tokens[0] if len(tokens) == 1 else not form.istitle()


def _is_in_title_case(sentence: str) -> bool:
    words = _WORD.findall(sentence)
    capitalized = sum(word[0].isupper() and not (word.isupper() and word[1:]) for word in words)
    others_are_minor = all(word[0].isupper() or len(word) <= _MINOR for word in words)
    return capitalized >= _TITLE_WORDS and others_are_minor and capitalized > 0.7 * len(words)
