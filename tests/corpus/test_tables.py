import pytest
from tables import PAIRS, delimited, read, saved, tabs, workbook

from nmt.runtime.errors import UserError

GERMAN = [("Good morning", "Guten Morgen"), ("Thank you very much", "Vielen Dank"), ("See you soon", "Bis bald")]
PLAIN = [pair for pair in PAIRS if '"' not in pair[0] and "," not in pair[0]]
LAYOUTS = {
    "reversed": [("HINDI", "english"), *((t, s) for s, t in PAIRS)],
    "long labels": [("source", "english_sentence", "Hindi Sentence"), *(("ted", *pair) for pair in PAIRS)],
    "pandas index": [("", "en", "hi"), *((str(n), *pair) for n, pair in enumerate(PAIRS))],
    "pandas numbers": [("", "0", "1"), *((str(n), *pair) for n, pair in enumerate(PAIRS))],
    "ids": [("en_id", "en_text", "hi_id", "hi_text"), *((f"e{n}", s, f"h{n}", t) for n, (s, t) in enumerate(PAIRS))],
    "notes": [("English", "Hindi", "Hindi notes"), *((*pair, pair[1] + " ठीक") for pair in PAIRS)],
    "generic labels": [("target", "source"), *((t, s) for s, t in PAIRS)],
    "one language named": [("English", "Translation"), *PAIRS],
    "native names": [("अंग्रेज़ी", "हिंदी"), *PAIRS],
    "title": [("My English-Hindi corpus",), (), ("English", "Hindi"), *PAIRS],
    "title like a header": [("Hindi", "English sentences for class"), ("English", "Hindi"), *PAIRS],
    "title with details": [("Report",), ("Exported", "2026-05-01"), ("", ""), ("English", "Hindi"), *PAIRS],
    "repeated header": [("en", "hi"), *PAIRS[:4], ("", ""), ("en", "hi"), *PAIRS[4:]],
    "no header": [(str(n), t, s, f"CC-BY 2.0 Attribution: #{n}") for n, (s, t) in enumerate(PAIRS)],
    "empty columns": [("", "en", "hi", ""), *(("", *pair, "") for pair in PAIRS)],
}
WRITERS = {"t.csv": delimited, "t.tsv": tabs, "t.xlsx": lambda rows: workbook(Sheet=rows)}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_two_columns_are_found(layout, name, tmp_path):
    assert read(saved(tmp_path / name, WRITERS[name](LAYOUTS[layout]))) == PAIRS


def test_the_choice_is_said(nmt, tmp_path):
    outcome = nmt("pairs", "en_hi", f"data.train={saved(tmp_path / 't.csv', delimited(LAYOUTS['reversed']))}")
    assert "en from column 2 (english), hi from column 1 (HINDI)" in outcome.err


@pytest.mark.parametrize("first", [("Hi", "नमस्ते"), ("Hindi and English", "हिंदी और अंग्रेज़ी"), ("English", "अंग्रेज़ी")])
def test_a_first_pair_that_names_a_language_is_not_a_header(first, tmp_path):
    assert read(saved(tmp_path / "t.tsv", tabs([first, *PAIRS]))) == [first, *PAIRS]


def test_two_columns_in_one_script_need_a_header_or_a_setting(tmp_path):
    file = saved(tmp_path / "t.tsv", tabs(GERMAN))
    with pytest.raises(UserError, match=r"(?s)column 1: 'Good morning'.*column 2: 'Guten Morgen'.*data\.source_column"):
        read(file, "data.target_lang=de")
    assert read(file, "data.target_lang=de", "data.source_column=1") == GERMAN
    for header in (("en", "Deutsch"), ("source", "target")):
        assert read(saved(file, tabs([header, *GERMAN])), "data.target_lang=de") == GERMAN
    file = saved(file, tabs([("left", "right"), *GERMAN]))
    assert read(file, "data.target_lang=de", "data.source_column=Left", "data.target_column=right") == GERMAN


def test_two_columns_for_one_language_are_ambiguous(tmp_path):
    file = saved(
        tmp_path / "t.csv", delimited([("English", "Hindi draft", "Hindi final"), *((s, t + "?", t) for s, t in PAIRS)])
    )
    with pytest.raises(UserError, match=r"(?s)Hindi draft.*Hindi final.*data\.target_column"):
        read(file)
    assert read(file, "data.target_column=hindi final") == PAIRS


def test_a_column_in_another_language_of_the_same_script_is_not_taken(tmp_path):
    with pytest.raises(UserError, match="no column looks like the target language, hi"):
        read(saved(tmp_path / "t.csv", delimited([("English", "Marathi"), *PAIRS])))


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(
    "strays",
    [
        [('"It never closes', "यह बंद नहीं होता"), ("Plain", "सादा")],
        [('"It opens here', "यहाँ खुलता है"), ("Plain", "सादा"), ('and closes here"', "और यहाँ बंद")],
        [("It opens there", '"वहाँ खुलता है'), ("and closes there", 'और वहाँ बंद"')],
        [('"It opens first', "पहले खुलता है"), ("and closes last", 'अंत में बंद"')],
        [('"It opens and closes', 'एक ही पंक्ति में"')],
    ],
)
def test_a_stray_quote_never_merges_rows(strays, separator, tmp_path):
    pairs = [pair for pair in [*PLAIN[:3], *strays, *PLAIN[3:]] if separator not in pair[0]]
    text = "".join(separator.join(row) + "\n" for row in [("en", "hi"), *pairs])
    assert read(saved(tmp_path / "t.csv", text)) == pairs


def test_quoted_speech_in_a_raw_tsv_keeps_its_quotes(tmp_path):
    pairs = [*PLAIN, ('"Hello."', '"नमस्ते।"')]
    assert read(saved(tmp_path / "t.tsv", tabs(pairs))) == pairs


def test_a_line_break_in_a_quoted_cell_is_a_space(tmp_path):
    file = saved(
        tmp_path / "t.csv",
        delimited([("en", "hi"), ("Well, then\ngo", "तो\n\nजाओ"), ("Well, then\ngo", "जाओ"), *PAIRS]),
    )
    assert read(file) == [("Well, then go", "तो जाओ"), ("Well, then go", "जाओ"), *PAIRS]


@pytest.mark.parametrize("row", ["Yes, please,Ja bitte", '"One,Eins\nTwo",Zwei'])
def test_a_row_that_cannot_be_told_apart_stops_unless_skipped(row, nmt, tmp_path):
    file = saved(tmp_path / "t.csv", delimited([("en", "de"), *GERMAN]) + row + "\n")
    with pytest.raises(UserError, match=r"line 5: .*data\.skip_bad_rows"):
        read(file, "data.target_lang=de")
    outcome = nmt("pairs", f"data.train={file}", "data.target_lang=de", "data.skip_bad_rows=true")
    assert len(outcome.out.splitlines()) == 3 and "1 malformed" in outcome.err
