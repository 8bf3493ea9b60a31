"""Each epoch's own text: links, placeholders, noise and subword dropout."""

import random
import re
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from runs import AUGMENTED, METHODS, TINY, assert_identical, assert_same_updates, train_on, write_parallel

from nmt import load_config
from nmt.corpus.demo import demo_corpus
from nmt.data.augment import Augmenter
from nmt.data.epoch_shards import Shard
from nmt.data.loader import TrainLoader
from nmt.data.prepare import prepare
from nmt.data.ragged import Ragged
from nmt.text.marks import PLACEHOLDERS

WORDS = {
    "cat": "बिल्ली",
    "dog": "कुत्ता",
    "milk": "दूध",
    "water": "पानी",
    "village": "गाँव",
    "Delhi": "दिल्ली",
    "river": "नदी",
}
DIGITS = str.maketrans("0123456789", "०१२३४५६७८९")


def made_up_pair(rng):
    """Word for word, but backwards and with other digits."""
    words = [*rng.sample(sorted(WORDS), 3), rng.choice(["{}", "{}.5", "1,{:03}"]).format(rng.randrange(300))]
    rng.shuffle(words)
    return " ".join(words) + ".", " ".join(WORDS.get(word, word.translate(DIGITS)) for word in words[::-1]) + "।"


@pytest.fixture(scope="module")
def epochs(tmp_path_factory):
    """From settings: the stored pairs as text, and a function that gives an epoch's."""
    rng = random.Random(0)
    prefix = write_parallel(tmp_path_factory.mktemp("augment") / "train", [made_up_pair(rng) for _ in range(1500)])

    def make(*settings, tag=None):
        config = load_config("demo", [*TINY, f"data.train={{path: {prefix}, tag: {tag or 'null'}}}", *settings])
        data = prepare(config)

        def texts(store):
            sides = zip(store.ragged(0, len(store)), (data.tokenizers.source, data.tokenizers.target), strict=True)
            lines = [[one.decode(row.tolist()) for row in np.split(side.tokens, side.ends[:-1])] for side, one in sides]
            return list(zip(*lines, strict=True))

        def epoch_store(epoch):
            return Augmenter(config, data).pairs_of(Shard(epoch, [np.arange(len(data.train))], [1]))

        return texts(data.train), lambda epoch: texts(epoch_store(epoch)), epoch_store, data, config

    return make


@given(
    st.lists(
        st.lists(st.tuples(st.integers(0, 9), st.booleans(), st.lists(st.integers(10, 19), max_size=2)), min_size=1),
        min_size=1,
    )
)
def test_editing_all_sentences_at_once_equals_editing_each(sentences):
    flat = [item for sentence in sentences for item in sentence]
    removed = [place for place, (_, gone, _) in enumerate(flat) if gone]
    before = [place for place, (*_, new) in enumerate(flat) for _ in new]
    arrays = (np.array(one, dtype=np.int64) for one in (removed, before, [token for *_, new in flat for token in new]))
    edited = Ragged(np.array([token for token, *_ in flat]), np.array([*map(len, sentences)])).edited(*arrays)
    expected = [[one for token, gone, new in sentence for one in new + [token] * (not gone)] for sentence in sentences]
    assert [row.tolist() for row in np.split(edited.tokens, edited.ends[:-1])] == expected


@pytest.mark.parametrize("more", [(), ("tokenizer.shared=false", "model.tie=target", "tokenizer.source_bos=true")])
def test_a_placeholder_stands_for_the_same_thing_on_both_sides(more, epochs):
    stored, epoch, *_ = epochs("augment.placeholders=0.5", *more, tag="hi" if more else None)
    counts = Counter()
    for (old, _), (source, target) in zip(stored, epoch(0), strict=True):
        assert source.startswith("<hi> ") == bool(more)
        old, source, target = (re.sub(r"<hi>|[.।](?!\d)", "", text).split() for text in (old, source, target))
        used = [word for word in source if word in PLACEHOLDERS]
        assert sorted(used) == sorted(word for word in target if word in PLACEHOLDERS) == sorted(set(used))
        kept = [word for word in source if word not in used]
        assert [WORDS.get(word, word.translate(DIGITS)) for word in kept[::-1]] == [w for w in target if w not in used]
        if len(source) == len(old):  # nothing was inserted, so the order shows what each stands for
            assert used == [word for word in target[::-1] if word in used]
        counts["numbers"] += not re.search(r"\d", "".join(kept))
        counts["words"] += sum(word in WORDS for word in kept) < 3
        counts["inserted"] += len(source) > len(old)
        counts.update(used)
    assert counts["numbers"] / len(stored) == pytest.approx(0.85, abs=0.04)
    assert min(counts["words"], counts["inserted"]) > len(stored) / 5 and all(counts[one] > 100 for one in PLACEHOLDERS)


@pytest.mark.parametrize("more", [(), ("tokenizer.shared=false", "model.tie=target", "tokenizer.source_bos=true")])
def test_a_joined_pair_is_two_whole_pairs_under_one_tag(more, epochs):
    stored, epoch, epoch_store, *_ = epochs("augment.joined=0.4", *more, tag="hi" if more else None)
    tag, found = "<hi> " * bool(more), []
    for source, target in epoch(0):
        assert source.startswith(tag) and source.count("<hi>") == bool(more)
        sides = re.split(r"(?<=\.) ", source.removeprefix(tag)), re.split(r"(?<=।) ", target)
        found += [(tag + one, other) for one, other in zip(*sides, strict=True)]
    assert sorted(found) == sorted(stored)
    assert 2 * (len(stored) - len(epoch(0))) / len(stored) == pytest.approx(0.4, abs=0.05)
    assert (epoch_store(0).source.tokens == 3).sum() == len(epoch(0))  # no end token is left inside


def test_joining_keeps_the_limit_and_the_links(epochs):
    stored, epoch, epoch_store, *_ = epochs("augment.joined=0.9", "augment.placeholders=0.5", "data.max_length=18")
    store = epoch_store(0)
    assert len(store) < 0.9 * len(stored) and max(store.source.lengths.max(), store.target.lengths.max()) == 19
    for pair in epoch(0):
        source, target = (re.sub(r"[.।](?!\d)", " ", text).split() for text in pair)
        assert sorted(
            WORDS.get(word, word.translate(DIGITS)) if word not in PLACEHOLDERS else word for word in source
        ) == sorted(target)


def test_final_punctuation_goes_from_both_sides_at_its_rate(epochs):
    stored, epoch, *_ = epochs("augment.unpunctuated=0.3")
    changed = [(old, new) for old, new in zip(stored, epoch(0), strict=True) if old != new]
    assert all(new == (old[0][:-1], old[1][:-1]) for old, new in changed)
    assert len(changed) / sum(source[-2].isalpha() for source, _ in stored) == pytest.approx(0.3, abs=0.04)


def test_a_typo_changes_a_letter_or_two_of_one_source_word(epochs):
    stored, epoch, *_ = epochs("augment.typos=0.5")
    changed = [(old, new) for old, new in zip(stored, epoch(0), strict=True) if old != new]
    assert len(stored) / 10 < len(changed) < len(stored) / 2
    for (source, target), (misspelt, same) in changed:
        ((word, typo),) = (pair for pair in zip(source.split(), misspelt.split(), strict=True) if pair[0] != pair[1])
        assert target == same and set(typo) <= set(word) and abs(len(typo) - len(word)) <= 1


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
def test_subword_dropout_changes_the_pieces_but_not_the_text_or_the_limit(kind, epochs):
    stored, epoch, epoch_store, data, _ = epochs(
        "tokenizer.dropout=0.3", "data.max_length=10", f"tokenizer.kind={kind}", tag="hi"
    )
    store = epoch_store(0)
    assert epoch(0) == stored and len(store.target.tokens) > 1.02 * len(data.train.target.tokens)
    assert max(store.source.lengths.max(), store.target.lengths.max()) == 11
    assert store.source.tokens[store.source.starts].equal(data.train.source.tokens[data.train.source.starts])


def test_an_epoch_follows_from_its_seed_and_number_alone(epochs):
    (_, epoch, *_), (_, again, *_), (_, other, *_) = (epochs(*AUGMENTED, f"run.seed={seed}") for seed in (1, 1, 2))
    first = epoch(1)
    assert epoch(0) != first == epoch(1) == again(1) != other(1)


def test_an_epochs_last_update_has_its_own_tokens_and_not_the_next_epochs(epochs):
    *_, epoch_store, data, config = epochs(*AUGMENTED, "train.sampler=bucketed")
    loader, tokens = TrainLoader(config, data, torch.device("cpu")), Counter()
    while not loader.epoch:
        batch = loader.collate(loader.next_update().rows)
        tokens.update(batch.source.tokens[batch.source.segments > 0].tolist())
    loader.close()
    assert tokens == Counter(epoch_store(0).source.tokens.tolist())


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["bucketed", "packed"])
def test_a_resumed_run_trains_on_the_same_text(sampler, nmt, tiny, tmp_path):
    settings = *AUGMENTED, f"train.sampler={sampler}", "train.max_updates=40", "checkpoint.every=20"
    nmt("train", *tiny(*settings, name="straight"))
    nmt("train", *tiny(*settings, "train.max_updates=19", name="resumed"))
    nmt("train", *tiny(*settings, f"data.cache_dir={tmp_path}/another", name="resumed"))
    assert_identical(tmp_path / "resumed", tmp_path / "straight")


@pytest.mark.release
@pytest.mark.parametrize("sampler", ["bucketed", "packed"])
def test_any_number_of_ranks_train_on_the_same_text(sampler, nmt, tiny, tmp_path):
    settings = *AUGMENTED, f"train.sampler={sampler}", "train.max_updates=40", "checkpoint.every=20"
    nmt("train", *tiny(*settings, name="straight"))
    train_on(2, tiny(*settings, "train.max_updates=19"), tmp_path)
    train_on(3, tiny(*settings), tmp_path)
    assert_same_updates(tmp_path / "run", tmp_path / "straight")


def test_a_parent_without_placeholders_is_fine_tuned_without_them(nmt, tiny, trained):
    parent = f"run.init_from={trained}", "model.width=32", "model.feed_forward=64"
    assert "augment.placeholders has no effect" in nmt("train", *tiny(*AUGMENTED, *parent)).err


@pytest.mark.parametrize("pairs", [[("!", "।")], [("7", "७")], demo_corpus()["train"][:1]])
def test_a_corpus_with_nothing_to_link_still_trains(pairs, nmt, tiny, tmp_path):
    prefix = write_parallel(tmp_path / "few", pairs)
    assert (
        "dev BLEU"
        in nmt(
            "train", *tiny(*AUGMENTED, *METHODS, "data.like_dev=1", f"data.train={prefix}", "train.max_updates=3")
        ).out
    )
