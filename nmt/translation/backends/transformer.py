"""Translating with our own Transformer and beam search."""

from collections.abc import Sequence

import torch

from nmt.checkpoints.folder import SavedModel
from nmt.decoding.beam_search import BeamSearch
from nmt.decoding.check import logits_both_ways, require_cache_agrees
from nmt.decoding.sampling import Sampling
from nmt.model.cpu_kernels import use_cpu_kernels
from nmt.model.transformer import Transformer
from nmt.runtime.devices import map_on_cores
from nmt.runtime.errors import is_out_of_memory
from nmt.runtime.process import without_cudnn_attention
from nmt.text.tokenizer import Tokenizers
from nmt.translation.engine import Check, Engine, Found, Options, search_in_batches

_BATCH_TOKENS = {"cpu": 2048, "cuda": 16384}
_USUAL_VOCABULARY = 32_000  # the logits of a larger one need smaller batches


class TransformerEngine(Engine):
    """A model of ours, or an ensemble, on a device. Validation and the commands both use it."""

    tokenizers: Tokenizers

    def __init__(
        self,
        saved: SavedModel,
        device: torch.device,
        others: Sequence[SavedModel] = (),
        gpu_dtype: torch.dtype = torch.float16,
    ) -> None:
        super().__init__(saved.info, saved.tokenizers)
        self.device = device
        self.models = [_ready(member, device, gpu_dtype) for member in (saved, *others)]

    def search(self, sources: list[list[int]], options: Options, check: Check) -> Found:
        """On a CPU, each core takes batches of its own."""
        target = self.tokenizers.target
        beam, penalty = self.beam_and_penalty(options)
        beam_search = BeamSearch(self.models, target, beam, penalty)

        def search_batch(batch: list[int]) -> Found:
            with_special = [self.tokenizers.add_source_special_tokens(sources[index]) for index in batch]
            method = beam_search
            if options.sampling:  # a seed for each batch, since threads take them in no fixed order
                method = Sampling(self.models, target, options.sampling, penalty, hash((options.seed, batch[0])))
            return method(with_special, [self.length_limit(len(sources[index])) for index in batch], check)

        usual = _BATCH_TOKENS[self.device.type] * 4 // max(4, beam) // max(1, target.size // _USUAL_VOCABULARY)
        if options.sampling and self.device.type == "cpu":  # what a seed draws depends on the batches
            usual //= 2
        with without_cudnn_attention():
            map_batches = map_on_cores if self.device.type == "cpu" else map
            return search_in_batches(search_batch, sources, options.batch_tokens or usual, map_batches)


def _ready(saved: SavedModel, device: torch.device, gpu_dtype: torch.dtype) -> Transformer:
    model = saved.build()
    require_cache_agrees(model)
    if device.type == "cpu":
        use_cpu_kernels(model)
        return model
    try:
        logits_both_ways(model.to(device, gpu_dtype))
    except RuntimeError as error:  # an edited model may make fp32 tensors of its own, which half weights cannot meet
        if is_out_of_memory(error):
            raise
        return saved.build().to(device)
    return model
