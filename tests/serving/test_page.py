"""The server's page, in a real browser."""

import threading
from dataclasses import replace

import pysubs2
import pytest
from playwright.sync_api import expect
from servers import BOY, HINDI, on_a_thread

from nmt import Translator
from nmt.translation.loading import load_engine

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)
TEXT = f"{BOY} The girl reads 42 books. {BOY}\n\n  {BOY}\n\n\n{BOY}"
SUBTITLES = f"1\n00:00:01,000 --> 00:00:02,000\n{BOY}\n\n2\n00:00:08,000 --> 00:00:09,000\nThe girl reads 42 books.\n"
WIDTHS = pytest.mark.parametrize("width", [1280, 360], ids=["desktop", "phone"])


@pytest.fixture(scope="module")
def url(trained):
    with on_a_thread(load_engine(trained)) as address:
        yield address


@pytest.fixture(scope="module")
def expected(trained):
    return "\n".join(Translator.load(trained).translate(TEXT.split("\n")))


def translated(page, url, text=BOY, width=1280):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.set_viewport_size({"width": width, "height": 740})
    page.goto(url)
    page.get_by_label("English").fill(text)
    expect(page.locator(".sentence").first).to_have_text(HINDI)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def copied(page, *keys):
    page.evaluate("navigator.clipboard.writeText('earlier')")
    press(page, *keys)
    return page.evaluate("navigator.clipboard.readText()")


@WIDTHS
def test_warnings_stand_with_their_sentence_and_a_long_texts_translation_stays_in_view(width, url, page):
    translated(page, url, TEXT, width)
    left, right = (page.locator(name).bounding_box() for name in ("textarea", "output"))
    assert (left["y"] == right["y"]) == (width > 700) and right["x"] + right["width"] <= width
    warning = page.locator("output .warnings:visible")
    boxes = [part.bounding_box() for part in (page.locator(".flagged"), warning, page.locator(".sentence").nth(2))]
    assert boxes[0]["y"] < boxes[1]["y"] < boxes[2]["y"] and "position of 42" in warning.inner_text()
    page.fill("textarea", f"{BOY}\n" * 60)
    press(page, "Control+End")
    page.keyboard.insert_text("The girl reads 42 books.")
    expect(page.locator(".flagged")).to_be_in_viewport()
    press(page, "Control+Home")
    expect(page.locator(".sentence").first).to_be_in_viewport()
    page.fill("textarea", "word " * 4001)
    expect(page.locator("#message")).to_contain_text("at most 20,000 characters")


@WIDTHS
def test_three_paragraphs_are_copied_with_their_blank_lines_and_without_warnings(width, url, page, expected):
    translated(page, url, TEXT, width)
    assert copied(page, "Tab", "Enter") == expected  # the button
    assert copied(page, "Tab", "Control+a", "Control+c") == expected
    first, last = page.locator(".sentence").first, page.locator(".sentence").last
    page.click("textarea")
    first.hover(position={"x": 0.5, "y": 8})
    page.mouse.down()
    last.hover(position={"x": last.bounding_box()["width"] - 0.5, "y": 8})
    page.mouse.up()
    assert copied(page, "Control+c") == expected
    first.dblclick(position={"x": 8, "y": 8})
    assert copied(page, "Control+c") == HINDI.split()[0]


def test_the_previous_translation_is_never_copied(url, page):
    translated(page, url)
    page.route("**/page/sentences", lambda route: None)
    page.fill("textarea", "The girl eats the mango.")
    assert copied(page, "Tab", "Control+c") == copied(page, "Control+a", "Control+c") == "earlier"
    expect(page.locator("#message")).to_contain_text("Nothing was copied")


@WIDTHS
def test_an_alternative_is_copied_and_picked_by_keyboard_and_outlasts_typing(width, url, page):
    translated(page, url, f"{BOY} {BOY}", width)
    press(page, "Tab", "Tab", "Tab", "Enter")
    others = page.locator(".alternatives li:visible").all_inner_texts()
    assert len(others) == 3 and HINDI not in others
    assert copied(page, "Tab", "Tab", "Control+c") == others[1]
    assert copied(page, "Enter", "Control+c") == f"{others[1]} {HINDI}"
    page.fill("textarea", f"{BOY} {BOY} {BOY}")
    expect(page.locator(".sentence")).to_have_text([others[1], HINDI, HINDI])
    page.get_by_label("Alternatives").first.click()
    page.get_by_role("button", name=HINDI, exact=True).click()
    expect(page.locator(".sentence")).to_have_text([HINDI] * 3)


@WIDTHS
def test_subtitles_are_translated_and_downloaded_by_keyboard_with_warnings_by_cue(width, url, page, tmp_path):
    (tmp_path / "फ़िल्म.srt").write_text(SUBTITLES)
    page.on("filechooser", lambda chooser: chooser.set_files(tmp_path / "फ़िल्म.srt"))
    translated(page, url, width=width)
    press(page, "Shift+Tab", "Enter")
    expect(page.locator("#problems")).to_contain_text("cue 2 at 00:00:08,000: check the position of 42")
    with page.expect_download() as download:
        press(page, "Tab", "Enter")
    first, second = pysubs2.SSAFile.from_string(download.value.path().read_text())
    assert download.value.suggested_filename == "फ़िल्म_hi.srt"
    assert (first.text, second.start) == (HINDI, 8000) and "42" in second.text
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    expect(page.locator(".sentence")).to_be_in_viewport()


def test_a_refused_file_is_explained(url, page):
    translated(page, url)
    for name, content, words in (
        ("a.json", b"{}", "a.json is JSON"),
        ("a.srt", b" " * 1_000_001, "at most 1,000,000 bytes"),
    ):
        page.set_input_files("#file", {"name": name, "mimeType": "text/plain", "buffer": content})
        expect(page.locator("#progress")).to_contain_text(words)
        assert "keep trying" not in page.inner_text("#progress") and page.locator("#progress a").count() == 0


@WIDTHS
def test_each_failure_is_named_and_the_text_and_the_file_are_translated_after_it(width, trained, page, monkeypatch):
    engine, message = load_engine(trained), page.locator("#message")
    failures = {
        "is busy": lambda patch: patch.setattr("nmt.serving.api.MOST_WAITING", -1),
        "server failed": lambda patch: patch.setattr(engine, "search", lambda *_: 1 / 0),
        "is stopping": lambda patch: patch.setattr("nmt.serving.batcher.Batcher.stopping", True),
    }
    with on_a_thread(engine) as url:
        translated(page, url, width=width)
        for count, (words, fail) in enumerate(failures.items(), 2):
            with monkeypatch.context() as patch:
                fail(patch)
                page.keyboard.insert_text(f" {BOY}")
                page.set_input_files("#file", {"name": "a.srt", "mimeType": "text/plain", "buffer": SUBTITLES.encode()})
                expect(message).to_contain_text(words)
                expect(page.locator("#progress")).to_contain_text(words)
            expect(page.locator(".sentence")).to_have_text([HINDI] * count)
            expect(page.get_by_role("link")).to_have_text("Download a_hi.srt")
            expect(message).to_be_hidden()


@WIDTHS
def test_the_page_keeps_its_text_through_a_reload_and_restarts_with_other_models(width, trained, page):
    engine = load_engine(trained)
    with on_a_thread(engine) as url:
        translated(page, url, width=width)
        page.reload()
        expect(page.locator(".sentence")).to_have_text(HINDI)
    port = int(url.rpartition(":")[2])
    engine.info = replace(engine.info, target_lang="ne")
    with on_a_thread(engine, port=port):  # the page has not seen it go
        press(page, "End")
        page.keyboard.insert_text(f" {BOY}")
        expect(page.locator(".sentence")).to_have_count(2)
        expect(page.locator("#target")).to_have_text("Nepali")
    page.keyboard.insert_text(f" {BOY}")
    expect(page.locator("#message")).to_contain_text("does not answer")
    engine.info = replace(engine.info, source_lang="de", target_lang="mr")
    with on_a_thread(engine, port=port):
        expect(page.locator(".sentence")).to_have_count(3)
        expect(page.get_by_label("German")).to_have_value(" ".join([BOY] * 3))
        expect(page.locator("#message")).to_be_hidden()


def test_a_hung_server_is_reported_and_the_old_translation_goes(trained, page):
    engine, released = load_engine(trained), threading.Event()
    with on_a_thread(engine) as url:
        translated(page, url)
        tag_for = engine.tag_for  # it is called on the server's own thread
        engine.tag_for = lambda language: released.wait(60) and tag_for(language)
        try:
            page.fill("textarea", f"{BOY} {BOY}")
            expect(page.locator("#message")).to_contain_text("does not answer")
            expect(page.locator("output")).to_be_empty()
        finally:
            released.set()
        expect(page.locator(".sentence")).to_have_count(2)


def test_the_page_works_where_storage_is_blocked(url, page):
    page.add_init_script("Object.defineProperty(window, 'sessionStorage', {get() { throw new DOMException('no'); }})")
    translated(page, url)


def test_markup_in_a_request_stays_text_even_if_the_model_copies_it(trained, page):
    engine, markup = load_engine(trained), "<script>alert(1)</script><img src=x onerror=alert(2)>"
    engine.tokenizers.target.decode = lambda tokens: f"{markup} {tokens}"
    with on_a_thread(engine) as url:
        page.goto(url)
        page.fill("textarea", f"{BOY} {markup}")
        page.set_input_files("#file", {"name": "<img src=x>.txt", "mimeType": "text/plain", "buffer": b"A <img> boy."})
        for part in (".sentence", ".alternatives"):
            expect(page.locator(part).first).to_contain_text(markup)
        expect(page.get_by_role("link")).to_contain_text("<img src=x>")
        assert page.locator("main script, img").count() == 0
