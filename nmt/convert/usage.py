"""The examples on an export's card. Neither may change a number or a link without saying so."""

import re
from types import ModuleType

from nmt.checkpoints.folder import SavedModel
from nmt.text.marks import PLACEHOLDERS
from nmt.text.number_formats import number_formats
from nmt.text.tags import marker

_USAGE = """\
With anuvad-nmt installed, text is split into sentences, and its numbers, links, codes and markup are kept:

```python
import nmt

folder = "."  # where this file is
(translation,) = nmt.Translator.load(folder).translate_in_detail([input()]{tag})
print(translation.text, *translation.warnings, sep="\\n")
```

Without anuvad-nmt, give the model one sentence of up to {longest} tokens at a time. Leave out no step below,
or numbers and links will change. Only the first example protects markup, and checks words such as "million".

```python
import re
import sys
import unicodedata

{imports}

folder = "."  # where this file is
{generate}


SPAN = r"{span}"  # a link or a number
text = " ".join(unicodedata.normalize("NFC", input()).split())
{localizing}spans = re.findall(SPAN, text)
{translating}
print(translation)
```"""
_SPAN = r"(?:https?://|www\.|[\w.+-]+@)\S*[\w/=]|(?:(?<!\S)[-−]?\.?)?\d+(?:[.,:]\d+| \d{3}\b)*"
_LOCALIZING = """\
# The two languages' separators differ. What could not be misread, such as a version, is left alone.
amount = r"{amount}"
plain = str.maketrans({separators!r})
text = re.sub(SPAN, lambda span: span[0].translate(plain) if re.fullmatch(amount, span[0]) else span[0], text)
"""
_WITH_PLACEHOLDERS = """\
# The model was trained to carry these characters over, in the place of numbers and links.
placeholders = [chr({first:#x} + index) for index in range({count})]
if len(spans) > len(placeholders):
    sys.exit("The sentence has too many numbers and links. Split it.")
unused = iter(placeholders)
translation = generate({prefix}re.sub(SPAN, lambda _: next(unused), text))
for placeholder, span in zip(placeholders, spans):
    if translation.count(placeholder) != 1:
        print(f"The model lost or doubled {{span}}, so check its position.", file=sys.stderr)
    if placeholder not in translation:
        translation += f" {{placeholder}}"
    translation = translation.replace(placeholder, span, 1)
translation = re.sub(f"[{{''.join(placeholders)}}]", "", translation)"""
_WITHOUT_PLACEHOLDERS = """\
translation = generate({prefix}text)
written = re.findall(SPAN, translation)
if lost := [span for span in spans if written.count(span) < spans.count(span)]:
    sys.exit(f"The model lost or changed {{lost}}. Use the first example, which puts them back.")"""


def usage(saved: SavedModel, writer: ModuleType) -> str:
    """Markdown that shows how to translate with an export. `writer` is the module that wrote it."""
    info = saved.info
    tag = "" if "" in info.tags else next(iter(info.tags), "")
    translating = _WITH_PLACEHOLDERS if saved.tokenizers.have_placeholders else _WITHOUT_PLACEHOLDERS
    prefix = f"{marker(tag) + ' '!r} + " if tag else ""
    return _USAGE.format(
        tag=f", tag={tag!r}" if tag else "",
        longest=info.max_source_length,
        imports=writer.IMPORTS,
        generate=writer.example(saved),
        span=_SPAN,
        localizing=_localizing((info.source_lang, info.target_of(tag))),
        translating=translating.format(first=ord(PLACEHOLDERS[0]), count=len(PLACEHOLDERS), prefix=prefix),
    )


def _localizing(languages: tuple[str, str]) -> str:
    """Without its groups' separators, a number needs only the right decimal mark."""
    source, target = number_formats(languages)
    groups = "".join(sign for sign in ".," if sign in source.groups_read)
    if source.decimal == target.decimal and groups in target.groups_read:
        return ""
    point, group = re.escape(source.decimal), f"[{groups} ]"
    decimals = r"\d{3}" if source.decimal == "." else r"\d+"  # a version has no comma
    amount = rf"[-−]?(?:[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}(?:{point}\d+)?|\d+{point}{decimals})"
    return _LOCALIZING.format(amount=amount, separators={groups: "", source.decimal: target.decimal})
