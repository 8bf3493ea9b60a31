"""Reading a request within the limits, and noticing when its client has gone."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

MOST_FILE_BYTES, MOST_CHARACTERS, MOST_LINES = 1_000_000, 20_000, 1000  # in one request
_FORM_BYTES = 10_000  # around a file

T = TypeVar("T")
Fields = TypeVar("Fields", bound=BaseModel)


async def read_fields(request: Request, kind: type[Fields]) -> Fields:
    """From JSON or a form. A file in a form gives two fields: its bytes, and its `filename`."""
    body = await _read_body(request)

    async def again() -> dict[str, Any]:
        return {"type": "http.request", "body": body}

    try:
        if body.lstrip().startswith(b"{") or "json" in request.headers.get("content-type", ""):
            return kind.model_validate_json(body)
        async with Request(request.scope, again).form() as form:
            fields: dict[str, Any] = {**request.query_params, **form}
            if isinstance(file := fields.get("file"), UploadFile):
                fields |= {"file": await file.read(), "filename": file.filename}
            return kind.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        raise HTTPException(
            400, f"Invalid {problem['loc'][0] if problem['loc'] else 'request'}: {problem['msg']}."
        ) from None
    except ValueError as error:
        raise HTTPException(400, f"Invalid form: {error}") from None


async def _read_body(request: Request) -> bytes:
    body = b""
    try:
        async for block in request.stream():
            if len(body := body + block) > MOST_FILE_BYTES + _FORM_BYTES:
                limits = f"{MOST_CHARACTERS:,} characters of text, or a file within {MOST_FILE_BYTES:,} bytes"
                raise HTTPException(413, f"Send at most {limits}.")
    except ClientDisconnect:
        raise HTTPException(400, "The request was cut short.") from None
    except asyncio.CancelledError:  # uvicorn has waited long enough to shut down
        raise HTTPException(503, "The server is stopping.") from None
    return body


def lines_within_limits(texts: list[str]) -> list[list[str]]:
    """Each text's lines, unless there are too many or they are too long."""
    split = [text.split("\n") for text in texts]
    if sum(map(len, split)) > MOST_LINES or sum(len(line) for lines in split for line in lines) > MOST_CHARACTERS:
        raise HTTPException(413, f"Send at most {MOST_CHARACTERS:,} characters and {MOST_LINES:,} lines at once.")
    return split


async def while_connected(request: Request, work: Coroutine[Any, Any, T]) -> T:
    """The work's result. It is canceled if the client, whose request has been read, goes away."""
    task, gone = asyncio.create_task(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([task, gone], return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise HTTPException(400, "The client has gone.")
        return task.result()
    except asyncio.CancelledError:
        raise HTTPException(503, "The server is stopping.") from None
    finally:
        task.cancel()
        gone.cancel()
