"""Tests of the simulation itself: it must refuse what a real card refuses, or passing on it would prove nothing."""

import pytest
import torch
import torch.nn.functional as F

pytestmark = pytest.mark.gpu


def test_tensors_on_two_devices_do_not_mix():
    with pytest.raises(RuntimeError, match="two devices"):
        torch.ones(2, device="cuda") + torch.ones(2)


@pytest.mark.parametrize("use", [lambda x: x.sum().item(), lambda x: x.cpu(), lambda x: x.copy_(torch.ones(2))])
def test_a_capture_cannot_involve_the_host(use):
    x = torch.ones(2, device="cuda")
    with pytest.raises(RuntimeError, match="capturing"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        use(x)


def test_a_capture_runs_nothing_and_a_replay_sees_new_tensor_values_but_old_python_ones():
    x, total, factor = torch.ones(2, device="cuda"), torch.zeros(2, device="cuda"), 2
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        total.add_(x * factor)
    assert total.tolist() == [0, 0]
    x.fill_(5)
    factor = 100
    graph.replay()
    assert total.tolist() == [10, 10]


def test_attention_that_would_miss_the_fused_kernel_is_refused():
    x = torch.ones(1, 1, 8, 4, device="cuda")
    with pytest.raises(AssertionError):
        F.scaled_dot_product_attention(x, x, x, torch.zeros(1, 1, 8, 8, device="cuda"), 0.0)


def test_autocast_follows_the_rules_for_cuda():
    x = torch.ones(2, 2, device="cuda")
    with torch.autocast("cuda", torch.float16):
        assert (x @ x).dtype == torch.float16 and (x @ x).sum().dtype == torch.float32


def drawing_graph():
    drawn = torch.zeros(4, device="cuda")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        drawn.uniform_()

    def draw(seed):
        torch.cuda.default_generators[0].manual_seed(seed)
        graph.replay()
        return drawn.tolist()

    return draw


def test_a_seed_reaches_a_graph_only_through_the_state_that_it_was_captured_with():
    draw, generator = drawing_graph(), torch.cuda.default_generators[0]
    assert draw(1) == draw(1)
    generator.graphsafe_set_state(generator.clone_state())
    assert draw(1) != draw(1)


def test_a_failed_capture_spoils_the_random_state_of_earlier_graphs_and_of_ordinary_work():
    draw = drawing_graph()
    with pytest.raises(RuntimeError, match="capturing"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        torch.ones(1, device="cuda").item()
    for use in (lambda: draw(1), lambda: torch.rand(1, device="cuda")):
        with pytest.raises(RuntimeError, match="outside graph capture"):
            use()
