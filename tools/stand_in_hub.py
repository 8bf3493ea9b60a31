"""A stand-in for the Hugging Face Hub. It serves the data sets in a folder, and records which files are fetched."""

import hashlib
import json
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import yaml

TOKEN = "a-token-with-access"
_REQUEST = re.compile(r"(?:/api)?/datasets/(?P<name>[^/]+/[^/]+)(?:/(?P<action>[\w-]+)(?:/[^/]+/?(?P<path>.*))?)?")


def write_card(folder: Path, configs: dict[str, dict[str, str]]) -> None:
    """Describe a data set's configs, each with a pattern of files for each split."""
    listed = [
        {"config_name": name, "data_files": [{"split": split, "path": path} for split, path in splits.items()]}
        for name, splits in configs.items()
    ]
    (folder / "README.md").write_text(f"---\n{yaml.safe_dump({'configs': listed})}---\n")


class StandInHub(ThreadingHTTPServer):
    """The data set OWNER/NAME is that folder under `root`."""

    def __init__(self, root: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root, self.url = root, f"http://127.0.0.1:{self.server_port}"
        self.gated: set[str] = set()  # data sets whose files need TOKEN
        self.broken: set[str] = set()  # files whose download stops halfway
        self.failure: int | None = None  # the status that every request gets
        self.fetched: list[str] = []  # each download of a file other than a card, as OWNER/NAME/PATH

    def environment(self, cache: Path) -> dict[str, str]:
        """The variables with which the Hub's libraries talk to this server alone."""
        switches = {"HF_HUB_OFFLINE": "0", "HF_UPDATE_DOWNLOAD_COUNTS": "0", "HF_HUB_DISABLE_TELEMETRY": "1"}
        return {"HF_ENDPOINT": self.url, "HF_HOME": str(cache), "HF_HUB_CACHE": str(cache / "hub"), **switches}


@contextmanager
def serving(root: Path) -> Iterator[StandInHub]:
    with StandInHub(root) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,)).start()
        try:
            yield hub
        finally:
            hub.shutdown()


def _version(path: Path) -> str:
    """It changes with a file, or with any file in a folder."""
    files = [path] if path.is_file() else sorted(filter(Path.is_file, path.rglob("*")))
    return hashlib.sha1(repr([(str(one), one.stat().st_mtime_ns) for one in files]).encode()).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    server: StandInHub

    def do_GET(self) -> None:
        if self.server.failure:
            return self._refuse(self.server.failure, "Unavailable")
        url = urlsplit(self.path)
        request = _REQUEST.fullmatch(unquote(url.path))
        if not request or not (self.server.root / request["name"]).is_dir():
            return self._refuse(401, "RepoNotFound")
        name, action, path = request["name"], request["action"], request["path"] or ""
        folder, token = self.server.root / name, self.headers.get("Authorization")
        is_guarded = name in self.server.gated and action in ("resolve", "auth-check") and path != "README.md"
        if is_guarded and token != f"Bearer {TOKEN}":
            return self._refuse(403 if token else 401, "GatedRepo")
        if not (folder / path).exists():
            return self._refuse(404, "EntryNotFound")
        if action == "resolve":
            return self._send_file(name, path)
        if action == "tree":
            is_recursive = parse_qs(url.query).get("recursive", [""])[0].lower() == "true"
            paths = (folder / path).glob("**/*" if is_recursive else "*")
            return self._send_json([self._entry(folder, one) for one in sorted(paths)])
        if action == "paths-info":
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            asked = json.loads(body)["paths"] if body.startswith("{") else parse_qs(body)["paths"]
            return self._send_json([self._entry(folder, folder / one) for one in asked if (folder / one).exists()])
        files = [self._entry(folder, one) for one in folder.rglob("*") if one.is_file()]
        siblings = [{"rfilename": one["path"], "blobId": one["oid"], "size": one["size"]} for one in files]
        gated = name in self.server.gated and "auto"
        self._send_json({"id": name, "sha": _version(folder), "gated": gated, "siblings": siblings})

    do_HEAD = do_POST = do_GET

    def log_message(self, *_: Any) -> None:
        pass

    def _entry(self, folder: Path, path: Path) -> dict[str, Any]:
        kind, name = "file" if path.is_file() else "directory", path.relative_to(folder).as_posix()
        return {"type": kind, "path": name, "size": path.stat().st_size, "oid": _version(path)}

    def _send_file(self, name: str, path: str) -> None:
        file = self.server.root / name / path
        headers = {"X-Repo-Commit": _version(self.server.root / name), "ETag": _version(file)}
        self._begin(200, file.stat().st_size, headers)
        if self.command == "HEAD":
            return
        if path != "README.md":
            self.server.fetched.append(f"{name}/{path}")
        with file.open("rb") as stream:
            if f"{name}/{path}" in self.server.broken:
                self.wfile.write(stream.read(file.stat().st_size // 2))
            else:
                shutil.copyfileobj(stream, self.wfile)

    def _send_json(self, value: object) -> None:
        body = json.dumps(value).encode()
        self._begin(200, len(body), {"Content-Type": "application/json"})
        self.wfile.write(body)

    def _refuse(self, status: int, code: str) -> None:
        self._begin(status, 0, {"X-Error-Code": code})

    def _begin(self, status: int, length: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(length), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
