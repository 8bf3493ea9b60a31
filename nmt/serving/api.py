"""The routes. Their names, fields and errors follow LibreTranslate, so that its clients work unchanged."""

from importlib.resources import files
from itertools import islice
from typing import Annotated, Any, Literal

from annotated_types import Ge, Le
from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from nmt.serving.batcher import MOST_WAITING, Batcher, Overloaded
from nmt.text.glossary import Glossary
from nmt.text.languages import base_code, language_name
from nmt.translation.engine import Engine, Options, Translation

MOST_BYTES, MOST_CHARACTERS, MOST_LINES = 1_000_000, 20_000, 1000  # in one request


class Query(BaseModel):
    """The fields of a request to LibreTranslate's /translate."""

    q: str | list[str]
    source: str = "auto"
    target: str
    format: Literal["text"] = "text"
    alternatives: Annotated[int, Ge(0), Le(10)] = 0


def make_app(engine: Engine, glossaries: dict[str, Glossary] | None = None) -> FastAPI:
    """The page and the API, for one engine. `glossaries` are by target language."""
    app, batcher, source = FastAPI(openapi_url=None), Batcher(engine), base_code(engine.info.source_lang)
    page = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    tags: dict[str, str] = {}  # for each target language; no tag is preferred, and then the first in the recipe
    for tag, language in sorted(engine.info.tags.items(), key=lambda item: bool(item[0])) or [
        ("", engine.info.target_lang)
    ]:
        tags.setdefault(base_code(language), tag)

    @app.get("/")
    async def index() -> HTMLResponse:
        return HTMLResponse(page)

    @app.api_route("/languages", methods=["GET", "POST"])
    async def languages() -> list[dict[str, Any]]:
        targets = {code: [*tags] if code == source else [] for code in (source, *tags)}
        return [{"code": code, "name": language_name(code), "targets": values} for code, values in targets.items()]

    @app.post("/translate")
    async def translate(request: Request) -> JSONResponse:
        query = await _read(request)
        if (query.source != "auto" and base_code(query.source) != source) or base_code(query.target) not in tags:
            raise HTTPException(400, f"This model translates {source} to {' or '.join(tags)}. Check source and target.")
        texts = [text.split("\n") for text in ([query.q] if isinstance(query.q, str) else query.q)]
        lines = [line for text in texts for line in text]
        if len(lines) > MOST_LINES or sum(map(len, lines)) > MOST_CHARACTERS:
            raise HTTPException(413, f"Send at most {MOST_CHARACTERS:,} characters and {MOST_LINES:,} lines at once.")
        try:
            target = base_code(query.target)
            options = Options(n_best=1 + query.alternatives, tag=tags[target], glossary=(glossaries or {}).get(target))
            found = iter(await batcher.translate(lines, options))
        except Overloaded:
            raise HTTPException(429, f"{MOST_WAITING} requests are waiting. Try again.", {"Retry-After": "1"}) from None
        answers = [_answer(list(islice(found, len(text)))) for text in texts]
        keys = ["translatedText", "warnings", *["alternatives"] * bool(query.alternatives)]
        columns = {key: [answer[key] for answer in answers] for key in keys}
        if query.source == "auto":  # nothing is detected: a model has one source language
            columns["detectedLanguage"] = [{"language": source, "confidence": 0}] * len(texts)
        return JSONResponse(
            {key: values[0] for key, values in columns.items()} if isinstance(query.q, str) else columns
        )

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> JSONResponse:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    return app


async def _read(request: Request) -> Query:
    """From JSON or a form, reading no more than the limit."""
    body = b""
    try:
        async for block in request.stream():
            if len(body := body + block) > MOST_BYTES:
                raise HTTPException(413, f"Send at most {MOST_BYTES:,} bytes in one request.")
    except ClientDisconnect:
        raise HTTPException(400, "The request was cut short.") from None

    async def again() -> dict[str, Any]:
        return {"type": "http.request", "body": body}

    try:
        if body.lstrip().startswith(b"{") or "json" in request.headers.get("content-type", ""):
            return Query.model_validate_json(body)
        async with Request(request.scope, again).form() as form:
            return Query.model_validate({**request.query_params, **form})
    except ValidationError as error:
        problem = error.errors()[0]
        raise HTTPException(
            400, f"Invalid {problem['loc'][0] if problem['loc'] else 'request'}: {problem['msg']}."
        ) from None
    except ValueError as error:
        raise HTTPException(400, f"Invalid form: {error}") from None


def _answer(lines: list[Translation]) -> dict[str, Any]:
    """The n-th alternative of a text has the n-th of each line, or its last."""
    choices = [[one.text for one in line.candidates] or [""] for line in lines]
    best, *others = (
        "\n".join(values[min(n, len(values) - 1)] for values in choices) for n in range(max(map(len, choices)))
    )
    place = "line {}: " if len(lines) > 1 else ""
    warnings = [place.format(number) + warning for number, line in enumerate(lines, 1) for warning in line.warnings]
    return {"translatedText": best, "alternatives": others, "warnings": warnings}
