"""Running a function as a CUDA graph: one launch from the host in place of a thousand."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from nmt.runtime.logging import log


class CudaGraph:
    """Calls `function`, which must work only through tensors that stay where they are, and never wait for the GPU.

    The first call with new shapes is an ordinary one, which does real work and is also the warm-up that a capture
    needs. The capture that follows runs nothing. So no weight or random state is spent on warming up.
    If the capture fails, `on_failure` is called, which must `disable` every graph.
    """

    def __init__(self, function: Callable[..., None], enabled: bool, on_failure: Callable[[], None]) -> None:
        self.function = function
        self.enabled = enabled
        self._on_failure = on_failure
        self._inputs: list[Tensor] = []
        self._replay: Callable[[], None] | None = None

    def __call__(self, *inputs: Tensor) -> None:
        """Replay the graph on these inputs, or capture one if they have new shapes."""
        if not self.enabled:
            self.function(*inputs)
        elif self._replay and [tensor.shape for tensor in inputs] == [tensor.shape for tensor in self._inputs]:
            for fixed, tensor in zip(self._inputs, inputs, strict=True):
                fixed.copy_(tensor)
            self._replay()
        else:
            self.forget()
            self._inputs = [tensor.clone() for tensor in inputs]
            self._replay = run_and_capture(lambda: self.function(*self._inputs))
            if not self._replay:
                self._on_failure()

    @contextmanager
    def bypassed(self) -> Iterator[None]:
        """Within this block, calls are ordinary ones."""
        enabled, self.enabled = self.enabled, False
        try:
            yield
        finally:
            self.enabled = enabled

    def forget(self) -> None:
        """Free the graph's memory."""
        self._replay = None

    def disable(self) -> None:
        """Make all later calls ordinary ones."""
        self.forget()
        self.enabled = False


def run_and_capture(work: Callable[[], None]) -> Callable[[], None] | None:
    """Do the work once. Returns what replays it, or None if it cannot be captured."""
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()
    side.wait_stream(main)
    try:
        with torch.cuda.stream(side):
            work()
    finally:
        main.wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    generator = torch.cuda.default_generators[torch.cuda.current_device()]
    random_state = generator.clone_state()
    try:
        # thread_local: NCCL's watchdog thread may go on using CUDA meanwhile.
        with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
            work()
    except RuntimeError as error:
        # A failed capture can leave the stream and the generator's state set up for capturing.
        torch.cuda.set_stream(main)
        generator.graphsafe_set_state(random_state)
        log.warning(f"a CUDA graph could not be captured, so training will be slower: {error}")
        return None
    return graph.replay
