"""Settings that are written with units: lengths of time, and sizes."""

import re
from contextlib import suppress

from nmt.runtime.errors import UserError


def parse_duration(text: str, key: str = "run.max_time") -> float:
    """Seconds in `11h30m`, `45m` or `20s`."""
    number = r"(\d+(?:\.\d+)?)"
    match = re.fullmatch(f"(?:{number}h)?(?:{number}m)?(?:{number}s)?", text.replace(" ", "").lower())
    parts = match.groups("0") if match else ()
    if seconds := sum(float(part) * unit for part, unit in zip(parts, (3600, 60, 1), strict=False)):
        return seconds
    raise UserError(f"{key}={text} is not a length of time. Write it with units, such as 11h30m or 20s.")


def parse_size(text: str) -> int:
    """Bytes in `200MB` or `1.5GiB`."""
    from pydantic import ByteSize, TypeAdapter  # which --help does not need

    with suppress(ValueError):
        if text.lower().endswith("b") and (size := TypeAdapter(ByteSize).validate_python(text)):
            return int(size)
    raise UserError(f"checkpoint.shard_size={text} is not a size. Write it with a unit, such as 200MB or 1GiB.")
