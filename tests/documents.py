"""Stand-ins for a model, and other readers than ours, for the tests of subtitles, catalogs and pages."""

import re
import shutil
import subprocess
from collections import Counter

import html5lib
import pysubs2
import pytest

from nmt.text.marks import MARK
from nmt.translation.documents.formats import parse_document
from nmt.translation.translator import Translation

HOSTILE = ["<script>x</script>", "-->", "%s", "%1", "{0}", "{\\an1}", "$X", "~a", "\n\n", *"&\"'_5\\"]
_CHANGING = {"alt", "title", "placeholder", "label", "abbr", "summary", "lang", "xml:lang", "dir", "charset"}


def translated(kind, text, model=str.upper, languages=("en", "hi")):
    """The text and the warnings of a document, in which `model` has translated each text."""
    document = parse_document(text, kind, languages)
    return document.translated([Translation(model(one), [], []) for one in document.texts])


def seen_by_model(kind, text):
    """With ◊ for each mark."""
    return [MARK.sub("◊", one) for one in parse_document(text, kind, ("en", "hi")).texts]


def scrambler(rng, words=()):
    """A model that keeps each mark once, and nothing else."""

    def scramble(text):
        parts = [*MARK.findall(text), "शब्द", *words]
        return rng.choice([" ", ""]).join(rng.sample(parts, len(parts)))

    return scramble


def gettext_tool(*command, text):
    if not shutil.which(command[0]):
        pytest.skip("no gettext; on Debian: apt-get install gettext")
    done = subprocess.run([*command, "-"], input=text.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[:2000]
    return done.stdout


def check_with_msgfmt(catalog):
    gettext_tool("msgfmt", "--check-format", "-o", "-", text=re.sub(r"(?m)^#, fuzzy(,|$)", "#,", catalog))


def elements_of(page):
    """Each element with its ancestors and its fixed attributes; the text that must stay; and what forms submit."""
    elements, frozen, submitted = Counter(), [], []
    waiting = [(html5lib.parse(page.removeprefix("\ufeff"), namespaceHTMLElements=False), ())]
    while waiting:
        element, ancestors = waiting.pop()
        tag, fixed = str(element.tag), {key for key in element.attrib if key not in _CHANGING and "aria-" not in key}
        if tag in ("option", "input", "meta"):
            fixed -= {"value", "content"}
        elements[ancestors, tag, *sorted((key, element.get(key)) for key in fixed)] += 1
        if tag in ("script", "style", "pre", "code", "textarea") or element.get("translate") == "no":
            frozen.append("".join(element.itertext()))
        if tag == "option":
            submitted.append(element.get("value", " ".join("".join(element.itertext()).split())))
        if (
            tag in ("input", "button")
            and element.get("name")
            and element.get("type", "").lower() not in ("button", "reset")
        ):
            submitted.append((element.get("name"), element.get("value")))
        waiting += [(child, (*ancestors, tag)) for child in element]
    return elements, sorted(frozen), submitted


def cues_of(kind, text):
    """Each cue's times, whether it shows anything, and its tags."""
    cues = pysubs2.SSAFile.from_string(text.removeprefix("\ufeff"), kind, keep_unknown_html_tags=False)
    tags = [re.findall(r"<[^>]*>|\{\\.*?\}", block) for block in re.split(r"\d\d --> \d.*", text)]
    return [(cue.start, cue.end, bool(cue.plaintext.strip())) for cue in cues], tags
