"""Writers for each corpus format, made with other code than the readers', and a way to read any of them back."""

import csv
import io
import json
from xml.sax.saxutils import escape

import openpyxl
import pyarrow
import pyarrow.parquet

from nmt import load_config
from nmt.corpus.cleaning import held_out_pairs

# Model-written, to hold what trips readers up.
PAIRS = [
    ("The train is late, again.", "ट्रेन फिर से देर से है।"),
    ('"Come in," she said.', '"अंदर आओ," उसने कहा।'),
    ("NA", "लागू नहीं"),
    ("null", "शून्य"),
    ("007", "००७"),
    ('The screen is 15" wide; it is heavy.', 'स्क्रीन 15" चौड़ी है; यह भारी है।'),
    ("Salt & <pepper>", "नमक और <काली मिर्च>"),
    ("=SUM(A1) adds numbers", "=SUM(A1) संख्याएँ जोड़ता है"),
    ("We drink tea every morning.", "हम हर सुबह चाय पीते हैं।"),
    ("Where is the market?", "बाज़ार कहाँ है?"),
]


def read(name, *settings):
    """Every pair, normalized but not filtered."""
    return held_out_pairs(load_config("en_hi", [f"data.train={name}", *settings]).data, "train")


def stored_pairs(data):
    sides = (data.train.source, data.tokenizers.source), (data.train.target, data.tokenizers.target)
    texts = [
        [
            tokenizer.decode(side.tokens[start : start + size].tolist())
            for start, size in zip(side.starts, side.lengths, strict=True)
        ]
        for side, tokenizer in sides
    ]
    return list(zip(*texts, strict=True))


def delimited(rows, **options):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | options).writerows(rows)
    return text.getvalue()


def tabs(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def records(pairs):
    return [{"en": source, "hi": target} for source, target in pairs]


def json_lines(items, **options):
    return "".join(json.dumps(item, **options) + "\n" for item in items)


def tmx(pairs, codes=("en", "hi"), encoding="UTF-8"):
    units = (
        "".join(
            f'<tuv xml:lang="{code}"><seg>{escape(text)}</seg></tuv>' for code, text in zip(codes, pair, strict=True)
        )
        for pair in pairs
    )
    body = "".join(f"<tu><note>ignored</note>{unit}</tu>\n" for unit in units)
    return (
        f'<?xml version="1.0" encoding="{encoding}"?>\n<!DOCTYPE tmx SYSTEM "tmx14.dtd"><tmx><body>{body}</body></tmx>'
    )


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet.rows for cell in row if isinstance(cell.value, str)):
            cell.data_type = "s"
    book.save(file)
    return file.getvalue()


def parquet(items):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(items), file)
    return file.getvalue()


def saved(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
