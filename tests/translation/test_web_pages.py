"""HTML, read back by html5lib and by a browser. The pages are model-written."""

import sys

import pytest
from documents import HOSTILE, elements_of, scrambler, seen_by_model, translated
from hypothesis import given
from hypothesis import strategies as st


def page_in(language, text, source="en"):
    return translated("html", text, languages=(source, language)).text


@pytest.mark.parametrize(
    ("text", "seen"),
    [
        ("<div><a href=1>Our work</a>\n<a href=2><b>Your</b> cart</a></div>", ["Our work", "◊Your◊ cart"]),
        ("<nav><a>Home</a> <span>News</span> <a>Shop</a></nav>", ["Home", "◊News◊", "Shop"]),
        ("<p>Made here | <a>Terms</a> · <a>Help</a>", ["Made here |", "Terms", "Help"]),
        ("<p>Since 1990 <a>Terms</a> <a>Help</a>", ["Since 1990", "Terms", "Help"]),
        ("<p><a>crows</a>, <a>owls</a>", ["crows", "owls"]),
        ("<p>See <a>crows</a>, <a>owls</a> and <a>kites</a>", ["See ◊crows◊, ◊owls◊ and ◊kites◊"]),
        ("<p>The <a>Indian</a> <a>crow</a> is grey.", ["The ◊Indian◊ ◊crow◊ is grey."]),
        ("<p>A crow sits<br>\n on the roof.<br>It caws.", ["A crow sits on the roof.", "It caws."]),
        ("<p>Asha Stores<br>12 Hill Road<br>Pune", ["Asha Stores", "12 Hill Road", "Pune"]),
        ("<p>Press <svg><title>Icon</title><path d=''/></svg> now", ["Press ◊ now"]),
        ("<p>They say <i lang=fr>bon appétit</i> here", ["They say ◊ here"]),
        ("<div translate=NO>Acme <p translate=yes>Read</p> Acme</div>", ["Read"]),
        ("<ul><li class=notranslate><b>Acme<li>Read</ul><p translate=no>Acme<div>Go</div>", ["Read", "Go"]),
        ("<b><pre></b>code</pre><noscript><p>Turn it on</noscript>", ["Turn it on"]),
        ('<html xmlns="x"><script src="a"/><title>A crow</title>', ["A crow"]),
        ('{% if a %}Hello {{ user.name }}{% else %}Sign in{% endif %}<?php $a->b("c") ?>', ["Hello ◊", "Sign in"]),
        ("<textarea placeholder=Name>Typed</textarea><iframe title=Map></iframe>", ["Name", "Map"]),
        ("<meta property=og:title content=Crows><meta name=author content=Asha>", ["Crows"]),
        ("<p><i class=icon></i> About 10<sup>24</sup> kg", ["◊ About 10◊ kg"]),
        ("Before <![x after> it", ["Before ◊ it"]),
    ],
)
def test_what_the_model_is_given(text, seen):
    assert seen_by_model("html", text) == seen
    assert page_in("en", text).lower().replace('"', "") == text.lower().replace('"', "").replace(
        "<html", "<html lang=en"
    )


@pytest.mark.parametrize(
    ("answer", "expected"),
    [("x {} {} y z", "x <a>y</a> z"), ("x y {}{}.", "x <a>y</a>."), ("x, {}{}", "x, <a>the crow</a>")],
)
def test_a_link_is_never_left_without_words(answer, expected):
    assert translated("html", "See <a>the crow</a>", lambda text: answer.format(text[4], text[-1])).text == expected


FORM = """<form><select name=a><optgroup label=Birds><option> Grey
 crow &amp; "owl"<option value=k label=Kite>A kite</optgroup></select><input list=b name=c value=Typed>
<input type=RESET name=d value=Clear><input type=submit value='Send it'>
<input type=submit name=do value=Save><button name=e value=Stop>Stop it</button></form>"""


def test_a_forms_labels_are_translated_and_it_submits_what_it_did():
    result = translated("html", FORM)
    assert all(f'"{label}"' in result.text for label in ("BIRDS", "KITE", "CLEAR", "SEND IT"))
    assert "GREY CROW" in result.text and elements_of(result.text) == elements_of(FORM)
    assert [warning[:42] for warning in result.warnings] == ["line 4: the form submits the label 'Save',"]


def test_a_browser_submits_the_same_and_lays_urdu_out_from_the_right(page):
    script = """() => [[...new FormData(document.forms[0], document.querySelector('[name=do]'))],
        ...['form', 'pre'].map(tag => getComputedStyle(document.querySelector(tag)).direction)]"""
    source = f"<!doctype html><body dir=ltr><pre>f(x)</pre>{FORM}"
    page.set_content(source)
    submitted, *_ = page.evaluate(script)
    page.set_content(page_in("ur", source))
    assert page.evaluate(script) == [submitted, "rtl", "ltr"] and len(submitted) == 3


@pytest.mark.parametrize(
    ("languages", "text", "expected"),
    [
        (("en", "ur"), "<html lang=en>", '<html dir="rtl" lang="ur">'),
        (("en", "ar"), "<html DIR=ltr><p dir=ltr lang=en-GB>", '<html lang="ar" DIR="rtl"><p dir="rtl" lang="ar">'),
        (("ur", "en"), "<html dir=rtl><p dir=ltr>", '<html lang="en" dir="ltr"><p dir=ltr>'),
        (("en", "ur"), "<span dir=ltr>1</span>", "<span dir=ltr>1</span>"),
        (("en", "ur_Latn"), "<!doctype html>", '<!doctype html><html lang="ur-Latn">'),
        (("en", "hi"), "<meta charset=latin1>", '<meta charset="utf-8">'),
    ],
)
def test_a_page_says_its_new_language_and_direction(languages, text, expected):
    assert translated("html", text, languages=languages).text == expected


@pytest.mark.parametrize("rest", ['<a href="x>Two', "<!-- <p>Two</p>", "<script>Two", "<textarea><p>Two"])
def test_what_swallows_the_rest_of_a_page_is_named(rest):
    result = translated("html", f"<p>One\n{rest}")
    assert result.text == f"<p>ONE\n{rest}" and result.warnings[0].startswith("line 2: ")


TAGS = ["a href=x", "b", "i title=Crow", "span", "code", "p", "div", "li", "span translate=no", "nav", "pre"]
SOUP = [*(f"<{tag}>" for tag in TAGS), *(f"</{tag.split()[0]}>" for tag in TAGS), "<br>", "<img alt=Owl>", "<!---->"]


@given(
    st.lists(st.sampled_from(SOUP + ["a grey crow ", " | ", "&lt;", " "] * 4), max_size=25),
    st.randoms(use_true_random=False),
)
def test_malformed_pages_keep_their_elements(parts, rng):
    text = "".join(parts)
    assert elements_of(translated("html", text, scrambler(rng, HOSTILE)).text)[0] == elements_of(text)[0]


@pytest.mark.parametrize("unit", ["<div>a</span>", "<b>a</i>", "<li><b>a</p>", "<option>a", "<a>a</a> "])
def test_ten_times_the_malformed_page_takes_ten_times_the_steps(unit):
    def steps(count):
        taken = 0

        def step(*_):
            nonlocal taken
            taken += 1
            return step

        before = sys.gettrace()
        sys.settrace(step)
        try:
            page_in("hi", unit * count)
        finally:
            sys.settrace(before)
        return taken

    steps(2)
    assert steps(400) < 11 * steps(40)
