"""The table of which tokens translate which, and the two ways in which training uses it."""

import random
from collections import defaultdict
from itertools import chain

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from models import random_model, random_store, sampler_for
from runs import LEXICAL, assert_same_updates, column, summary

from nmt.config import ModelSettings, TrainSettings
from nmt.data import lexical_table
from nmt.data.batch import Batch, Sequences
from nmt.data.collate import collate
from nmt.data.lexical_embeddings import learn_context_vectors, move_embeddings
from nmt.data.lexical_table import LexicalTable, learn_lexical_table
from nmt.data.store import TokenStore
from nmt.model.fused_loss import FusedLoss
from nmt.model.loss import compute_loss
from nmt.model.transformer import Transformer
from nmt.training.new_tokens import predict_new_embeddings

START, END, SIZE = 2, 3, 50


def store_of(pairs):
    sources, targets = [[*source, END] for source, _ in pairs], [[START, *target, END] for _, target in pairs]
    columns = [*chain(*sources)], [*map(len, sources)], [*chain(*targets)], [*map(len, targets)]
    return TokenStore.of([torch.tensor(column, dtype=torch.int32) for column in columns], [len(pairs)])


def table_of(store):
    entries = learn_lexical_table(store, target_prefix=1)
    return LexicalTable(torch.from_numpy(entries["key"].copy()), torch.from_numpy(entries["probability"].copy()))


def dense(table):
    return table.probability(torch.arange(SIZE)[None], torch.arange(SIZE)[:, None])


def textbook_model_1(pairs):
    probability = defaultdict(lambda: 1.0)
    for _ in range(5):
        counts, totals = defaultdict(float), defaultdict(lambda: 1.0)
        for source, target in pairs:
            for word in target:
                total = sum(probability[other, word] for other in [*source, END])
                for other in [*source, END]:
                    counts[other, word] += probability[other, word] / total
                    totals[other] += probability[other, word] / total
        probability = {key: count / totals[key[0]] for key, count in counts.items()}
    return probability


def ciphered(count):
    """Source token n is translated as n + 20, in another order."""
    rng = random.Random(0)
    sources = [rng.sample(range(4, 24), rng.randint(2, 6)) for _ in range(count)]
    return [(source, [token + 20 for token in rng.sample(source, len(source))]) for source in sources]


def noun_phrases(count):
    """An adjective, and then a noun. Source token n is translated as n + 20."""
    rng = random.Random(0)
    sources = [[rng.randrange(4, 14), rng.randrange(14, 24)] for _ in range(count)]
    return [(source, [token + 20 for token in source]) for source in sources]


SENTENCES = st.lists(st.integers(4, 12), min_size=1, max_size=6)


@given(st.lists(st.tuples(SENTENCES, SENTENCES), min_size=1, max_size=20), st.sampled_from([1, 30, 10**6]))
def test_the_table_is_the_textbooks_whatever_its_blocks(pairs, block_cells):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lexical_table, "_BLOCK_CELLS", block_cells)
        found = dense(table_of(store_of(pairs)))
    expected = torch.zeros(SIZE, SIZE)
    for key, probability in textbook_model_1(pairs).items():
        expected[key] = probability
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-5)


def test_a_sample_of_a_large_corpus_still_finds_each_translation(monkeypatch):
    monkeypatch.setattr(lexical_table, "_MOST_CELLS", 5000)
    store = store_of(ciphered(3000))
    assert len(lexical_table._sample(store)) < 300
    assert dense(table_of(store))[4:24].argmax(dim=1).tolist() == list(range(24, 44))


@pytest.mark.parametrize(("tied", "margin"), [(False, 0.15), (True, 0.1)])
def test_tokens_start_near_those_that_are_used_alike_and_near_their_translations(tied, margin):
    store = store_of(noun_phrases(2000))
    torch.manual_seed(0)
    target = torch.randn(SIZE, 256) / 16
    source = target if tied else torch.randn(SIZE, 256) / 16
    unused = source[44:].clone(), target[44:].clone()
    translations = table_of(store).matrix(SIZE, SIZE)
    move_embeddings(source, target, learn_context_vectors(store, translations), translations)

    alike = F.cosine_similarity(target[24:44, None], target[None, 24:44], dim=2).fill_diagonal_(0)
    assert min(alike[:10, :10].mean(), alike[10:, 10:].mean()) > margin + alike[:10, 10:].mean()
    assert (source[4:24] @ target[24:44].T).argmax(dim=1).tolist() == list(range(20))
    assert torch.cat([source[4:24], target[24:44]]).norm(dim=1).tolist() == pytest.approx([1] * 40, abs=0.15)
    assert source[44:].equal(unused[0]) and target[44:].equal(unused[1])


@pytest.mark.parametrize(("init", "least", "most"), [("lexical", 19, 20), ("scaled", 0, 5)])
@torch.no_grad()
def test_before_any_update_the_model_knows_the_translation_of_a_word(init, least, most):
    store = store_of(ciphered(2000))
    torch.manual_seed(0)
    model = Transformer(ModelSettings(width=128, tie="target", init=init), SIZE, SIZE).initialize(0).eval()
    translations = table_of(store).matrix(SIZE, SIZE)
    move_embeddings(model.source_matrix, model.embedding, learn_context_vectors(store, translations), translations)
    words = Sequences.padded([[word] for word in range(4, 24)], torch.device("cpu"))
    logits = model(words, Sequences.padded([[START]] * 20, torch.device("cpu"))).logits
    assert least <= (logits[:, 24:44].argmax(dim=1) == torch.arange(20)).sum() <= most


@pytest.mark.parametrize("tie", ["none", "target", "all"])
@torch.no_grad()
def test_in_transfer_a_new_token_starts_near_the_parents_tokens_that_are_used_alike(tie):
    store = store_of(noun_phrases(2000))
    model = Transformer(ModelSettings(width=128, tie=tie), SIZE, SIZE).initialize(0)
    torch.manual_seed(0)
    kinds = [(model.source_matrix, 4), (model.source_matrix, 14), (model.embedding, 24), (model.embedding, 34)]
    kinds += [(model.projection, 24), (model.projection, 34)] if tie == "none" else []
    places = F.normalize(torch.randn(len(kinds), 128))
    for (matrix, first), place in zip(kinds, places, strict=True):
        matrix[first : first + 7] = place  # the parent has seven tokens of each kind, and lacks three
    inherited = [token for token in range(44) if token < 4 or (token - 4) % 10 < 7]
    kept = [*inherited, *range(44, SIZE)]  # the last are not in the corpus
    before = [matrix[kept] for matrix, _ in kinds]
    translations = table_of(store).matrix(SIZE, SIZE)
    predict_new_embeddings(model, (inherited, inherited), learn_context_vectors(store, translations), translations)

    for kind, ((matrix, first), rows) in enumerate(zip(kinds, before, strict=True)):
        new = matrix[first + 7 : first + 10]
        assert (new @ places.T).argmax(dim=1).tolist() == [kind] * 3
        assert torch.pdist(new).min() > 0.05
        assert matrix[kept].equal(rows)


@pytest.mark.parametrize("row_length", [None, 64])
def test_each_label_is_aligned_to_its_own_translation_in_its_own_pair(row_length):
    store = store_of(ciphered(500))
    sampler = sampler_for(store, 256, row_length=row_length)
    batch = collate(store, sampler.update(sampler.plan(0), 0).rows, torch.device("cpu"))
    alignment = table_of(store).alignment(batch)
    is_word = (batch.target.segments > 0) & (batch.labels != END)
    chance, place = alignment.max(dim=2)
    assert (batch.source.tokens.gather(1, place) + 20 == batch.labels)[is_word].all() and chance[is_word].min() > 0.8
    assert not alignment[batch.target.segments[:, :, None] != batch.source.segments[:, None]].any()
    assert not alignment[~is_word].any() and (alignment.sum(dim=2) <= 1).all()


@pytest.mark.parametrize("rdrop", [0, 2.5])
@pytest.mark.parametrize(("layers", "guided"), [(1, 0), (3, 1)])
def test_the_loss_is_the_cross_entropy_of_the_attention_that_the_model_uses(layers, guided, rdrop):
    model, store = random_model(decoder_layers=layers), random_store([(5, 4), (3, 6), (7, 2)])
    sampler = sampler_for(store, 64, row_length=64)
    plain = collate(store, sampler.update(sampler.plan(0), 0).rows, torch.device("cpu"))
    batch = Batch.of(*plain.tensors(), table_of(store).alignment(plain))
    seen = []
    attention = model.decoder[guided].cross_attention.block.attention
    attention.register_forward_pre_hook(lambda _, arguments: seen.append(arguments))
    model(batch.source, batch.target)
    queries, keys, _, mask = seen[0]
    weights = F.scaled_dot_product_attention(queries, keys, torch.eye(64).expand(1, 2, 64, 64), mask)[:, 0]
    expected = -0.3 * torch.xlogy(batch.alignment, weights).sum()

    settings = TrainSettings(guided_alignment=0.3, rdrop=rdrop)
    unguided = compute_loss(model, plain, TrainSettings(rdrop=rdrop)).total
    for loss in compute_loss(model, batch, settings), FusedLoss(model, settings)(batch):
        assert expected > 1 and loss.sums["alignment"].item() == pytest.approx(expected.item(), rel=1e-5)
        assert loss.total.item() == pytest.approx((unguided + expected).item(), rel=1e-5)


def test_a_guided_run_learns_the_alignment_in_the_fast_step_as_in_the_plain_one(nmt, tiny, tmp_path):
    settings = *LEXICAL, "train.max_updates=30", "schedule.peak=0.02", "checkpoint.every=99"
    nmt("train", *tiny(*settings, "train.step=plain", name="plain"))
    nmt("train", *tiny(*settings))
    assert summary(tmp_path / "run")["hardware"]["step"] == "fast"
    assert_same_updates(tmp_path / "run", tmp_path / "plain", 1e-3)
    losses = column(tmp_path / "run", "train/alignment")
    assert np.mean(losses[-5:]) < 0.9 * np.mean(losses[:5])
