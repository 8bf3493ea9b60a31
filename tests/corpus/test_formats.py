import bz2
import csv
import gzip
import json
import lzma
import zipfile

import openpyxl
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from runs import write_parallel
from tables import PAIRS, delimited, json_lines, parquet, read, records, saved, tabs, tmx, workbook

from nmt.runtime.errors import UserError
from nmt.text.normalize import normalize

HEADER = ("English", "Hindi")
TEXT_FORMATS = {
    "comma.csv": lambda pairs: delimited([HEADER, *pairs]),
    "semicolon.csv": lambda pairs: delimited([HEADER, *pairs], delimiter=";"),
    "all-quoted.csv": lambda pairs: delimited([HEADER, *pairs], quoting=csv.QUOTE_ALL),
    "headerless.csv": delimited,
    "raw.tsv": lambda pairs: tabs([HEADER, *pairs]),
    "quoted.tsv": lambda pairs: delimited([HEADER, *pairs], delimiter="\t"),
    "headerless.txt": tabs,
    "list.json": lambda pairs: json.dumps(records(pairs), indent=2),
    "one-line.json": lambda pairs: json.dumps(records(pairs), ensure_ascii=False),
    "wrapped.json": lambda pairs: json.dumps({"version": 1, "data": records(pairs)}),
    "columns.json": lambda pairs: pandas.DataFrame(records(pairs)).to_json(),
    "lists.json": lambda pairs: json.dumps(dict(zip(HEADER, zip(*pairs, strict=True), strict=True))),
    "rows.json": json.dumps,
    "in-a-row.json": lambda pairs: json_lines(({"translation": item} for item in records(pairs)), indent=1),
    "flat.jsonl": lambda pairs: json_lines(records(pairs)),
    "rows.jsonl": json_lines,
    "memory.tmx": tmx,
    "regional.TMX": lambda pairs: tmx(pairs, ("EN-US", "hi-IN")),
}
BINARY_FORMATS = {
    "book.xlsx": lambda pairs: workbook(Sheet1=[HEADER, *pairs]),
    "flat.parquet": lambda pairs: parquet(records(pairs)),
    "nested.parquet": lambda pairs: parquet([{"id": 1, "translation": item} for item in records(pairs)]),
}
FORMATS = TEXT_FORMATS | BINARY_FORMATS
SPELLINGS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "no final newline": lambda text: text.rstrip("\n"),
    "empty rows": lambda text: text.replace("\n", "\n\n"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_pairs(name, tmp_path):
    assert read(saved(tmp_path / name, FORMATS[name](PAIRS))) == PAIRS


@pytest.mark.parametrize("name", TEXT_FORMATS)
@pytest.mark.slow
def test_every_spelling_and_packing_of_a_text_format_gives_the_same_pairs(name, tmp_path):
    text = TEXT_FORMATS[name](PAIRS)
    for spelling, respell in SPELLINGS.items():
        assert read(saved(tmp_path / name, respell(text))) == PAIRS, spelling
    for suffix, module in ((".gz", gzip), (".xz", lzma), (".bz2", bz2)):
        assert read(saved(tmp_path / (name + suffix), module.compress(text.encode()))) == PAIRS
    with zipfile.ZipFile(tmp_path / "packed.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in {f"folder/{name}": text, "README.txt": "About", f"__MACOSX/._{name}": "?"}.items():
            archive.writestr(member, content)
    assert read(tmp_path / "packed.zip") == PAIRS


CELL = st.text(st.characters(exclude_categories=["Cs", "Cc", "Cn"]) | st.sampled_from("\",;'\\\t\n "), max_size=12)


@pytest.mark.parametrize("name", FORMATS)
@given(cells=st.lists(st.tuples(CELL, CELL), max_size=4))
@pytest.mark.slow
def test_any_text_survives_each_reader(name, tmp_path, cells):
    pairs = [*PAIRS, *((f"{source}Some more words{source}", f"{target}कुछ और शब्द{target}") for source, target in cells)]
    clean = [tuple(map(normalize, pair)) for pair in pairs]
    assert (
        read(saved(tmp_path / name, FORMATS[name](clean if name in ("raw.tsv", "headerless.txt") else pairs))) == clean
    )


def test_aligned_files_plain_packed_or_in_a_folder(tmp_path):
    assert read(write_parallel(tmp_path / "train", PAIRS)) == read(tmp_path) == PAIRS
    with zipfile.ZipFile(tmp_path / "moses.zip", "w") as archive:
        for language in ("en", "hi"):
            text = (tmp_path / f"train.{language}").read_text()
            archive.writestr(f"Corpus.en-hi.{language}", text)
            saved(tmp_path / f"packed.{language}.gz", gzip.compress(("\ufeff" + text.replace("\n", "\r\n")).encode()))
    assert read(tmp_path / "packed") == read(tmp_path / "moses.zip") == PAIRS


@pytest.mark.parametrize("inside", ["\r", "\u2028", "\x85", "\f"])
def test_a_break_inside_a_line_keeps_the_sides_matched(inside, tmp_path):
    pairs = [(f"one{inside}more", "एक"), ("two", "दो"), ("three", f"तीन{inside}और")]
    assert read(write_parallel(tmp_path / "c", pairs)) == [("one more", "एक"), ("two", "दो"), ("three", "तीन और")]


@pytest.mark.parametrize("nested", [False, True])
def test_hugging_face_data_sets_of_each_row_shape(nested, tmp_path):
    import datasets

    rows = [{"translation": item} if nested else item for item in records(PAIRS)]
    (tmp_path / "files").mkdir()
    saved(tmp_path / "files/train.jsonl", json_lines(rows))
    saved(tmp_path / "files/test.jsonl", json_lines(rows[:2]))
    datasets.DatasetDict(train=datasets.Dataset.from_list(rows)).save_to_disk(tmp_path / "saved")
    assert read(f"hf:{tmp_path}/files") == read(f"hf:{tmp_path}/saved") == read(tmp_path / "saved") == PAIRS
    assert read(f"hf:{tmp_path}/files::test") == PAIRS[:2]
    with pytest.raises(UserError, match="has no split dev, only train"):
        read(f"hf:{tmp_path}/saved::dev")


def test_several_corpora_are_read_in_order(tmp_path):
    first, second = saved(tmp_path / "a.tmx", tmx(PAIRS[:4])), write_parallel(tmp_path / "b", PAIRS[4:])
    assert read(f"[{first}, {second}]") == PAIRS


def test_a_zip_with_several_tables_needs_a_name(tmp_path):
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.writestr("news.tsv", tabs(PAIRS[:2]))
        archive.writestr("talks.tsv", tabs(PAIRS[2:]))
    with pytest.raises(UserError, match=r"holds news\.tsv, talks\.tsv"):
        read(tmp_path / "two.zip")
    assert read(tmp_path / "two.zip/talks.tsv") == PAIRS[2:]


@pytest.mark.parametrize("name", ["comma.csv", "raw.tsv", "list.json"])
def test_another_encoding_is_refused_until_it_is_named(name, tmp_path):
    file = saved(tmp_path / name, FORMATS[name](PAIRS).encode("utf-16"))
    with pytest.raises(UserError, match=rf"{name}, line 1: .*data\.encoding"):
        read(file)
    assert read(file, "data.encoding=utf-16") == PAIRS


def test_tmx_follows_its_declared_encoding_and_drops_formatting_codes(tmp_path):
    text = tmx(PAIRS, encoding="UTF-16").replace("train", '<bpt i="1">&lt;b&gt;</bpt><hi>train</hi><ept i="1">}</ept>')
    assert read(saved(tmp_path / "m.tmx", text.encode("utf-16"))) == PAIRS
    with pytest.raises(UserError, match="both en and ne, only en, hi"):
        read(tmp_path / "m.tmx", "data.target_lang=ne")


def test_a_workbook_gives_every_sheet_with_pairs_and_numbers_as_shown(tmp_path):
    sheets = {"About": [["Made in May"]], "One": [HEADER, *PAIRS], "Two": [HEADER[::-1], ("००७", 7), ("तीन", 3.0)]}
    book = openpyxl.load_workbook(saved(tmp_path / "b.xlsx", workbook(**sheets)))
    book["Two"]["B2"].number_format = "000"
    book.save(tmp_path / "b.xlsx")
    assert read(tmp_path / "b.xlsx") == [*PAIRS, ("007", "००७"), ("3", "तीन")]
    assert read(tmp_path / "b.xlsx/One") == PAIRS


@pytest.mark.parametrize("name", ["list.json", "flat.jsonl", "memory.tmx", *BINARY_FORMATS])
def test_a_file_that_was_cut_short_is_refused(name, tmp_path):
    with pytest.raises(UserError, match=name):
        read(saved(tmp_path / name, FORMATS[name](PAIRS)[:-30]))


@pytest.mark.parametrize(
    ("name", "language", "count"),
    [
        ("user_files/manythings_attribution_hin.txt", "hi", 200),
        ("user_files/three_languages_quoted.csv", "hi", 199),
        ("user_files/hvg_headerless_7col.txt", "hi", 200),
        ("user_files/iitb_first10k_hindi_first.xlsx", "hi", 10_000),
        ("user_files/tico19_en-ne.tmx.zip", "ne", 3071),
        ("user_files/hf_translation_en-ro.json", "ro", 16),
        ("tatoeba_en_hi.tsv", "hi", 3116),
    ],
)
def test_files_as_people_saved_them(real_data, name, language, count):
    pairs = read(real_data / name, f"data.target_lang={language}")
    marks = "ăîșț" if language == "ro" else "ािेक"
    assert len(pairs) == count and not any("CC-BY" in source or "token_id" in source for source, _ in pairs)
    assert sum(set(marks).isdisjoint(s) and not set(marks).isdisjoint(t) for s, t in pairs) > 0.85 * count
