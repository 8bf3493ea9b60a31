"""Loading a model and its tokenizer with transformers, without running any code that came with them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from nmt.checkpoints.foreign import exported_info, license_of
from nmt.checkpoints.info import ModelInfo
from nmt.config import DecodeSettings, ModelSettings
from nmt.runtime.errors import UserError, is_out_of_memory, require_extra
from nmt.runtime.hub import public_name
from nmt.translation.backends.prompts import Languages, Prompt, prompt_for

_LONGEST_SOURCE = 200  # tokens; these models were trained on sentences


@dataclass(frozen=True)
class Pretrained:
    """A model of transformers', in fp32 on the CPU, set up for one pair of languages."""

    model: Any
    tokenizer: Any
    prompt: Prompt
    info: ModelInfo  # its `model` settings say nothing, unless it is an export of ours


def load_pretrained(name: str, folder: Path, languages: Languages, usual: Languages = (None, None)) -> Pretrained:
    """Load the model that lies in `folder`. Pickled weights are read by torch's loader for tensors alone."""
    require_extra("transformers", "transformers")
    from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer

    own = exported_info(folder)
    if own:
        languages = languages[0] or own.source_lang, languages[1] or own.target_lang
    with _explaining(name), quietly():
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if not config.is_encoder_decoder:
            raise UserError(f"{name} is a {config.model_type} model, not a sequence-to-sequence one. Choose another.")
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        prompt = prompt_for(name, tokenizer, config, languages, usual)
        model, report = AutoModelForSeq2SeqLM.from_pretrained(
            folder, trust_remote_code=False, weights_only=True, dtype=torch.float32, output_loading_info=True
        )
    if missing := sorted(report["missing_keys"]):  # transformers would fill them with random numbers
        raise UserError(f"{name} lacks some of its weights, such as {missing[0]}. Restore them, or choose another.")
    return Pretrained(model.eval(), tokenizer, prompt, own or _describe(name, folder, model, prompt))


def _describe(name: str, folder: Path, model: Any, prompt: Prompt) -> ModelInfo:
    decode, beams = DecodeSettings(), model.generation_config.num_beams or 1
    if beams > 1:
        decode = replace(decode, beam=min(beams, 64))
    positions = getattr(model.config, "max_position_embeddings", None) or 1024
    decode = replace(decode, max_length=min(decode.max_length, positions - 3))
    longest = min(_LONGEST_SOURCE, positions // 2)
    credit = {public_name(name): license_of(folder)}
    return ModelInfo(ModelSettings(), decode, prompt.source_lang, prompt.target_lang, False, longest, parents=credit)


@contextmanager
def quietly() -> Iterator[None]:
    """Within the block, transformers gives no advice and draws no bars."""
    from transformers import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # a stranger's files can fail in any of the libraries under transformers
        if is_out_of_memory(error):
            raise
        cause = " ".join(str(error).split())[:300]
        raise UserError(
            f"transformers cannot load {name} without running code from it, or its files are damaged ({cause})."
        ) from error
