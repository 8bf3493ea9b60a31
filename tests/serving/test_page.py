"""The server's page, in a real browser."""

import os
import signal

import pytest
from benchmark_serving import server_process
from playwright.sync_api import expect
from servers import BOY, HINDI, on_a_thread

from nmt import Translator
from nmt.translation.loading import load_engine

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)
TEXT = f"{BOY} The girl reads 42 books. {BOY}\n\n  {BOY}"


@pytest.fixture(scope="module")
def url(trained):
    with on_a_thread(load_engine(trained)) as address:
        yield address


def translated(page, url, text=BOY):
    page.goto(url)
    page.get_by_label("English").fill(text)
    expect(page.locator(".sentence").first).to_have_text(HINDI)


@pytest.mark.parametrize("width", [1280, 360])
def test_warnings_and_alternatives_stand_with_their_sentence_and_the_box_grows(width, url, page):
    page.set_viewport_size({"width": width, "height": 800})
    translated(page, url, TEXT)
    left, right = (page.locator(name).bounding_box() for name in ("textarea", "output"))
    assert (left["y"] == right["y"]) == (width > 700) and right["x"] + right["width"] <= width
    flagged, warning, following = (
        page.locator(name).bounding_box() for name in (".flagged", ".warnings", ".warnings + .sentence")
    )
    assert flagged["y"] < warning["y"] < following["y"] and "42 is a guess" in page.inner_text(".warnings")
    page.get_by_label("Alternatives").first.press("Enter")
    others = page.locator(".alternatives li:visible").all_inner_texts()
    assert len(others) == 3 and all(text.count("।") <= 1 and text != HINDI for text in others)
    page.fill("textarea", f"{BOY}\n" * 30)
    assert page.evaluate("text.scrollHeight <= text.offsetHeight && text.offsetHeight > 900")
    page.fill("textarea", "word " * 4001)
    expect(page.locator("#message")).to_contain_text("at most 20,000 characters")


@pytest.mark.parametrize(
    "keys", [["Tab", "Enter"], ["Tab", "Tab", "Control+a", "Control+c"]], ids=["button", "selection"]
)
def test_the_keyboard_copies_exactly_what_the_command_would_give(keys, url, page, trained):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    translated(page, url, TEXT)
    page.evaluate("navigator.clipboard.writeText('')")
    for key in keys:
        page.keyboard.press(key)
    expected = "\n".join(Translator.load(trained).translate(TEXT.split("\n")))
    assert page.evaluate("navigator.clipboard.readText()") == expected


def test_the_page_keeps_its_text_and_recovers_from_a_failed_start_and_a_restart(trained, page):
    engine = load_engine(trained)
    with on_a_thread(engine) as url:
        translated(page, url)
        page.route("**/languages", lambda route: route.abort())
        page.reload()
        expect(page.locator("#message")).to_contain_text("does not answer")
        page.unroute("**/languages")
        expect(page.locator(".sentence")).to_have_text(HINDI)
    page.fill("textarea", f"{BOY} {BOY}")
    expect(page.locator("#message")).to_contain_text("does not answer")
    with on_a_thread(engine, port=int(url.rpartition(":")[2])):
        expect(page.locator(".sentence")).to_have_count(2)
        expect(page.locator("#message")).to_be_hidden()


def test_a_hung_server_is_reported_and_the_old_translation_goes(trained, page):
    with server_process(trained) as (process, url):
        translated(page, url)
        os.kill(process.pid, signal.SIGSTOP)
        try:
            page.fill("textarea", f"{BOY} {BOY}")
            expect(page.locator("#message")).to_contain_text("does not answer")
            expect(page.locator("output")).to_be_empty()
        finally:
            os.kill(process.pid, signal.SIGCONT)
        expect(page.locator(".sentence")).to_have_count(2)


def test_markup_in_a_request_stays_text_even_if_the_model_copies_it(trained, page):
    engine, markup = load_engine(trained), "<script>alert(1)</script><img src=x onerror=alert(2)>"
    engine.tokenizers.target.decode = lambda tokens: f"{markup} {tokens}"
    with on_a_thread(engine) as url:
        page.goto(url)
        page.fill("textarea", f"{BOY} {markup}")
        for part in (".sentence", ".alternatives"):
            expect(page.locator(part).first).to_contain_text(markup)
        assert page.locator("main script, img").count() == 0
