"""Listening, and running the routes under uvicorn."""

import socket

import uvicorn

from nmt.runtime.errors import UserError
from nmt.runtime.logging import log
from nmt.serving.api import make_app
from nmt.text.glossary import Glossary
from nmt.translation.engine import Engine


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


def serve(engine: Engine, listener: socket.socket, glossaries: dict[str, Glossary]) -> None:
    """Answer requests until the process is stopped."""
    host, port = listener.getsockname()[:2]
    log.info(f"Serving on http://{f'[{host}]' if ':' in host else host}:{port}; Ctrl-C stops it")
    uvicorn.Server(uvicorn.Config(make_app(engine, glossaries), log_level="warning", timeout_graceful_shutdown=5)).run(
        [listener]
    )
