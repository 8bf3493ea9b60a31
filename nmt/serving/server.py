"""Listening, and running the routes under uvicorn."""

import socket
from collections.abc import Sequence
from types import FrameType

import uvicorn

from nmt.runtime.errors import UserError
from nmt.runtime.logging import log
from nmt.serving.api import make_app
from nmt.text.glossary import Glossary
from nmt.translation.translator import Translator


def listen(host: str, port: int) -> socket.socket:
    """Take the port, before the time is spent on loading a model."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UserError(
            f"cannot listen on {host}, port {port}: {error.strerror}. Try another --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer's body waits 40 ms after its head
    return listener


def serve(
    translator: Translator, listener: socket.socket, glossaries: dict[str, Glossary], origins: Sequence[str]
) -> None:
    """Answer requests until the process is stopped."""
    app = make_app(translator, glossaries, origins)

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            app.state.service.batcher.stopping = True  # the work in hand ends at its next step, with a 503
            super().handle_exit(sig, frame)

    host, port = listener.getsockname()[:2]
    log.info(f"Serving on http://{f'[{host}]' if ':' in host else host}:{port}; Ctrl-C stops it")
    Server(uvicorn.Config(app, log_level="warning", lifespan="off", timeout_graceful_shutdown=1)).run([listener])
