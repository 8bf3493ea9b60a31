"""Which code is running, for a run's record."""

import json
import subprocess
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import nmt


def code_version() -> dict[str, str | None]:
    """The package's version, and its commit if that is known."""
    return {"version": nmt.__version__, "commit": _commit()}


@cache
def _commit() -> str | None:
    """A checkout's, which ends in `-dirty` if a file has been edited; or the one that pip installed from a git URL."""
    project = Path(nmt.__file__).resolve().parents[1]
    with suppress(OSError, subprocess.CalledProcessError, PackageNotFoundError):
        if (project / ".git").exists():
            describe = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            return subprocess.run(describe, cwd=project, capture_output=True, text=True, check=True).stdout.strip()
        origin = json.loads(distribution("anuvad-nmt").read_text("direct_url.json") or "{}")
        return origin.get("vcs_info", {}).get("commit_id")
    return None
