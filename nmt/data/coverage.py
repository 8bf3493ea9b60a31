"""Whether a tokenizer that was made for other text can spell this one."""

from collections import Counter
from collections.abc import Sequence

import regex

from nmt.corpus.report import Report
from nmt.corpus.rules import Rules
from nmt.text.languages import language_name
from nmt.text.tokenizer import Tokenizer

_MOST_UNSPELT = 0.1  # the share of sentences that may have a letter which the tokenizer lacks
_LETTER = regex.compile(r"[\p{L}\p{M}]")
_SHOWN = 12  # characters


def check_coverage(tokenizer: Tokenizer, texts: Sequence[str], language: str, report: Report, rules: Rules) -> None:
    """Refuse a tokenizer that lacks common letters. Only warn about rare letters and symbols."""
    encoded = tokenizer.encode(texts)
    spoilt = [text for text, tokens in zip(texts, encoded, strict=True) if tokenizer.unk in tokens]
    if not spoilt:
        return
    characters = Counter("".join(spoilt)).most_common()
    missing = [character for character, _ in characters if tokenizer.unk in tokenizer.encode_one(character)]
    letters = set(filter(_LETTER.match, missing))
    unknown = sum(tokens.count(tokenizer.unk) for tokens in encoded) / sum(map(len, encoded))
    shown = " ".join(one if one.isprintable() else f"U+{ord(one):04X}" for one in missing[:_SHOWN])
    message = (
        f"the tokenizer cannot spell the {language_name(language)} text: {unknown:.1%} of its tokens are unknown, in "
        f"{len(spoilt) / len(texts):.1%} of the sentences. The model could neither read nor write {shown}"
        f"{' and others' * (len(missing) > _SHOWN)}."
    )
    if sum(not letters.isdisjoint(text) for text in spoilt) > _MOST_UNSPELT * len(texts):
        remedy = "To train a new one, leave out tokenizer.model, or give a parent as run.transfer_from."
        report.refuse(f"{message} {remedy}", rules)
    else:
        report.warnings.append(f"{message} Replace them in the corpus if they matter.")
