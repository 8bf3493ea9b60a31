"""The trainers that the training benchmark times. Each yields after every update, with its real tokens."""

from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nmt.config import MAX_POSITIONS
from nmt.data.batch import Batch
from nmt.data.collate import collate
from nmt.data.prepare import Prepared, prepare
from nmt.data.samplers import BucketedSampler, Rows
from nmt.model.transformer import sinusoids
from nmt.runs.resolve import LoadedConfig
from nmt.runtime.devices import best_device
from nmt.runtime.process import tune_process
from nmt.training.interrupts import InterruptWatcher
from nmt.training.optim.schedule import peak_lr
from nmt.training.run import connect
from nmt.training.setup import open_trainer, read_inputs

Tokens = tuple[int, int]  # source, target


def product(config: LoadedConfig) -> Iterator[Tokens]:
    """The loop of `nmt train`, logging included."""
    tune_process()
    watcher = InterruptWatcher(None, 0)
    inputs = read_inputs(config, watcher)
    with connect(config, wandb=False) as distributed, open_trainer(inputs, watcher, distributed) as trainer:
        while True:
            update = trainer.loader.peek()
            trainer.stop_if_asked()
            trainer.update()
            trainer.after_update()
            yield update.source_tokens, update.target_tokens


def product_without_onednn(config: LoadedConfig) -> Iterator[Tokens]:
    """With the same matrix-product library as the other trainers, to show what the rest is worth."""
    with torch.backends.mkldnn.flags(enabled=False):
        yield from product(config)


def marian(config: LoadedConfig) -> Iterator[Tokens]:
    """transformers' MarianMTModel, on length-sorted batches."""
    from transformers import MarianConfig, MarianMTModel

    data, shape = prepare(config), config.model
    sizes = {"layers": shape.encoder_layers, "attention_heads": shape.heads, "ffn_dim": shape.feed_forward}
    settings = MarianConfig(
        **{f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in sizes.items()},
        vocab_size=data.tokenizers.target.size,
        d_model=shape.width,
        activation_function="relu",
        dropout=shape.dropout,
        attention_dropout=shape.rate(shape.attention_dropout),
        activation_dropout=shape.rate(shape.activation_dropout),
        scale_embedding=True,
        pad_token_id=0,
        decoder_start_token_id=2,
        use_cache=False,
    )
    model = MarianMTModel(settings)
    sampler = BucketedSampler(data.train, config.train.update_tokens, config.run.seed)
    plans = map(sampler.plan, count())
    updates = ([sampler.update(plan, index).rows] for plan in plans for index in range(len(plan)))

    def logits(batch: Batch) -> Tensor:
        return model(batch.source.tokens, batch.source.segments, batch.target.tokens).logits

    return _ordinary_loop(model, logits, updates, data, config)


def textbook(config: LoadedConfig) -> Iterator[Tokens]:
    """nn.Transformer, on 16 unsorted sentences a batch and four batches an update."""
    data, shape = prepare(config), config.model
    layers = shape.encoder_layers, shape.decoder_layers, shape.feed_forward
    body = nn.Transformer(shape.width, shape.heads, *layers, shape.dropout, batch_first=True, norm_first=True)
    table = nn.Embedding(data.tokenizers.target.size, shape.width)
    nn.init.normal_(table.weight, std=shape.width**-0.5)
    positions, rng = sinusoids(MAX_POSITIONS, shape.width).to(best_device()), np.random.RandomState(config.run.seed)

    def rows() -> Rows:
        pairs = rng.randint(len(data.train), size=(16, 1))
        return Rows(pairs, *(int(side.lengths.numpy()[pairs].max()) for side in (data.train.source, data.train.target)))

    def logits(batch: Batch) -> Tensor:
        source, target = (
            F.dropout(table(side.tokens) * shape.width**0.5 + positions[side.positions], shape.dropout)
            for side in (batch.source, batch.target)
        )
        future = torch.ones(target.shape[1], target.shape[1], dtype=torch.bool, device=target.device).triu(1)
        padding = batch.source.segments == 0
        masks: Any = {"tgt_mask": future, "src_key_padding_mask": padding, "memory_key_padding_mask": padding}
        return F.linear(body(source, target, tgt_is_causal=True, **masks), table.weight)

    updates = ([rows() for _ in range(4)] for _ in count())
    return _ordinary_loop(nn.ModuleList([body, table]), logits, updates, data, config)


def _ordinary_loop(
    model: nn.Module,
    logits: Callable[[Batch], Tensor],
    updates: Iterable[list[Rows]],
    data: Prepared,
    config: LoadedConfig,
) -> Iterator[Tokens]:
    """Autocast and a loss scale on a GPU, a fused Adam, and no waiting for the device."""
    device, sides = best_device(), (data.train.source, data.train.target)
    optimizer = torch.optim.Adam(model.to(device).train().parameters(), betas=(0.9, 0.98), eps=1e-9, fused=True)
    scaler = torch.amp.GradScaler(device.type, enabled=device.type == "cuda")
    for number, update in enumerate(updates, 1):
        source, target = (sum(int(side.lengths.numpy()[rows.pairs].sum()) for rows in update) for side in sides)
        for rows in update:
            batch = collate(data.train, rows, device)
            labels = batch.labels.masked_fill(batch.target.segments == 0, -100).flatten()
            with torch.autocast(device.type, torch.float16, enabled=device.type == "cuda"):
                loss = F.cross_entropy(logits(batch).flatten(0, 1), labels, reduction="sum", label_smoothing=0.1)
            scaler.scale(loss / target).backward()
        optimizer.param_groups[0]["lr"] = peak_lr(config) * min(1, number / config.schedule.warmup)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        yield source, target


CONTENDERS = {"nmt": product, "nmt-no-onednn": product_without_onednn, "marian": marian, "textbook": textbook}
