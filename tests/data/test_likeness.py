"""Weighting the training pairs by their likeness to the dev set."""

import random
from collections import Counter

import numpy as np
import pytest
import torch
from runs import TINY, write_parallel

from nmt import load_config
from nmt.data.epoch_shards import Shard
from nmt.data.likeness import resampled
from nmt.data.loader import TrainLoader
from nmt.data.prepare import prepare

TOPICS = {
    "news": ["minister", "police", "said", "court", "election", "city", "budget", "report"],
    "bible": ["lord", "shall", "unto", "behold", "prophet", "temple", "spirit", "covenant"],
    "menus": ["file", "open", "click", "window", "save", "button", "folder", "dialog"],
}
LETTERS = str.maketrans("abcdefghijklmnopqrstuvwxyz", "कखगघचछजझटठडढणतथदधनपफबभमयरल")


def pairs(counts, seed):
    rng = random.Random(seed)
    sources = [" ".join(rng.choices(TOPICS[name], k=8)) for name, count in counts.items() for _ in range(count)]
    return [(source, source.translate(LETTERS)) for source in sources]


def topics_in_an_epoch(tmp_path, dev, *settings):
    train = write_parallel(tmp_path / "train", pairs({"bible": 600, "menus": 300, "news": 100}, 0))
    dev = write_parallel(tmp_path / "dev", pairs(dev, 1)) if dev else "null"
    own = f"data.train={train}", f"data.dev={dev}", "train.sampler=bucketed", "data.dev_size=20"
    config = load_config("demo", [*TINY, *own, *settings])
    data = prepare(config)
    loader, found = TrainLoader(config, data, torch.device("cpu")), Counter()
    while not loader.epoch:
        for row in loader.collate(loader.next_update().rows).source.tokens.tolist():
            word = data.tokenizers.source.decode(row).split()[0]
            found.update(name for name, words in TOPICS.items() if word in words)
    loader.close()
    return [found[name] / 1000 for name in TOPICS]


@pytest.mark.parametrize(
    ("dev", "power", "shares"),
    [
        ({"news": 450}, 0, [0.1, 0.6, 0.3]),
        ({"news": 450}, 1, [0.91, 0.06, 0.03]),  # as if 50 more dev sentences were like the corpus
        ({"news": 225, "menus": 225}, 1, [0.46, 0.06, 0.48]),
        ({"news": 450}, 0.5, [0.51, 0.32, 0.16]),
        ({"news": 45, "bible": 270, "menus": 135}, 1, [0.1, 0.6, 0.3]),
        (None, 1, [0.1, 0.6, 0.3]),
    ],
)
def test_an_epoch_moves_towards_the_dev_sets_mix_of_topics(dev, power, shares, tmp_path):
    assert topics_in_an_epoch(tmp_path, dev, f"data.like_dev={power}") == pytest.approx(shares, abs=0.06)


def test_no_pair_is_left_out_for_good():
    likeness = np.array([0.1] * 50 + [5.0] * 50)
    shards = [resampled(Shard(number, [np.arange(100)], [1]), likeness, 0.5, seed=1) for number in range(60)]
    counts = np.bincount(np.concatenate([shard.pairs[0] for shard in shards]))
    assert counts.min() > 0 and counts[50:].sum() / counts[:50].sum() == pytest.approx(50**0.5, rel=0.1)
