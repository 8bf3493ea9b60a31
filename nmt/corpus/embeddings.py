"""Sentence embeddings: vectors that lie close together if two sentences mean the same, in whatever languages."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from nmt.config import LABSE
from nmt.corpus.corpus import digest_folder
from nmt.runtime.errors import UserError, is_out_of_memory, require_extra
from nmt.runtime.hub import HUB, model_folder
from nmt.runtime.logging import log
from nmt.text.languages import base_code, language_name

Embed = Callable[[Sequence[str]], np.ndarray]  # gives a vector of length 1 for each sentence

_LABSE_LANGUAGES = (
    "af am ar as az be bg bn bo bs ca ceb co cs cy da de el en eo es et eu fa fi fr fy ga gd gl gu ha haw he hi hmn "
    "hr ht hu hy id ig is it ja jv ka kk km kn ko ku ky la lb lo lt lv mg mi mk ml mn mr ms mt my ne nl no ny or pa "
    "pl pt ro ru rw si sk sl sm sn so sq sr st su sv sw ta te tg th tk tl tr tt ug uk ur uz vi wo xh yi yo zh zu "
)
_WORTH_A_BAR = 1001  # sentences; callers report on fewer as they finish them
_BATCH = {"cpu": 16, "cuda": 128}


class Embedder:
    """A model of sentence-transformers'. It is loaded when it is first needed, on a GPU if there is one."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, sentences: Sequence[str]) -> np.ndarray:
        """A vector of length 1 for each sentence."""
        size = _BATCH.get(self._model.device.type, _BATCH["cpu"])
        bar = len(sentences) >= _WORTH_A_BAR
        vectors = self._model.encode(list(sentences), batch_size=size, show_progress_bar=bar).astype(np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)  # in fp32, or a cosine could pass 1

    @property
    def is_on_hub(self) -> bool:
        """Whether it is not a folder of the user's."""
        return not Path(self.name).is_dir()

    def digest(self) -> str:
        """It changes when the model does: a digest of its files or, on the Hub, its newest commit."""
        if not self.is_on_hub:
            return digest_folder(Path(self.name))
        name = self.name if "/" in self.name else f"sentence-transformers/{self.name}"  # as that library has it
        return model_folder(HUB + name, weights=False).name

    def warn_of_unknown(self, languages: Sequence[str]) -> None:
        """Warn of each language that LaBSE was not trained on. Nothing is known of other models."""
        known = set(map(base_code, _LABSE_LANGUAGES.split())) | {"nb"}
        for code in languages:
            if self.name.lower().rstrip("/").endswith("labse") and base_code(code) not in known:
                log.warning(
                    f"{LABSE} was not trained on {language_name(code)}, so good pairs may score low. Check some by "
                    "hand."
                )

    @cached_property
    def _model(self) -> Any:
        require_extra("align", "sentence_transformers")
        from sentence_transformers import SentenceTransformer

        from nmt.runtime.devices import cpu_has_bf16

        try:
            model = SentenceTransformer(self.name, trust_remote_code=False)
        except Exception as error:  # the Hub's client, transformers and torch each have errors of their own
            if is_out_of_memory(error):
                raise
            cause = " ".join(str(error).split())[:300]
            raise UserError(
                f"cannot load {self.name} ({cause}). Check the name and the network, or give a folder."
            ) from error
        if model.device.type == "cuda":
            return model.half()
        return model.bfloat16() if cpu_has_bf16() else model
