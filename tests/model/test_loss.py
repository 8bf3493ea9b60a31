import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from nmt.model.fused_loss import smoothed_loss


def problem(tokens, vocabulary, width, dtype=torch.float64):
    torch.manual_seed(tokens)
    states, weight = (torch.randn(rows, width, dtype=dtype, requires_grad=True) for rows in (tokens, vocabulary))
    return states, weight, torch.randint(vocabulary, (tokens,)), torch.rand(tokens) < 0.8


def plain(states, weight, labels, real, smoothing):
    return F.cross_entropy((states @ weight.T)[real], labels[real], label_smoothing=smoothing, reduction="sum")


@given(st.integers(1, 40), st.integers(2, 70), st.integers(1, 50), st.sampled_from([0.0, 0.1, 0.5]))
def test_the_chunked_loss_equals_cross_entropy_with_its_gradients(tokens, vocabulary, chunk, smoothing):
    states, weight, labels, real = inputs = problem(tokens, vocabulary, 6)
    loss, expected = smoothed_loss(*inputs, smoothing, chunk), plain(*inputs, smoothing)
    correct = ((states @ weight.T).argmax(dim=1) == labels)[real].sum()
    sums = [loss.sums[name] for name in ("cross_entropy", "unsmoothed_loss", "accuracy")]
    assert not any(one.requires_grad for one in loss.sums.values())
    torch.testing.assert_close(torch.stack(sums), torch.stack([expected, plain(*inputs, 0.0), correct]))
    torch.testing.assert_close(*(torch.autograd.grad(3 * one, [states, weight]) for one in (loss.total, expected)))


def plain_r_drop(states, weight, labels, real):
    p, q = ((states @ weight.T)[real][half::2].log_softmax(dim=1) for half in (0, 1))
    return plain(states, weight, labels, real, 0.1) + 2.5 * (p.exp() * (p - q) + q.exp() * (q - p)).sum()


def in_pairs(tokens, vocabulary, width):
    states, weight, labels, real = problem(2 * tokens, vocabulary, width)
    return states, weight, labels[::2].repeat_interleave(2), real[::2].repeat_interleave(2)


@given(st.integers(1, 20), st.integers(2, 70), st.integers(1, 25))
def test_r_drop_equals_the_plain_formula_with_its_gradients(tokens, vocabulary, chunk):
    inputs = in_pairs(tokens, vocabulary, 6)
    losses = smoothed_loss(*inputs, 0.1, 2 * chunk, rdrop=2.5).total, plain_r_drop(*inputs)
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, inputs[:2]) for loss in losses))


@pytest.mark.parametrize("rdrop", [0, 2.5])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float16, 1e-2), (torch.bfloat16, 6e-2)])
def test_a_real_vocabulary_in_each_precision_stays_near_float64(dtype, tolerance, rdrop):
    states, weight, labels, real = inputs = in_pairs(150, 4003, 16)
    narrow = [tensor.detach().to(dtype).requires_grad_() for tensor in (states, weight)]
    loss = smoothed_loss(*narrow, labels, real, 0.1, 128, rdrop).total
    expected = plain_r_drop(*inputs) if rdrop else plain(*inputs, 0.1)
    assert loss.item() == pytest.approx(expected.item(), rel=tolerance)
    for own, exact in zip(
        torch.autograd.grad(loss, narrow), torch.autograd.grad(expected, [states, weight]), strict=True
    ):
        assert (own - exact).norm() < tolerance * exact.norm()
