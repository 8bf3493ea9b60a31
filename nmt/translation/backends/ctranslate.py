"""Translating with a CTranslate2 export of ours. Nothing here needs torch."""

import os
from collections import deque
from pathlib import Path
from typing import Any

from nmt.checkpoints.foreign import exported_info
from nmt.decoding.hypothesis import Hypothesis
from nmt.runtime.errors import UserError, require_extra
from nmt.runtime.launcher import share_of_cores
from nmt.text.tokenizer import ImportedTokenizer, Tokenizer, Tokenizers
from nmt.translation.engine import Check, Engine, Found, Options, like_lengths

_BATCH_TOKENS = {"cpu": 512, "cuda": 16384}
_MOST_WORKERS = 8


def exported_subwords(tokenizer: Tokenizer) -> list[str]:
    """The vocabulary as an export holds it. CTranslate2 has one name for each special token, on both sides."""
    names = {tokenizer.unk: "<unk>", tokenizer.bos: "<s>", tokenizer.eos: "</s>"}
    if isinstance(tokenizer, ImportedTokenizer):  # its start token is a language token, or the pad token
        names = {tokenizer.unk: "<unk>", tokenizer.eos: "</s>"}
    return [names.get(token, subword) for token, subword in enumerate(tokenizer.subwords())]


class CTranslate2Engine(Engine):
    """An export, with the text path of the model that it was made from."""

    tokenizers: Tokenizers

    def __init__(self, name: str, folder: Path, device: str | None) -> None:
        if not (info := exported_info(folder)):
            raise UserError(f"{name} was not written by nmt export, or has lost its nmt.json. Export the model again.")
        super().__init__(info, Tokenizers.load(folder, info.source_bos))
        require_extra("ctranslate2", "ctranslate2")
        self._translator = _load(name, folder, device)
        self._source_subwords = exported_subwords(self.tokenizers.source)
        self._target_subwords = exported_subwords(self.tokenizers.target)
        self._target_tokens = {subword: token for token, subword in enumerate(self._target_subwords)}

    def search(self, sources: list[list[int]], options: Options, check: Check) -> Found:
        """Each core takes batches of its own. Only a few are queued, so that a stop takes effect soon."""
        if options.sampling:
            raise UserError(
                "--sampling would not be reproducible on a CTranslate2 export. Use the model it was made from."
            )
        beam, _ = self.beam_and_penalty(options)
        budget = options.batch_tokens or _BATCH_TOKENS[self._translator.device] * 4 // max(4, beam)
        found: Found = [[] for _ in sources]
        queued: deque[tuple[list[int], list[Any]]] = deque()

        def collect() -> None:
            for index, pending in zip(*queued.popleft(), strict=True):
                found[index] = self._hypotheses(pending.result(), self.length_limit(len(sources[index])))
            check()

        for batch in like_lengths([len(source) + 1 for source in sources], budget):
            queued.append((batch, self._submit([sources[index] for index in batch], options)))
            if len(queued) > 2 * self._translator.num_translators:
                collect()
        while queued:
            collect()
        return found

    def _submit(self, sources: list[list[int]], options: Options) -> list[Any]:
        target, subwords = self.tokenizers.target, self._target_subwords
        beam, penalty = self.beam_and_penalty(options)
        language = [subwords[token] for token in target.start[1:]]
        return self._translator.translate_batch(
            [[self._source_subwords[token] for token in source] for source in sources],
            target_prefix=[language] * len(sources) if language else None,
            asynchronous=True,
            beam_size=beam,
            length_penalty=penalty,
            num_hypotheses=beam if options.n_best > 1 else self.beams_wanted(sources, options),
            max_input_length=0,
            max_decoding_length=self.length_limit(max(map(len, sources))) + len(target.start),
            suppress_sequences=[[subwords[token]] for token in target.never_generated],
            return_scores=True,
        )

    def _hypotheses(self, result: Any, limit: int) -> list[Hypothesis]:
        skipped = len(self.tokenizers.target.start) - 1
        return [
            Hypothesis([self._target_tokens[subword] for subword in subwords[skipped : skipped + limit]], score)
            for subwords, score in zip(result.hypotheses, result.scores, strict=True)
        ]


def _load(name: str, folder: Path, device: str | None) -> Any:
    import ctranslate2

    gpus = ctranslate2.get_cuda_device_count()
    kind, _, index = (device or ("cuda" if gpus else "cpu")).partition(":")
    if device not in (None, "cpu", *(["cuda"] if gpus else []), *(f"cuda:{gpu}" for gpu in range(gpus))):
        raise UserError(f"there is no device {device}. This machine has a cpu and {gpus} cuda devices.")
    placement: dict[str, Any] = {"device_index": int(index or os.environ.get("LOCAL_RANK", "0"))}
    if kind == "cpu":
        cores = share_of_cores()
        placement = {"inter_threads": min(cores, _MOST_WORKERS), "intra_threads": max(1, cores // _MOST_WORKERS)}
    try:
        return ctranslate2.Translator(str(folder), device=kind, **placement)
    except (RuntimeError, ValueError) as error:
        raise UserError(f"CTranslate2 cannot load {name} ({error}). Export the model again.") from error
