import json
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from itertools import islice

import pytest
import requests
import torch
from benchmark_serving import ask_all, send_and_wait, server_process, serving
from libretranslatepy import LibreTranslateAPI
from models import random_saved
from runs import ROOT, wait_until
from servers import BOY, HINDI, on_a_thread, post

from nmt import Translator
from nmt.corpus.demo import demo_corpus
from nmt.serving.api import MOST_WAITING
from nmt.serving.batcher import Batcher
from nmt.translation.backends.transformer import TransformerEngine
from nmt.translation.engine import Options
from nmt.translation.loading import load_engine

pytestmark = pytest.mark.slow

SOURCES = [source for source, _ in demo_corpus()["test"]]
LARGE = " ".join(SOURCES * 9)[:20_000]


@pytest.fixture(scope="module")
def url(trained):
    with on_a_thread(load_engine(trained)) as address:
        yield address


def test_the_command_serves_on_loopback_with_its_glossary_and_to_named_origins_alone(url, tmp_path):
    def preflight(address, origin):
        asking = {
            "Origin": origin,
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "content-type",
        }
        return requests.options(f"{address}/translate", headers=asking).headers.get("Access-Control-Allow-Origin")

    (tmp_path / "terms.csv").write_text("en,hi\nbook,पुस्तक\n")
    options = "--glossary", tmp_path / "terms.csv", "--allow-origin", "https://named.example/"
    with serving(ROOT / "tests/stored/format-2", *options) as address:
        assert address.startswith("http://127.0.0.1:")
        assert post(address, q=BOY).json()["translatedText"].startswith("लड़का पुस्तक ")
        assert preflight(address, "https://named.example") == "https://named.example"
        assert preflight(address, "https://other.example") is None is preflight(url, "https://named.example")


def test_a_published_client_translates(url):
    client = LibreTranslateAPI(url, api_key="unused")
    assert client.translate(BOY, "en", "hi") == HINDI
    assert client.languages() == [
        {"code": "en", "name": "English", "targets": ["hi"]},
        {"code": "hi", "name": "Hindi", "targets": []},
    ]


def test_lists_lines_alternatives_and_warnings(url):
    answer = post(url, q=[f"{BOY}\r\n\nThe boy reads 42 books.", ""], source="auto", alternatives=2).json()
    (first, blank, _), empty = answer["translatedText"][0].split("\n"), answer["translatedText"][1]
    assert (first, blank, empty) == (HINDI, "", "") and [len(own) for own in answer["alternatives"]] == [2, 0]
    assert answer["warnings"][0][0].startswith("line 3: check the position of 42")
    assert [one["language"] for one in answer["detectedLanguage"]] == ["en", "en"]
    form = {"q": (None, BOY), "source": (None, "en"), "target": (None, "hi")}
    assert requests.post(f"{url}/translate", files=form).json() == {"translatedText": HINDI, "warnings": []}


def test_sixteen_clients_each_get_their_own_answers(url, trained):
    assert ask_all(url, SOURCES[:80] * 2, 16) == Translator.load(trained).translate(SOURCES[:80]) * 2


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
        ('{"q": "a", "target": "hi", "format": "pdf"}', 400, "Invalid format"),
        ('{"q": "a", "target": "hi", "alternatives": 99}', 400, "Invalid alternatives"),
        (json.dumps({"q": "a" * 20_001, "target": "hi"}), 413, "20,000 characters"),
        (json.dumps({"q": [""] * 1001, "target": "hi"}), 413, "1,000 lines"),
        (" " * 1_100_000, 413, "20,000 characters of text, or a file within 1,000,000 bytes"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_gets_a_4xx_with_its_reason(body, status, words, url):
    response = requests.post(f"{url}/translate", body)
    assert response.status_code == status and words in response.json()["error"]
    assert post(url, q=BOY).json()["translatedText"] == HINDI


def held(engine):
    """Makes each search wait for a permit. Returns the permits, and the sources of each search."""
    search, permits, searches = engine.search, threading.Semaphore(0), []

    def waiting(sources, *more):
        searches.append(sources)
        assert permits.acquire(timeout=60)
        return search(sources, *more)

    engine.search = waiting
    return permits, searches


def test_a_full_queue_refuses_at_once_and_those_waiting_share_searches(trained):
    permits, searches = held(engine := load_engine(trained))
    with on_a_thread(engine) as url, ThreadPoolExecutor(MOST_WAITING + 6) as pool:
        first = pool.submit(post, url, q=BOY)
        wait_until(lambda: searches)
        rest = [pool.submit(post, url, q=BOY) for _ in range(MOST_WAITING + 5)]
        refused = [future.result() for future in islice(as_completed(rest, 60), 5)]
        permits.release(100)
        assert [(one.status_code, one.headers["Retry-After"]) for one in refused] == [(429, "1")] * 5
        assert sum(one.result().json().get("translatedText") == HINDI for one in [first, *rest]) == MOST_WAITING + 1
    assert len(searches) < 6


def test_a_short_request_has_the_next_turn_and_abandoned_work_is_dropped(trained, monkeypatch):
    permits, searches = held(engine := load_engine(trained))
    jobs, search = [], Batcher.search
    monkeypatch.setattr(Batcher, "search", lambda batcher, *more: jobs.append(batcher) or search(batcher, *more))
    with on_a_thread(engine) as url, ThreadPoolExecutor() as pool:
        large = [send_and_wait(url, LARGE) for _ in range(3)]
        wait_until(lambda: len(jobs) == 3)
        short = pool.submit(post, url, q=BOY)
        wait_until(lambda: len(jobs) == 4)
        permits.release(2)
        assert short.result(60).json()["translatedText"] == HINDI
        assert sum(map(len, searches[0])) <= 512 and len(searches[1]) == 1
        for connection in large:
            connection.close()
        wait_until(lambda: all(job.answer.done() for job in jobs[0]._jobs))
        permits.release(100)
        assert post(url, q=BOY).json()["translatedText"] == HINDI and len(searches) <= 4


def test_ctrl_c_ends_a_busy_server_without_finishing_its_work_or_a_traceback(trained):
    with server_process(trained) as (process, url):
        busy, unfinished = [send_and_wait(url, LARGE) for _ in range(20)], send_and_wait(url, BOY, held_back=3)
        assert post(url, q=BOY).ok
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130 and "Traceback" not in process.stderr.read()
        assert all(connection.recv(20).startswith(b"HTTP/1.1 503") for connection in [*busy, unfinished])


def test_html_as_mastodon_sends_it(url):
    answer = post(
        url, q=[f'<p>{BOY}</p><p><a href="x?a&amp;b" translate="no">@boy</a></p>', ""], format="html", api_key=None
    )
    assert answer.json()["translatedText"] == [f'<p>{HINDI}</p><p><a href="x?a&amp;b" translate="no">@boy</a></p>', ""]


def test_detection_health_and_settings(url):
    client = LibreTranslateAPI(url)
    assert [client.detect(text) for text in (BOY, HINDI)] == [
        [{"confidence": 100, "language": c}] for c in ("en", "hi")
    ]
    assert client.detect("Привет") == [{"confidence": 0, "language": "en"}]
    assert requests.get(f"{url}/health").json() == {"status": "ok"}
    assert ".srt" in requests.get(f"{url}/frontend/settings").json()["supportedFilesFormat"]


@pytest.mark.parametrize(
    ("name", "form"),
    [("a.txt", "{}\n\n"), ("फ़िल्म.srt", "1\r\n00:00:01,000 --> 00:00:02,000\r\n{}\r\n\r\n"), ("../a.html", "<p>{}</p>")],
)
def test_a_file_is_translated_and_then_downloaded(name, form, url):
    def upload(filename, content):
        return requests.post(
            f"{url}/translate_file", {"source": "en", "target": "hi"}, files={"file": (filename, content)}
        )

    download = requests.get(upload(name, form.format(BOY)).json()["translatedFileUrl"])
    assert download.content.decode() == form.format(HINDI)
    assert (
        download.headers["Content-Disposition"].startswith("attachment")
        and ".." not in download.headers["Content-Disposition"]
    )
    assert "must end in" in upload("a.abc", "x").json()["error"] and "pandoc" in upload("a.md", "x").json()["error"]
    assert "nmt translate --format text" in upload("a.txt", '{"a": "b"}').json()["error"]
    assert "UTF-8" in upload(name, b"\xff").json()["error"]
    assert requests.get(f"{url}/download_file/other").status_code == 404


def test_alternatives_never_change_the_translation():
    engine = TransformerEngine(random_saved(tie="none"), torch.device("cpu"))
    usual, wider = (engine.translate(SOURCES[:8], Options(n_best=count)) for count in (1, 11))
    with on_a_thread(engine) as url:
        found = post(url, q=SOURCES[:8], alternatives=10).json()["translatedText"]
    assert found == [one.text for one in usual] != [one.text for one in wider]


def test_the_target_language_chooses_the_tag():
    saved = random_saved(tie="none")
    tags = {"bt": "hi", "": "hi", "simple": "zh-Hans", "classic": "zh-Hant"}
    engine = TransformerEngine(replace(saved, info=replace(saved.info, tags=tags)), torch.device("cpu"))
    asked, prepare = [], engine.prepare
    engine.prepare = lambda lines, options: asked.append(options.tag) or prepare(lines, options)
    with on_a_thread(engine) as url:
        assert all(post(url, q=BOY, target=code).ok for code in ("hi", "zh", "zh-Hant", "zh-TW"))
        listed = requests.get(f"{url}/languages").json()
    assert asked == ["", "simple", "classic", "classic"]
    assert listed[0]["targets"] == ["hi", "zh-Hans", "zh-Hant"] and listed[3]["name"] == "Chinese (Traditional)"


def test_a_port_in_use_and_a_missing_extra_are_explained(nmt, trained, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = nmt("serve", trained, "--port", taken.getsockname()[1], expect=2)
    assert "Try another --port" in outcome.err
    monkeypatch.setattr("nmt.runtime.errors.find_spec", lambda name: None)
    assert "pip install fastapi uvicorn python-multipart" in nmt("serve", trained, expect=2).err
