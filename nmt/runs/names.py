"""Names that can be shared. An absolute path tells of the user's account and folders, so only its end is shown."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

from nmt.runtime.hub import HUB

_FOLDERS = re.compile(r"(?<![\w/.…])/(?:[^\s/]+/)+")


def short_names(paths: Iterable[PurePath]) -> dict[PurePath, str]:
    """Each path's last part, or as many parts as it takes to tell it from the others."""
    parts = {path: path.parts[bool(path.anchor) :] for path in paths}
    names = {}
    for path, own in parts.items():
        others = [theirs for other, theirs in parts.items() if other != path]
        count = 1
        while count < len(own) and any(theirs[-count:] == own[-count:] for theirs in others):
            count += 1
        names[path] = "/".join(own[-count:])
    return names


class PathHider:
    """Shortens the absolute paths in settings and messages, as in `…/train.tsv`."""

    def __init__(self, settings: Any) -> None:
        """The paths in these `settings` are found in a message even if they have spaces."""
        written = {text.removeprefix(HUB) for text in _texts_in(settings)}
        known = sorted((text for text in written if PurePath(text).is_absolute() and PurePath(text).name), key=len)
        names = short_names(map(PurePath, known))
        self._short = {form: names[PurePath(text)] for text in reversed(known) for form in (text, str(PurePath(text)))}

    def __call__(self, text: str) -> str:
        """The text without absolute paths."""
        for path, name in self._short.items():
            text = re.sub(rf"(?<![\w/.…]){re.escape(path)}", f"…/{name}".replace("\\", r"\\"), text)
        return _FOLDERS.sub("…/", text)

    def in_setting(self, value: Any) -> Any:
        """A setting's value without them."""
        if isinstance(value, dict):
            return {key: self.in_setting(one) for key, one in value.items()}
        if isinstance(value, list | tuple):
            return [self.in_setting(one) for one in value]
        return self(value) if isinstance(value, str) else value


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for one in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(one)
