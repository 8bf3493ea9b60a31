import random

import pytest
import torch
from models import random_model, tokenizer

from nmt.checkpoints.folder import SavedModel
from nmt.corpus.demo import demo_corpus
from nmt.data.batch import Sequences
from nmt.decoding.beam_search import BeamSearch

CPU = torch.device("cpu")


@torch.no_grad()
def plain_search(model, target, source, limit, beam, penalty):
    """One sentence, in Python lists, running the whole model again for each beam at each step."""
    live, finished = [(0.0, [])], []
    for step in range(limit + 1):
        extended = []
        for score, tokens in live:
            states = model.hidden_states(
                Sequences.padded([source], CPU), Sequences.padded([[target.bos, *tokens]], CPU)
            )
            banned = {
                *target.never_generated,
                *([target.eos] if set(tokens) <= set(target.blanks) and step < limit else []),
            }
            choices = enumerate(model.logits(states[0, -1]).log_softmax(dim=0).tolist())
            extended += [(score + own, [*tokens, piece]) for piece, own in choices if piece not in banned]
        extended.sort(reverse=True)
        ends = [
            (s, tokens[:-1])
            for s, tokens in (extended if step == limit else extended[:beam])
            if tokens[-1] == target.eos
        ]
        finished = sorted(finished + [(s / (step + 1) ** penalty, tokens) for s, tokens in ends], reverse=True)[:beam]
        live = [(score, tokens) for score, tokens in extended if tokens[-1] != target.eos][:beam]
        if len(finished) == beam and finished[0][0] >= live[0][0] / (step + 1) ** penalty:
            break
    return finished


def assert_same_lists(found, expected):
    assert [one.tokens for one in found] == [tokens for _, tokens in expected]
    assert [one.score for one in found] == pytest.approx([score for score, _ in expected], abs=1e-4)


def eager_to_end(bias, **settings):
    model = random_model(400, 400, tie="none", **settings)
    last_norm = model.decoder_norm if model.settings.norm == "pre" else model.decoder[-1].feed_forward.norm
    last_norm.bias.data += 0.5
    model.projection.data[tokenizer(400).eos] += bias
    return model


@pytest.mark.parametrize(("beam", "penalty", "norm"), [(1, 1, "pre"), (3, 0, "post"), (4, 1, "pre"), (9, 0.6, "post")])
@pytest.mark.slow
def test_cached_batched_search_equals_a_plain_one(beam, penalty, norm):
    model, rng = eager_to_end(0.3, norm=norm), random.Random(beam)
    sources = [[*(rng.randrange(4, 400) for _ in range(rng.randint(1, 9))), 3] for _ in range(6)]
    limits = [rng.randint(1, 9) for _ in sources]
    found = BeamSearch([model], tokenizer(400), beam, penalty)(sources, limits)
    for own, source, limit in zip(found, sources, limits, strict=True):
        assert_same_lists(own, plain_search(model, tokenizer(400), source, limit, beam, penalty))


@pytest.mark.slow
def test_twenty_sentences_alone_and_together_give_the_plain_n_best_lists(trained):
    saved = SavedModel.read(trained)
    model, tokenizers = saved.build(), saved.tokenizers
    sources = [
        tokenizers.add_source_special_tokens(s)
        for s in tokenizers.source.encode([s for s, _ in demo_corpus()["test"][:20]])
    ]
    search = BeamSearch([model], tokenizers.target, 4, 1.0)
    for together, source in zip(search(sources, [30] * 20), sources, strict=True):
        expected = plain_search(model, tokenizers.target, source, 30, 4, 1.0)
        assert_same_lists(together, expected)
        assert_same_lists(search([source], [30])[0], expected)


def test_a_model_biased_to_the_end_token_still_says_something():
    for ranked in BeamSearch([eager_to_end(5)], tokenizer(400), 4, 0)([[300, 3], [310, 320, 3]], [9, 9]):
        assert len(ranked[0].tokens) == 1 and tokenizer(400).decode(ranked[0].tokens)
