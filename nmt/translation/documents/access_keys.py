"""A menu's access key, as in _File or E&xit. The model sees the plain word, and the key is added to its translation."""

from collections.abc import Iterable
from dataclasses import dataclass

import regex

from nmt.text.spans import URL

# A word with one sign in it. Not an entity, nor a part of a path, an option or a code.
_MARKED = regex.compile(
    r"(?<![\w/.%$&{=@#\\]|--|%\()(?P<before>\p{L}*+)(?P<sign>[_&])(?P<key>[\p{L}\d])(?P<after>[\p{L}\p{M}]*+)"
    r"(?![\w&(/=]|\.\w|(?<=&\w+);)"
)
_LONGEST_LABEL = 120  # characters


@dataclass(frozen=True)
class AccessKey:
    """The sign that a toolkit looks for, and the letter after it."""

    sign: str
    key: str

    def added_to(self, translation: str) -> str:
        """Mark the letter, best at the start of a word. A translation that lacks it gets it in brackets."""
        translation = translation.replace(self.sign, self.sign * 2)
        key = regex.escape(self.key)
        for pattern in (rf"(?i)\b{key}", rf"(?i){key}"):
            if letter := regex.search(pattern, translation):
                return translation[: letter.start()] + self.sign + translation[letter.start() :]
        end = regex.search(r"(?r)(?:\.\.\.|[…:\s])*\Z", translation).start()
        return f"{translation[:end]} ({self.sign}{self.key.upper()}){translation[end:]}"


def has_menus(messages: Iterable[str]) -> bool:
    """Whether a catalog's underscores are more often a key, as in Save _As, than a part of a name such as max_size."""
    found = [match for message in messages if (match := _only_marked_word(message)) and match["sign"] == "_"]
    return 2 * sum(not match["before"] or match["before"].istitle() for match in found) > len(found)


def take_access_key(message: str, in_menus: bool) -> tuple[str, AccessKey | None]:
    """The message without its key's sign, and the key."""
    match = _only_marked_word(message)
    if not match:
        return message, None
    word = match["before"] + match["key"] + match["after"]
    if match["sign"] == "&":
        is_key = not (match["before"] and match["key"].isupper() and word.isupper())  # not R&D
    elif match["before"]:
        is_key = (in_menus and (word.islower() or word.istitle())) or (word.istitle() and len(match["before"]) == 1)
    else:
        is_key = in_menus or word.istitle()
    if not is_key:
        return message, None
    return message[: match.start("sign")] + message[match.end("sign") :], AccessKey(match["sign"], match["key"])


def _only_marked_word(message: str) -> regex.Match | None:
    if len(message) > _LONGEST_LABEL or "\n" in message or regex.search(URL, message):
        return None
    matches = list(_MARKED.finditer(message))
    return matches[0] if len(matches) == 1 else None
