import math

import numpy as np
import pytest
import torch
from models import random_model, random_store
from torch import nn

from nmt.config import TrainSettings
from nmt.data.batch import Sequences
from nmt.data.collate import collate
from nmt.data.samplers import NO_PAIR, Rows
from nmt.model.cpu_kernels import use_cpu_kernels
from nmt.model.fused_loss import FusedLoss
from nmt.model.loss import compute_loss

CPU = torch.device("cpu")


def torch_layer(own, pre_norm):
    decoder = hasattr(own, "cross_attention")
    kind = nn.TransformerDecoderLayer if decoder else nn.TransformerEncoderLayer
    layer = kind(16, 2, 24, dropout=0, batch_first=True, norm_first=pre_norm)
    blocks = [own.self_attention, *([own.cross_attention] if decoder else []), own.feed_forward]
    weights = {}
    for part in ("weight", "bias"):
        stacks = {"self_attn": (own.self_attention.block, ["query_key_value"])}
        stacks |= {"multihead_attn": (own.cross_attention.block, ["query", "key_value"])} if decoder else {}
        for name, (block, inputs) in stacks.items():
            weights[f"{name}.in_proj_{part}"] = torch.cat([block.get_parameter(f"{one}.{part}") for one in inputs])
            weights[f"{name}.out_proj.{part}"] = getattr(block.output, part)
        weights[f"linear1.{part}"] = getattr(own.feed_forward.block.expand, part)
        weights[f"linear2.{part}"] = getattr(own.feed_forward.block.output, part)
        weights |= {f"norm{number}.{part}": getattr(block.norm, part) for number, block in enumerate(blocks, 1)}
    layer.load_state_dict(weights)
    return layer


def embedded(table, tokens):
    angles = [[position / 10000 ** (2 * i / 16) for i in range(8)] for position in range(tokens.shape[1])]
    return table[tokens] * 4 + torch.tensor([[*map(math.sin, row), *map(math.cos, row)] for row in angles])


@pytest.mark.parametrize("norm", ["pre", "post"])
@pytest.mark.parametrize("tie", ["all", "target", "none"])
def test_logits_equal_those_of_torchs_own_layers(norm, tie):
    model, pre = random_model(norm=norm, tie=tie), norm == "pre"
    source = Sequences.padded([[5, 6, 7, 8, 9, 3], [10, 3], [11, 12, 3]], CPU)
    target = Sequences.padded([[2, 20], [2, 21, 22, 23, 24], [2, 25, 26]], CPU)
    memory = embedded(model.embedding if tie == "all" else model.source_embedding, source.tokens)
    for layer in model.encoder:
        memory = torch_layer(layer, pre)(memory, src_key_padding_mask=source.segments == 0)
    memory, x = model.encoder_norm(memory) if pre else memory, embedded(model.embedding, target.tokens)
    for layer in model.decoder:
        future = nn.Transformer.generate_square_subsequent_mask(5)
        x = torch_layer(layer, pre)(x, memory, future, memory_key_padding_mask=source.segments == 0)
    expected = (model.decoder_norm(x) if pre else x) @ (model.projection if tie == "none" else model.embedding).T
    real = target.segments > 0
    torch.testing.assert_close(
        model.logits(model.hidden_states(source, target))[real], expected[real], atol=1e-5, rtol=0
    )


@pytest.mark.parametrize("norm", ["pre", "post"])
def test_packed_padded_and_separate_pairs_give_the_same_loss_and_gradients(norm):
    model, store = random_model(norm=norm).double(), random_store([(3, 2), (9, 50), (1, 4), (20, 7), (5, 5)])
    layouts = [
        [Rows(np.arange(5)[:, None], 20, 50)],
        [Rows(np.array([[1, 0, NO_PAIR], [NO_PAIR] * 3, [4, 3, 2]]), 64, 64)],
        [Rows(np.array([[pair]]), 20, 50) for pair in range(5)],
    ]
    results = []
    for layout in layouts:
        losses = [compute_loss(model, collate(store, rows, CPU), TrainSettings()) for rows in layout]
        sums = sum(torch.stack([*loss.sums.values()]) for loss in losses)
        results.append((sums, *torch.autograd.grad(sum(loss.total for loss in losses), list(model.parameters()))))
    torch.testing.assert_close(results[1], results[0])
    torch.testing.assert_close(results[2], results[0])


def test_fp16_is_finite_with_an_all_padding_row_beside_a_long_one():
    model = random_model().half()
    batch = collate(random_store([(60, 60)]), Rows(np.array([[0], [NO_PAIR]]), 64, 64), CPU)
    for loss in compute_loss(model, batch, TrainSettings()), FusedLoss(model, TrainSettings())(batch):
        gradients = torch.autograd.grad(loss.total, list(model.parameters()))
        assert all(tensor.isfinite().all() for tensor in (*loss.sums.values(), *gradients))


@pytest.mark.parametrize("kind", [None, "dropout", "attention_dropout", "activation_dropout", "embedding_dropout"])
@pytest.mark.parametrize("kernels", [False, True])
def test_each_dropout_acts_in_training_only(kind, kernels):
    model = random_model(**{kind: 0.3} if kind else {})
    if kernels:
        use_cpu_kernels(model)
    batch = collate(random_store([(9, 9)]), Rows(np.array([[0]]), 9, 9), CPU)
    sides = batch.source, batch.target
    assert model(*sides).logits.equal(model(*sides).logits)
    assert model.train()(*sides).logits.equal(model(*sides).logits) == (kind is None)
