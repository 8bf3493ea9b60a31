import pytest
import torch
from models import random_model

from nmt.data.batch import Sequences
from nmt.decoding.check import logits_both_ways, require_cache_agrees
from nmt.decoding.kv_cache import KVCache

CPU = torch.device("cpu")


@pytest.mark.parametrize("beam", [1, 2, 5])
@torch.no_grad()
def test_through_any_choice_of_beams_the_cache_gives_what_the_whole_sentence_does(beam):
    torch.manual_seed(beam)
    model, sources, steps = random_model(), [[5, 6, 7, 3], [8, 3], [9, 4, 3]], 40
    cache = KVCache(model, Sequences.padded(sources, CPU), beam, steps)
    targets = [[[] for _ in range(beam)] for _ in sources]
    for step in range(steps):
        tokens, parents = torch.randint(50, (len(sources), beam)), torch.randint(beam, (len(sources), beam))
        for source, beams, new, found in zip(sources, targets, tokens.tolist(), cache.step(tokens), strict=True):
            beams[:] = [[*old, token] for old, token in zip(beams, new, strict=True)]
            expected = model.hidden_states(Sequences.padded([source] * beam, CPU), Sequences.padded(beams, CPU))
            torch.testing.assert_close(found, expected[:, -1], atol=1e-4, rtol=0)
        cache.follow(parents)
        targets = [[beams[parent] for parent in own] for beams, own in zip(targets, parents.tolist(), strict=True)]
        if step == 19:  # the first sentence is done, and the last takes its row
            cache.shrink(torch.tensor([0]), torch.tensor([2]), 2)
            sources, targets = [sources[2], sources[1]], [targets[2], targets[1]]


@torch.no_grad()
def test_a_model_that_diverged_is_not_blamed_on_its_code():
    model = random_model()
    for parameter in model.parameters():
        parameter *= 100
    cached, uncached = logits_both_ways(model)
    assert (cached - uncached).abs().max() > 0.01 * uncached.abs().max()
    require_cache_agrees(model)
