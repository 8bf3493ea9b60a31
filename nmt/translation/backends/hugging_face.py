"""Translating with any sequence-to-sequence model of transformers', by that library's own `generate`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from nmt.decoding.hypothesis import Hypothesis
from nmt.runtime.devices import seed_device
from nmt.runtime.process import restoring_torch, without_cudnn_attention
from nmt.text.marks import PLACEHOLDERS
from nmt.text.normalize import normalize
from nmt.translation.backends.pretrained import Pretrained, quietly
from nmt.translation.engine import Check, Engine, Found, Options, search_in_batches

_BATCH_TOKENS = {"cpu": 2048, "cuda": 16384}  # times the beam
_LINES_AT_ONCE = {"cpu": 1000, "cuda": 5000}


class _Tokenizer:
    """A transformers tokenizer, with the interface of ours. It encodes sources and decodes targets."""

    def __init__(self, theirs: Any, vocabulary: Mapping[str, int]) -> None:
        self.theirs = theirs
        self.placeholders = [vocabulary[subword] for subword in PLACEHOLDERS if subword in vocabulary]  # in our exports
        self._word_starts = {token for subword, token in vocabulary.items() if subword.startswith(("▁", "Ġ"))}

    def encode_one(self, sentence: str) -> list[int]:
        return self.theirs(sentence, add_special_tokens=False, split_special_tokens=True, verbose=False).input_ids

    def decode(self, tokens: Sequence[int]) -> str:
        return normalize(self.theirs.decode(list(tokens), skip_special_tokens=True).replace("\0", " "))

    def starts_word(self, token: int) -> bool:
        return token in self._word_starts


@dataclass(frozen=True)
class _Tokenizers:
    source: _Tokenizer
    target: _Tokenizer

    @property
    def have_placeholders(self) -> bool:
        return len(self.source.placeholders) == len(self.target.placeholders) == len(PLACEHOLDERS)


def source_special_tokens(pretrained: Pretrained) -> tuple[list[int], list[int]]:
    """The tokens before and after each source: whatever the tokenizer adds, and the prompt's prefix."""
    tokenizer, prefix = pretrained.tokenizer, pretrained.prompt.prefix
    bare = tokenizer("a", add_special_tokens=False).input_ids
    with_special = tokenizer(f"{prefix} a".strip()).input_ids
    start = max(index for index in range(len(with_special)) if with_special[index : index + len(bare)] == bare)
    return with_special[:start], with_special[start + len(bare) :]


class HuggingFaceEngine(Engine):
    """Someone else's model, with our splitting, batching and warnings."""

    def __init__(self, pretrained: Pretrained, device: torch.device) -> None:
        theirs = pretrained.tokenizer
        source = _Tokenizer(theirs, theirs.get_vocab())
        target = _Tokenizer(theirs, theirs.target_encoder) if getattr(theirs, "separate_vocabs", False) else source
        super().__init__(pretrained.info, _Tokenizers(source, target))
        self.device = device
        self.lines_at_once = _LINES_AT_ONCE[device.type]
        fits_fp16 = "t5" not in pretrained.model.config.model_type  # T5's activations overflow
        self.model = pretrained.model.to(device, torch.float16 if device.type == "cuda" and fits_fp16 else None)
        self._prompt = pretrained.prompt
        self._before, self._after = source_special_tokens(pretrained)
        self._pad = pretrained.tokenizer.pad_token_id
        generation = self.model.generation_config
        if self.tokenizers.have_placeholders:  # an export forbids them, for programs that do not know of them
            generation.suppress_tokens = sorted(set(generation.suppress_tokens or ()) - set(target.placeholders))
        self._ends = set(torch.tensor(generation.eos_token_id).flatten().tolist())
        forced = self._prompt.generate.get("forced_bos_token_id", generation.forced_bos_token_id)
        self._start_length = 1 if forced is None else 2

    def search(self, sources: list[list[int]], options: Options, check: Check) -> Found:
        """`generate` searches each batch, with the model's own settings wherever the options say nothing."""
        beam, _ = self.beam_and_penalty(options)
        usual = _BATCH_TOKENS[self.device.type] // (1 if options.sampling else beam)

        def search_batch(batch: list[int]) -> Found:
            if options.sampling:
                seed_device(self.device, hash((options.seed, batch[0])))
            return self._search_batch([sources[index] for index in batch], options, check)

        with quietly(), restoring_torch(self.device), without_cudnn_attention(), torch.inference_mode():
            return search_in_batches(search_batch, sources, options.batch_tokens or usual)

    def _search_batch(self, sources: list[list[int]], options: Options, check: Check) -> Found:
        def checking(_: Tensor, scores: Tensor) -> Tensor:
            check()
            return scores

        with_special = [[*self._before, *source, *self._after] for source in sources]
        width = max(map(len, with_special))
        tokens = torch.tensor([row + [self._pad] * (width - len(row)) for row in with_special], device=self.device)
        mask = torch.tensor([[1] * len(row) + [0] * (width - len(row)) for row in with_special], device=self.device)
        limits = [self.length_limit(len(source)) for source in sources]
        sequences = self.model.generate(
            input_ids=tokens,
            attention_mask=mask,
            max_new_tokens=max(limits) + self._start_length,  # with the end token and a forced language token
            logits_processor=[checking],
            **self._method(options, sources),
            **self._prompt.generate,
        )
        by_source = sequences.unflatten(0, (len(sources), -1)).tolist()
        return [
            [self._hypothesis(source, sequence, limit, options) for sequence in ranked]
            for source, ranked, limit in zip(with_special, by_source, limits, strict=True)
        ]

    def _method(self, options: Options, sources: list[list[int]]) -> dict[str, Any]:
        beam, penalty = self.beam_and_penalty(options)
        if options.sampling:
            return {"do_sample": True, "top_k": options.sampling, "num_beams": 1}
        ranking = {"length_penalty": penalty} if beam > 1 else {}
        return {
            "do_sample": False,
            "num_beams": beam,
            "num_return_sequences": self.beams_wanted(sources, options),
            **ranking,
        }

    def _hypothesis(self, source: list[int], sequence: list[int], limit: int, options: Options) -> Hypothesis:
        start = self._start_length
        end = next((index for index in range(start, len(sequence)) if sequence[index] in self._ends), len(sequence))
        tokens = sequence[start:end][:limit]
        if not options.scores and options.n_best == 1:
            return Hypothesis(tokens, math.nan)
        # `generate` gives scores only if it may keep every step's logits, which for NLLB are many gigabytes.
        target = torch.tensor(sequence[: start + len(tokens) + 1], device=self.device)
        inputs = torch.tensor([source], device=self.device)
        (logits,) = self.model(input_ids=inputs, decoder_input_ids=target[None, :-1]).logits
        total = -F.cross_entropy(logits[start - 1 :].float(), target[start:], reduction="sum").item()
        return Hypothesis(tokens, total / (len(tokens) + 1) ** self.beam_and_penalty(options)[1])
