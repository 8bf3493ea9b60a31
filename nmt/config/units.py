"""Settings that are written with units: lengths of time, and sizes."""

import re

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
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmg])(i?))?b", text.lower())
    if match:
        number, prefix, binary = match.groups()
        power = {None: 0, "k": 1, "m": 2, "g": 3}[prefix]
        if size := int(float(number) * (1024 if binary else 1000) ** power):
            return size
    raise UserError(f"checkpoint.shard_size={text} is not a size. Write it with a unit, such as 200MB or 1GiB.")
