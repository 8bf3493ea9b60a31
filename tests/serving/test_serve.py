import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

import pytest
import requests
import torch
import uvicorn
from benchmark_serving import ask_all, serving
from libretranslatepy import LibreTranslateAPI
from models import random_saved
from playwright.sync_api import expect
from runs import ROOT

from nmt import Translator
from nmt.corpus.demo import demo_corpus
from nmt.serving.api import make_app
from nmt.serving.batcher import MOST_WAITING
from nmt.serving.server import listen
from nmt.translation.backends.transformer import TransformerEngine
from nmt.translation.loading import load_engine

pytestmark = pytest.mark.slow

BOY, HINDI = "The boy reads the book.", "लड़का किताब पढ़ता है।"
SOURCES = [source for source, _ in demo_corpus()["test"]]


@pytest.fixture(scope="module")
def url(trained):
    with serving(trained) as address:
        yield address


@contextmanager
def on_a_thread(engine):
    server = uvicorn.Server(uvicorn.Config(make_app(engine), log_level="critical"))
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def post(url, **query):
    return requests.post(f"{url}/translate", json={"source": "en", "target": "hi", **query})


def test_the_server_uses_its_glossary(tmp_path):
    (tmp_path / "terms.csv").write_text("en,hi\nbook,पुस्तक\n")
    with serving(ROOT / "tests/stored/format-2", "--glossary", tmp_path / "terms.csv") as address:
        assert post(address, q=BOY).json()["translatedText"].startswith("लड़का पुस्तक ")


def test_a_published_client_translates_on_loopback(url):
    client = LibreTranslateAPI(url, api_key="unused")
    assert url.startswith("http://127.0.0.1:") and client.translate(BOY, "en", "hi") == HINDI
    assert client.languages() == [
        {"code": "en", "name": "English", "targets": ["hi"]},
        {"code": "hi", "name": "Hindi", "targets": []},
    ]


def test_lists_lines_alternatives_and_warnings(url):
    answer = post(url, q=[f"{BOY}\r\n\n{BOY} 42", ""], source="auto", alternatives=2).json()
    (first, blank, _), empty = answer["translatedText"][0].split("\n"), answer["translatedText"][1]
    assert (first, blank, empty) == (HINDI, "", "") and [len(own) for own in answer["alternatives"]] == [2, 0]
    assert "line 3: the translation lacks the number 42" in answer["warnings"][0]
    assert [one["language"] for one in answer["detectedLanguage"]] == ["en", "en"]
    form = {"q": (None, BOY), "source": (None, "en"), "target": (None, "hi")}
    assert requests.post(f"{url}/translate", files=form).json() == {"translatedText": HINDI, "warnings": []}


def test_sixteen_clients_each_get_their_own_answers(url, trained):
    assert ask_all(url, SOURCES * 2, 16) == Translator.load(trained).translate(SOURCES) * 2


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ("", 400, "Invalid q"),
        ('{"q": "a"', 400, "Invalid JSON"),
        ('{"q": "a"}', 400, "Invalid target"),
        ('{"q": 5, "target": "hi"}', 400, "Invalid q"),
        ('{"q": "\\ud800", "target": "hi"}', 400, "Invalid"),
        (b'{"q": "\xff", "target": "hi"}', 400, "Invalid"),
        ('{"q": ' + "[" * 100_000, 400, "Invalid JSON"),
        ('{"q": "a", "target": "de"}', 400, "translates en to hi"),
        ('{"q": "a", "source": "hi", "target": "hi"}', 400, "translates en to hi"),
        ('{"q": "a", "target": "hi", "format": "html"}', 400, "Invalid format"),
        ('{"q": "a", "target": "hi", "alternatives": 99}', 400, "Invalid alternatives"),
        (json.dumps({"q": "a" * 20_001, "target": "hi"}), 413, "20,000 characters"),
        (json.dumps({"q": [""] * 1001, "target": "hi"}), 413, "1,000 lines"),
        (" " * 1_100_000, 413, "1,000,000 bytes"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_gets_a_4xx_with_its_reason(body, status, words, url):
    response = requests.post(f"{url}/translate", body)
    assert response.status_code == status and words in response.json()["error"]
    assert post(url, q=BOY).json()["translatedText"] == HINDI


def test_a_full_queue_refuses_at_once_and_those_waiting_share_one_search(trained):
    engine, busy, free, sizes = load_engine(trained), threading.Event(), threading.Event(), []
    translate = engine.translate

    def held(lines, options):
        sizes.append(len(lines))
        busy.set()
        free.wait(60)
        return translate(lines, options)

    engine.translate = held
    with on_a_thread(engine) as url, ThreadPoolExecutor(MOST_WAITING + 6) as pool:
        first = pool.submit(post, url, q=BOY)
        assert busy.wait(60)
        rest = [pool.submit(post, url, q=BOY) for _ in range(MOST_WAITING + 5)]
        refused = [future.result() for future in islice(as_completed(rest, 60), 5)]
        free.set()
        assert [(one.status_code, one.headers["Retry-After"]) for one in refused] == [(429, "1")] * 5
        assert sum(one.result().json().get("translatedText") == HINDI for one in [first, *rest]) == MOST_WAITING + 1
    assert sizes == [1, MOST_WAITING]


def test_the_target_language_chooses_the_tag():
    saved = random_saved(tie="none")
    tags = {"bt": "hi", "": "hi", "nepali": "ne"}
    engine = TransformerEngine(replace(saved, info=replace(saved.info, tags=tags)), torch.device("cpu"))
    expected = [one.text for one in engine.translate([BOY, f"<nepali> {BOY}", f"<bt> {BOY}"])]
    with on_a_thread(engine) as url:
        assert [post(url, q=BOY, target=code).json()["translatedText"] for code in ("hi", "ne")] == expected[:2]
    assert len(set(expected)) == 3


def test_a_port_in_use_and_a_missing_extra_are_explained(nmt, trained, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = nmt("serve", trained, "--port", taken.getsockname()[1], expect=2)
    assert "Try another --port" in outcome.err
    monkeypatch.setattr("nmt.cli.inputs.find_spec", lambda name: None)
    assert "pip install fastapi uvicorn python-multipart" in nmt("serve", trained).err


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_translates_as_you_type(width, url, page):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(url)
    page.get_by_label("English").press_sequentially(BOY)
    expect(page.locator("output")).to_have_text(HINDI, timeout=30_000)
    expect(page.locator("#alternatives li")).to_have_count(3)
    left, right = (page.locator(name).bounding_box() for name in ("textarea", "output"))
    assert (left["y"] == right["y"]) == (width > 700) and right["x"] + right["width"] <= width
    page.fill("textarea", f"{BOY} 42")
    expect(page.locator("#warnings")).to_contain_text("lacks the number 42", timeout=30_000)
    page.fill("textarea", "a" * 20_001)
    expect(page.locator("#warnings")).to_contain_text("at most 20,000 characters", timeout=30_000)


def test_markup_in_a_request_stays_text_even_if_the_model_copies_it(trained, page):
    engine, markup = load_engine(trained), "<script>alert(1)</script><img src=x onerror=alert(2)>"
    engine.tokenizers.target.decode = lambda tokens: f"{markup} {tokens}"
    with on_a_thread(engine) as url:
        page.goto(url)
        page.fill("textarea", markup)
        for part in ("output", "#alternatives"):
            expect(page.locator(part)).to_contain_text(markup, timeout=30_000)
        assert page.locator("main script, img").count() == 0
