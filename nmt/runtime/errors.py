"""The one exception for a user's mistakes, and the system's errors that count as such."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec


class UserError(Exception):
    """Something the user can put right. The message says what is wrong, where, and what to do."""


def is_out_of_memory(error: Exception) -> bool:
    """Whether the error says that memory ran out, on a GPU or on the host."""
    by_name = type(error).__name__ == "OutOfMemoryError"  # torch's, which is not imported here
    return by_name or isinstance(error, MemoryError) or "can't allocate memory" in str(error)


@contextmanager
def explaining_system_errors() -> Iterator[None]:
    """Whatever the system refuses, wherever that happens, is for the user to put right: a file, a name or memory."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        if not error.strerror:  # a library's own, and not the system's
            raise
        place = f"use {error.filename}" if error.filename else "write the output"
        raise UserError(f"cannot {place}: {error.strerror}. Check the path, its permissions and its disk.") from error
    except UnicodeEncodeError as error:
        raise unwritable_name(error.object[:200]) from error
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise UserError("memory ran out. Choose a smaller model or batch, or free some memory.") from error


def unwritable_name(name: str) -> UserError:
    """The error for a name whose bytes are not text in this locale, or whose letters this locale lacks."""
    return UserError(
        f"{name!a} does not fit this locale's encoding, {sys.getfilesystemencoding()}. "
        "Rename the file in UTF-8, and use a UTF-8 locale or set PYTHONUTF8=1."
    )


def require_extra(extra: str, *modules: str, packages: str = "") -> None:
    """Say what to install if one of these modules is missing."""
    if not all(map(find_spec, modules)):
        packages = packages or " ".join(module.replace("_", "-") for module in modules)
        raise UserError(f"this needs the optional extra '{extra}'. Install it with: pip install {packages}")
