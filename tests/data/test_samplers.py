import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from models import random_store, sampler_for

from nmt.data.collate import collate
from nmt.data.samplers import NO_PAIR, BucketedSampler

LENGTHS = st.lists(st.tuples(st.integers(1, 64), st.integers(1, 64)), min_size=1, max_size=150)


def updates(sampler, epoch=0):
    plan = sampler.plan(epoch)
    return [sampler.update(plan, index) for index in range(len(plan))]


@given(LENGTHS, st.integers(64, 700), st.sampled_from([None, 64]), st.integers(1, 4), st.integers(1, 400))
def test_every_pair_is_dealt_once_an_epoch_within_the_budgets(lengths, budget, row_length, ranks, micro_tokens):
    store, seen, shapes = random_store(lengths), [], set()
    sampler = sampler_for(store, budget, seed=1, row_length=row_length)
    for update in updates(sampler):
        assert len(update.rows.pairs) * update.rows.width <= budget
        parts = [
            rows for rank in range(ranks) for rows in sampler.micro_batches(update.rows, rank, ranks, micro_tokens)
        ]
        batches = [collate(store, rows, torch.device("cpu")) for rows in parts]
        assert all(len(rows.pairs) == 1 or len(rows.pairs) * rows.width <= micro_tokens for rows in parts)
        assert sum(int((batch.target.segments > 0).sum()) for batch in batches) == update.target_tokens
        assert sum(int((batch.source.segments > 0).sum()) for batch in batches) == update.source_tokens
        seen += [pair for rows in parts for pair in rows.pairs.ravel() if pair != NO_PAIR]
        shapes |= {batch.labels.shape for batch in batches}
    assert sorted(seen) == list(range(len(lengths)))
    assert len(shapes) == 1 or not row_length


@given(LENGTHS, st.integers(1, 9))
def test_a_cap_on_sentences_holds(lengths, cap):
    sizes = [
        len(update.rows.pairs) for update in updates(BucketedSampler(random_store(lengths), 10**6, 1, max_pairs=cap))
    ]
    assert sizes[:-1] == [cap] * (len(sizes) - 1) and sizes[-1] <= cap


def test_a_plan_depends_on_seed_and_epoch_alone_and_wastes_little():
    rng = np.random.RandomState(0)
    store = random_store([(n, n + rng.randint(4)) for n in rng.randint(2, 40, 5000).tolist()])
    for row_length in (None, 64):
        orders = [
            sampler_for(store, 1024, s, row_length=row_length).plan(e).order
            for s, e in [(1, 0), (1, 0), (2, 0), (1, 1)]
        ]
        assert [np.array_equal(order, orders[0]) for order in orders] == [True, True, False, False]
        epoch = updates(sampler_for(store, 1024, 1, row_length=row_length))
        assert sum(u.source_tokens + u.target_tokens for u in epoch) > 0.9 * sum(u.positions for u in epoch)
