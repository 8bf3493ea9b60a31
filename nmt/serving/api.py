"""The routes. Their names, fields and errors follow LibreTranslate, so that its clients work unchanged."""

import asyncio
import io
import re
from collections.abc import Coroutine, Mapping, Sequence
from importlib.resources import files
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import quote

from annotated_types import Ge, Le
from fastapi import APIRouter, FastAPI, Request
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import HTMLResponse, JSONResponse, Response
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from nmt.runtime.errors import UserError
from nmt.serving.batcher import Stopping
from nmt.serving.downloads import KEPT_MINUTES, Downloads
from nmt.serving.requests import MOST_CHARACTERS, MOST_FILE_BYTES, lines_within_limits, read_fields, while_connected
from nmt.serving.service import Service, TranslatedSentence
from nmt.text.glossary import Glossary
from nmt.text.languages import full_name
from nmt.translation.documents.encodings import decode_document, decode_lines
from nmt.translation.documents.formats import BY_SUFFIX, format_of
from nmt.translation.documents.refusals import require_no_structure
from nmt.translation.engine import Options
from nmt.translation.translator import Translation, Translator

MOST_WAITING = 64  # requests, beside the one that has the model
_SUFFIXES = [".txt", *BY_SUFFIX]
T = TypeVar("T")


class Text(BaseModel):
    """The fields of a request to /detect."""

    q: str | list[str]

    @property
    def texts(self) -> list[str]:
        """Its one text, or its several."""
        return [self.q] if isinstance(self.q, str) else self.q


class Query(Text):
    """The fields of a request to /translate."""

    source: str = "auto"
    target: str
    format: Literal["text", "html", ""] | None = "text"
    alternatives: Annotated[int, Ge(0), Le(10)] = 0


class Upload(BaseModel):
    """The fields of a request to /translate_file."""

    file: bytes
    filename: str
    source: str = "auto"
    target: str


def make_app(
    translator: Translator, glossaries: Mapping[str, Glossary] | None = None, origins: Sequence[str] = ()
) -> FastAPI:
    """The page and the API, for one model. `glossaries` are by target language; pages of `origins` may call it."""
    app = FastAPI(openapi_url=None)
    app.state.service = Service(translator, glossaries or {})
    app.include_router(_Routes(app.state.service).router)
    if origins:
        app.add_middleware(CORSMiddleware, allow_origins=origins, allow_methods=["GET", "POST"], allow_headers=["*"])

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> JSONResponse:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    @app.exception_handler(UserError)
    async def explain(_: Request, error: UserError) -> JSONResponse:
        return JSONResponse({"error": str(error)}, 400)

    @app.exception_handler(Exception)
    async def fail(_: Request, error: Exception) -> JSONResponse:  # the traceback goes to the log alone
        return JSONResponse({"error": "The server failed. Its log says why."}, 500)

    return app


class _Routes:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.router = APIRouter()
        self._downloads = Downloads()
        self._in_hand = 0
        for path, route, methods in (
            ("/", self.page, ["GET"]),
            ("/page.js", self.script, ["GET"]),
            ("/health", self.health, ["GET", "HEAD"]),
            ("/languages", self.languages, ["GET", "POST"]),
            ("/frontend/settings", self.settings, ["GET"]),
            ("/detect", self.detect, ["POST"]),
            ("/translate", self.translate, ["POST"]),
            ("/translate_file", self.translate_file, ["POST"]),
            ("/download_file/{key}", self.download_file, ["GET"]),
            ("/page/sentences", self.sentences, ["POST"]),
        ):
            self.router.add_api_route(path, route, methods=methods, response_model=None)

    async def page(self) -> HTMLResponse:
        return HTMLResponse(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))

    async def script(self) -> Response:
        return Response(files(__package__).joinpath("page.js").read_bytes(), media_type="text/javascript")

    async def health(self) -> dict[str, str]:
        return {"status": "ok"}

    async def languages(self) -> list[dict[str, Any]]:
        source, targets = self.service.source, self.service.targets
        return [_language(code) | {"targets": targets * (code == source)} for code in dict.fromkeys([source, *targets])]

    async def settings(self) -> dict[str, Any]:
        return {
            "charLimit": MOST_CHARACTERS,
            "fileLimit": MOST_FILE_BYTES,
            "frontendTimeout": 250,
            **dict.fromkeys(("apiKeys", "keyRequired", "suggestions"), False),
            "filesTranslation": True,
            "supportedFilesFormat": _SUFFIXES,
            "language": {"source": _language(self.service.source), "target": _language(self.service.targets[0])},
        }

    async def detect(self, request: Request) -> list[dict[str, Any]]:
        texts = (await read_fields(request, Text)).texts
        lines_within_limits(texts)
        return self.service.detect(" ".join(texts))

    async def translate(self, request: Request) -> JSONResponse:
        query = await read_fields(request, Query)
        options = self.service.options_for(query.source, query.target)
        texts = lines_within_limits(query.texts)
        if query.format == "html":
            answers = await self._in_turn(request, self._pages(query.texts, options))
        else:
            lines = [line for text in texts for line in text]
            found = iter(await self._in_turn(request, self.service.lines(lines, options, query.alternatives)))
            answers = [_answer(list(islice(found, len(text)))) for text in texts]
        keys = ["translatedText", "warnings", *["alternatives"] * bool(query.alternatives)]
        columns = {key: [answer[key] for answer in answers] for key in keys}
        if query.source == "auto":  # nothing is detected: a model has one source language
            columns["detectedLanguage"] = [{"language": self.service.source, "confidence": 0}] * len(texts)
        return JSONResponse(
            {key: values[0] for key, values in columns.items()} if isinstance(query.q, str) else columns
        )

    async def sentences(self, request: Request) -> JSONResponse:
        query = await read_fields(request, Query)
        options = self.service.options_for(query.source, query.target)
        lines = [line for text in lines_within_limits(query.texts) for line in text]
        found = await self._in_turn(request, self.service.sentences(lines, options, query.alternatives))
        return JSONResponse({"lines": [[*map(_sentence, line)] for line in found]})

    async def translate_file(self, request: Request) -> dict[str, Any]:
        upload = await read_fields(request, Upload)
        options = self.service.options_for(upload.source, upload.target)
        name = PurePosixPath(upload.filename.replace("\\", "/"))
        try:
            text, warnings = await self._in_turn(request, self._file(upload.file, name.name, options))
        except UserError as error:  # the advice is the command's, whose options a client cannot give
            raise UserError(re.sub("([Gg])ive --format", r"\1ive nmt translate --format", str(error))) from error
        key = self._downloads.add(f"{name.stem}_{upload.target}{name.suffix}", text.encode())
        return {"translatedFileUrl": str(request.url_for("download_file", key=key)), "warnings": warnings}

    async def download_file(self, key: str) -> Response:
        if not (file := self._downloads.get(key)):
            raise HTTPException(404, f"There is no such file. One is kept for up to {KEPT_MINUTES} minutes.")
        # A page must be saved and not shown, or its scripts would run as this server's.
        disposition = f"attachment; filename*=UTF-8''{quote(file.name, safe='')}"
        headers = {"Content-Disposition": disposition, "X-Content-Type-Options": "nosniff"}
        return Response(file.content, headers=headers, media_type="application/octet-stream")

    async def _file(self, content: bytes, name: str, options: Options) -> tuple[str, list[str]]:
        """A file's translation, and its warnings."""
        require_no_structure(Path(name))
        kind = format_of(Path(name))
        if Path(name).suffix.lower() not in _SUFFIXES:
            raise UserError(f"Invalid file: its name must end in one of {', '.join(_SUFFIXES)}.")
        if kind != "text":
            source = await asyncio.to_thread(decode_document, io.BytesIO(content), name, kind)
            document = await self.service.document(source, kind, options)
            return document.text, document.warnings
        lines = list(decode_lines(io.BytesIO(content), name, known_plain=False))
        answer = _answer(await self.service.lines(lines, options))
        return answer["translatedText"] + "\n" * bool(lines), answer["warnings"]

    async def _pages(self, pages: list[str], options: Options) -> list[dict[str, Any]]:
        documents = [await self.service.document(page, "html", options) for page in pages]
        return [{"translatedText": one.text, "alternatives": [], "warnings": one.warnings} for one in documents]

    async def _in_turn(self, request: Request, work: Coroutine[Any, Any, T]) -> T:
        if self._in_hand > MOST_WAITING:
            work.close()
            raise HTTPException(429, f"{MOST_WAITING} requests are waiting. Try again.", {"Retry-After": "1"})
        self._in_hand += 1
        try:
            return await while_connected(request, work)
        except Stopping:
            raise HTTPException(503, "The server is stopping.") from None
        finally:
            self._in_hand -= 1


def _sentence(sentence: TranslatedSentence) -> dict[str, Any]:
    choices = [{"text": choice.text, "warnings": choice.warnings} for choice in sentence.choices]
    return {"before": sentence.before, "choices": choices}


def _language(code: str) -> dict[str, Any]:
    return {"code": code, "name": full_name(code)}


def _answer(lines: list[Translation]) -> dict[str, Any]:
    """The n-th alternative of a text has the n-th of each line, or its last."""
    choices = [[line.text, *line.alternatives] for line in lines] or [[""]]
    best, *others = (
        "\n".join(values[min(n, len(values) - 1)] for values in choices) for n in range(max(map(len, choices)))
    )
    place = "line {}: " if len(lines) > 1 else ""
    warnings = [place.format(number) + warning for number, line in enumerate(lines, 1) for warning in line.warnings]
    return {"translatedText": best, "alternatives": others, "warnings": warnings}
