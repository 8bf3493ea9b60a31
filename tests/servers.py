"""A server on a thread of this process, and a request to it."""

import threading
from contextlib import contextmanager

import requests
import uvicorn

from nmt import Translator
from nmt.serving.api import make_app
from nmt.serving.server import listen

BOY, HINDI = "The boy reads the book.", "लड़का किताब पढ़ता है।"


@contextmanager
def on_a_thread(engine, port=0, **options):
    server = uvicorn.Server(uvicorn.Config(make_app(Translator(engine), **options), log_level="critical"))
    with listen("127.0.0.1", port) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def post(url, **query):
    return requests.post(f"{url}/translate", json={"source": "en", "target": "hi", **query})
