"""Every use of another library's private names. tests/project/test_compat.py checks what each one assumes.

The libraries are imported where they are used, so that importing this module costs nothing.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor


def has_onednn_linear() -> bool:
    """Whether this build of torch can run `onednn_linear` on this processor."""
    import torch

    return (
        torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability().startswith("AVX")
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    )


def onednn_linear(x: "Tensor", weight: "Tensor", bias: "Tensor | None" = None) -> "Tensor":
    """`x @ weight.T + bias`, computed by oneDNN. It has no gradient."""
    import torch

    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def fused_adam_step(adam: Any, divisor: "Tensor | None", skip: "Tensor") -> None:
    """Step a fused Adam on its gradients over `divisor`, or do nothing if `skip` is 1, without asking the host."""
    adam.grad_scale = divisor
    adam.found_inf = skip
    adam._warned_capturable_if_run_uncaptured = True  # the step before a capture is an ordinary one, by design
    adam.step()


def scaler_state(scaler: Any) -> tuple[float, int]:
    """A GradScaler's scale, and the number of updates since that last changed."""
    state = scaler.state_dict()
    return state["scale"], state["_growth_tracker"]


def set_scaler_state(scaler: Any, scale: float, updates_since_change: int) -> None:
    """Give a GradScaler the values that `scaler_state` returned."""
    scaler.load_state_dict(scaler.state_dict() | {"scale": scale, "_growth_tracker": updates_since_change})


def reset_accelerate() -> None:
    """Accelerate keeps its settings for the life of the process. This lets the next run choose its own."""
    from accelerate.state import AcceleratorState

    AcceleratorState._reset_state(reset_partial_state=True)


def sentence_statistics(metric: Any, translations: Sequence[str], streams: Sequence[Any]) -> list[list[int]]:
    """A sacreBLEU metric's counts for each sentence. Those of a set of sentences are their sum.

    Each of the `streams` has a reference, or None, for each sentence.
    """
    return metric._extract_corpus_statistics(translations, streams)


def score_of_statistics(metric: Any, statistics: list[int]) -> float:
    """The score that a sum of `sentence_statistics` stands for."""
    return metric._compute_score_from_stats(statistics).score


def forget_tokenized_lines(bleu: Any) -> None:
    """Empty the caches in which sacreBLEU's tokenizers keep their last 65,536 lines."""
    for tokenizer in (bleu.tokenizer, getattr(bleu.tokenizer, "_post_tokenizer", None)):
        if tokenizer and hasattr(tokenizer.__call__, "cache_clear"):
            tokenizer.__call__.cache_clear()


def dataset_fingerprint(dataset: Any) -> str:
    """A digest of a Hugging Face data set that is held in memory."""
    return dataset._fingerprint
