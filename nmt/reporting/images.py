"""Saving a report's figures as PNG and SVG, without replacing a file that the user has made or edited."""

import io
import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import matplotlib
import regex
from matplotlib import font_manager
from matplotlib.lines import Line2D
from matplotlib.text import Text

from nmt.reporting.figures import SETTINGS, Plot
from nmt.runs.outputs import OutputFile
from nmt.runtime.logging import log

_USUAL_FONT = "DejaVu Sans"
_NEEDS_SHAPING = regex.compile(r"[\p{M}\p{Arabic}\p{Hebrew}]")  # which matplotlib does from version 3.11


def save_images(plots: Sequence[Plot], folder: Path, command: str, overwrite: bool = False) -> None:
    """Write each plot, with its title and legend. Nothing is written if any of the names is taken."""
    files = (file for plot in plots for file in _files_of(plot))
    images = [(OutputFile(folder / name, command, overwrite=overwrite), content) for name, content in files]
    for output, _ in images:
        output.check()
    for output, content in images:
        with output.open() as file:
            file.buffer.write(content)


def _files_of(plot: Plot) -> Iterator[tuple[str, bytes]]:
    figure = plot.figure
    plot.axes.set_title(plot.title)
    if plot.legend:
        handles = [Line2D([], [], **asdict(style)) for _, style in plot.legend]
        legend = plot.axes.legend(handles, ["-"] * len(handles), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        for text, (label, _) in zip(legend.get_texts(), plot.legend, strict=True):
            text.set_text(label)  # only now, since matplotlib leaves out a label that starts with an underscore
        figure.set_size_inches(5.5, 3.8)
    figure.set_layout_engine("none")

    texts = figure.findobj(Text)
    fonts, is_legible = _fonts_for("".join(text.get_text() for text in texts))
    for text in texts:
        text.set(fontfamily=fonts, parse_math=False, text=regex.sub(r"[\p{Cc}\p{Cs}]", " ", text.get_text()))
    if not is_legible:
        log.warning(f"{plot.name} is saved as SVG alone: a PNG needs a font for its script, and matplotlib 3.11.")
    for suffix in ("png", "svg") if is_legible else ("svg",):
        file = io.BytesIO()
        with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")  # an SVG's viewer draws it
            figure.savefig(file, format=suffix, dpi=200, bbox_inches="tight")
        yield f"{plot.name}.{suffix}", file.getvalue()


def _fonts_for(text: str) -> tuple[list[str], bool]:
    """This machine's fonts that have the text's characters, and whether matplotlib will draw them all rightly."""
    missing, families = {ord(character) for character in regex.sub(r"[\s\p{C}]", "", text)}, []
    regular = [font for font in font_manager.fontManager.ttflist if (font.style, font.weight) == ("normal", 400)]
    for font in sorted(regular, key=lambda font: (font.name != _USUAL_FONT, "Sans" not in font.name, font.name)):
        if missing and "Last Resort" not in font.name and os.path.exists(font.fname):
            found = missing & font_manager.get_font(font.fname).get_charmap().keys()
            missing -= found
            families += [font.name] if found else []
    is_shaped = matplotlib.__version_info__ >= (3, 11) or not _NEEDS_SHAPING.search(text)
    return families, is_shaped and not missing
