"""Files that would come back damaged if their lines were translated. Each is refused, with a way that works."""

from pathlib import Path

import regex

from nmt.runtime.errors import UserError
from nmt.runtime.files import File

_PANDOC = "Go through HTML: pandoc {name} -o page.html, translate page.html, and convert it back with pandoc."
_COLUMN = "Save the column to translate as a text file, with a cell on each line, and paste its translation back."
_PYTHON = "Read it in Python, and give its texts to nmt.Translator."
_SUBTITLES = "Convert it to .srt, as ffmpeg does, and translate that."
_XLIFF = (
    "For XLIFF 1, use the Translate Toolkit: xliff2po {name} texts.po, translate texts.po into done.po, and "
    "pomerge -t {name} -i done.po -o done.xlf. Or connect your translation tool to nmt serve."
)


def _toolkit(tool: str) -> str:
    return (
        f"For a program's strings, use the Translate Toolkit: {tool}2po -P {{name}} texts.pot, translate texts.pot "
        f"into done.po, and po2{tool} --fuzzy -t {{name}} done.po OUTPUT. Otherwise: {_PYTHON}"
    )


# What each is, and what to do. A suffix that is also a language's code, such as .ts, may be that of a corpus.
_NOT_TEXT = {
    **dict.fromkeys((".docx", ".odt"), ("a Word or Writer file", _PANDOC)),
    ".doc": ("a Word file", "Save it as a web page, and translate that."),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), ("a workbook", _COLUMN)),
    **dict.fromkeys((".pdf", ".pptx", ".epub"), ("not a text file", "Save its text as HTML or as plain text.")),
}
_STRUCTURED = {
    **dict.fromkeys((".md", ".markdown", ".mdx", ".qmd", ".rmd"), ("Markdown", _PANDOC)),
    **dict.fromkeys((".rst", ".tex", ".org", ".rtf", ".textile"), ("text with markup", _PANDOC)),
    **dict.fromkeys((".csv", ".tsv"), ("a table", _COLUMN)),
    **dict.fromkeys((".xlf", ".xliff", ".sdlxliff", ".mxliff", ".mqxliff"), ("XLIFF", _XLIFF)),
    **dict.fromkeys((".json", ".arb"), ("JSON", _toolkit("json"))),
    **dict.fromkeys((".jsonl", ".ndjson", ".json5", ".jsonc", ".ipynb", ".xcstrings"), ("JSON", _PYTHON)),
    **dict.fromkeys((".yaml", ".yml"), ("YAML", _toolkit("yaml"))),
    ".toml": ("TOML", _toolkit("toml")),
    ".properties": ("a file of properties", _toolkit("prop")),
    **dict.fromkeys((".xml", ".tmx", ".tbx", ".resx", ".plist", ".stringsdict", ".svg"), ("XML", _PYTHON)),
    **dict.fromkeys((".ini", ".cfg", ".strings", ".ftl", ".php", ".js", ".py"), ("a part of a program", _PYTHON)),
    ".adoc": ("AsciiDoc", "Convert it to HTML with asciidoctor, and translate that."),
    **dict.fromkeys((".sgm", ".sgml"), ("SGML", "To keep a test set's translations, use nmt evaluate -o FILE.")),
    **dict.fromkeys((".ass", ".ssa", ".sub", ".smi", ".lrc"), ("another kind of subtitles", _SUBTITLES)),
    **dict.fromkeys((".sbv", ".ttml", ".dfxp"), ("another kind of subtitles", "Save it as .srt, and translate that.")),
}
# For a pipe, or a file whose name does not tell.
_BY_BEGINNING = {
    r"WEBVTT\b": ("WebVTT", "Give --format vtt."),
    r"\d+\s+\d+:\d+:[\d,.]+ *-->": ("SubRip", "Give --format srt."),
    r'(?:#.*\n\s*)*+(?:msgctxt|msgid) "': ("a gettext catalog", "Give --format po."),
    r"(?i)(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html\b)": ("a web page", "Give --format html."),
    r"<\?xml |<xliff\b": ("XML", _PYTHON),
    r'(?:\[\s*)?\{\s*"[^"\n]*"\s*:|\[\s*"[^"\n]*"\s*,\s*"': ("JSON", _PYTHON),
}
_AS_LINES = "If it is only plain lines, give --format text."


def structure_of(path: Path, beginning: str) -> str | None:
    """What a file is, if its name or its beginning says that it is not plain lines."""
    by_beginning = (known for pattern, known in _BY_BEGINNING.items() if regex.match(pattern, beginning.lstrip()))
    known = (_NOT_TEXT | _STRUCTURED).get(File(path).plain_name.suffix.lower()) or next(by_beginning, None)
    return known[0] if known else None


def require_text_file(path: Path) -> None:
    """Refuse a file whose name says that it holds no lines of text."""
    if known := _NOT_TEXT.get(File(path).plain_name.suffix.lower()):
        kind, advice = known
        raise UserError(f"{path} is {kind}, which cannot be translated as it is. {advice.format(name=path.name)}")


def require_no_structure(path: Path) -> None:
    """Refuse a file whose name says that it has a structure, which we could not keep."""
    if known := _STRUCTURED.get(File(path).plain_name.suffix.lower()):
        kind, advice = known
        raise UserError(
            f"{path} is {kind}, and translating its lines would damage it. {advice.format(name=path.name)} {_AS_LINES}"
        )


def require_plain_beginning(beginning: str, name: str) -> None:
    """Refuse text that begins as only a file with a structure does."""
    for pattern, (kind, advice) in _BY_BEGINNING.items():
        if regex.match(pattern, beginning.removeprefix("\ufeff").lstrip()):
            raise UserError(
                f"{name} begins as {kind} does, and translating its lines would damage it. {advice} {_AS_LINES}"
            )
