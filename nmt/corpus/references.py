"""A dev or test sentence may have several right translations."""

from collections.abc import Iterable


class References(str):
    """A target with several right translations. As text it is the first, which is all that training needs."""

    every: tuple[str, ...]

    def __new__(cls, *every: str) -> "References":
        """Give one or more."""
        references = super().__new__(cls, every[0])
        references.every = every
        return references

    def __getnewargs__(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.every


def references_of(target: str) -> tuple[str, ...]:
    """Each right translation that a target stands for."""
    return target.every if isinstance(target, References) else (target,)


def has_tabbed_references(targets: Iterable[str]) -> bool:
    """Whether every line holds as many references, with tabs between them. Any other tab is only a space."""
    counts, has_several = set(), False
    for target in targets:
        if target.strip():
            counts.add(target.count("\t"))
            has_several = has_several or "\t" in target.strip()
    return len(counts) == 1 and has_several


def split_references(target: str) -> References:
    """A target whose references have tabs between them."""
    return References(*(part for one in references_of(target) for part in one.split("\t")))
