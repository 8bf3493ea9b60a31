"""Optional corpora, which a run uses only if the user has access to them when it begins."""

from dataclasses import replace

from nmt.config import CorpusSpec, DataSettings, corpus_specs
from nmt.corpus.corpus import hub_repository
from nmt.corpus.readers.hub import Gated, HubDataset, Unreachable
from nmt.corpus.readers.table import ROLE_NAMES
from nmt.runtime.launcher import is_main_process
from nmt.runtime.logging import log


def with_accessible_corpora(data: DataSettings) -> DataSettings:
    """For a new run: without the optional corpora that are gated for this user. Each of those gets a warning."""
    for role in ROLE_NAMES:
        data = _without(data, role, [one for one in _optional(data, role) if not _is_accessible(one, data, role)])
    return data


def with_corpora_of(stored: DataSettings, data: DataSettings) -> DataSettings:
    """For a run that is continued: without the optional corpora that it began without. The Hub is not asked."""
    for role in ROLE_NAMES:
        used = {one.path for one in corpus_specs(getattr(stored, role))}
        data = _without(data, role, [one for one in _optional(data, role) if one.path not in used])
    return data


def _optional(data: DataSettings, role: str) -> list[CorpusSpec]:
    return [one for one in corpus_specs(getattr(data, role)) if one.optional]


def _without(data: DataSettings, role: str, corpora: list[CorpusSpec]) -> DataSettings:
    if not corpora:
        return data
    kept = tuple(one for one in getattr(data, role) if one not in corpora)
    return replace(data, **{role: kept or None})  # type: ignore[arg-type]


def _is_accessible(corpus: CorpusSpec, data: DataSettings, role: str) -> bool:
    from huggingface_hub import get_token

    names = [name.removeprefix("hf:") for name in (corpus.path, *(corpus.target or ())) if name.startswith("hf:")]
    for dataset in (HubDataset(name, data, role) for name in names if hub_repository(name)):
        try:
            dataset.require_access()
        except (Gated, Unreachable) as error:
            if isinstance(error, Unreachable) and get_token():
                continue  # a bad connection must not change the corpus; reading it uses the cache, or fails
            if is_main_process():
                log.warning(f"data.{role}: continuing without {corpus.path}. {dataset.how_to_get_access}")
            return False
    return True
