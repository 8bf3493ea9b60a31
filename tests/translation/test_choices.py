"""Ensembles, n-best lists, sampling, and scoring given pairs."""

import json
import math
from collections import Counter
from itertools import product

import pytest
import torch
from models import random_model, random_saved, save, tokenizer
from runs import write_parallel

from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.info import Scores
from nmt.corpus.demo import demo_corpus
from nmt.data.batch import Sequences
from nmt.decoding.sampling import Sampling
from nmt.training.finalize import length_penalty_score
from nmt.translation.backends.transformer import TransformerEngine
from nmt.translation.engine import Options
from nmt.translation.scoring import attention_map

CPU, PAIRS = torch.device("cpu"), demo_corpus()["test"][:12]


def records(outcome):
    return [json.loads(line) for line in outcome.out.splitlines()]


@torch.no_grad()
def probabilities(model, source, target):
    return model.logits(model.hidden_states(Sequences.padded([source], CPU), Sequences.padded([target], CPU)))[
        0
    ].softmax(dim=1)


@pytest.fixture
def files(tmp_path):
    prefix = write_parallel(tmp_path / "test", PAIRS)
    return f"{prefix}.en", f"{prefix}.hi"


def test_an_ensemble_searches_and_scores_by_the_mean_probability(nmt, files, tmp_path):
    members = [random_saved(seed=1), random_saved(seed=2, width=24, norm="post")]
    models, tokenizers = [member.build() for member in members], members[0].tokenizers

    def expected(source, target):
        source, target = tokenizers.add_source_special_tokens(source), tokenizers.add_target_special_tokens(target)
        mean = sum(probabilities(model, source, target[:-1]) for model in models) / 2
        return mean[range(len(mean)), target[1:]].log().sum().item()

    sources, targets = (tokenizers.source.encode(side) for side in zip(*PAIRS, strict=True))
    for source, ranked in zip(
        sources, TransformerEngine(members[0], CPU, members[1:]).search(sources, Options(), int), strict=True
    ):
        assert [one.score * (len(one.tokens) + 1) for one in ranked] == pytest.approx(
            [expected(source, one.tokens) for one in ranked], abs=1e-3
        )
    folders = [save(member, tmp_path / str(number)) for number, member in enumerate(members)]
    scored = records(nmt("score", *folders, "--source", files[0], "--target", files[1]))
    assert [row["log_probability"] for row in scored] == pytest.approx([*map(expected, sources, targets)], abs=1e-3)
    assert [row["tokens"] for row in scored] == [len(target) + 1 for target in targets]


def test_members_with_different_vocabularies_are_refused(nmt, trained, files, tmp_path):
    outcome = nmt("translate", trained, save(random_saved(), tmp_path / "other"), "-i", files[0], expect=2)
    assert "different source vocabularies and target vocabularies" in outcome.err


def test_scoring_answers_every_line_and_ranks_a_wrong_pair_low(nmt, trained, tmp_path):
    (source, target), (_, other) = PAIRS[:2]
    prefix = write_parallel(tmp_path / "p", [(source, target), (source, other), ("", target), (source, "है " * 2000)])
    right, wrong, *rest = records(nmt("score", trained, "--source", f"{prefix}.en", "--target", f"{prefix}.hi"))
    assert right["score"] > wrong["score"] + 1 and [(row["line"], row["score"]) for row in rest] == [
        (3, None),
        (4, None),
    ]


def test_a_lines_n_best_are_the_best_combinations_of_its_sentences(nmt, trained, tmp_path):
    (tmp_path / "in").write_text(f"{PAIRS[0][0]}\n{PAIRS[1][0]}\n\n{PAIRS[0][0]} {PAIRS[1][0]}\n")
    first, second, empty, both = records(nmt("translate", trained, "-i", tmp_path / "in", "--n-best", 6))
    combinations = [
        ((one["score"] + two["score"]) / 2, f"{one['translation']} {two['translation']}")
        for one, two in product(first["n_best"], second["n_best"])
    ]
    assert [one["translation"] for one in both["n_best"]] == [
        text for _, text in sorted(combinations, reverse=True)[:6]
    ]
    assert len({one["translation"] for one in first["n_best"]}) == 6 and empty["n_best"] == []
    assert first["n_best"][0] == {"translation": first["translation"], "score": first["score"]}


def test_sampling_draws_the_top_pieces_as_often_as_the_model_says():
    model, target, source = random_model(400, 400), tokenizer(400), [300, 310, 3]
    model.embedding.data *= 3
    expected = probabilities(model, source, [target.bos])[0]
    expected[[*target.never_generated, target.eos]] = 0
    shares, pieces = expected.topk(5)
    drawn = Counter(
        ranked[0].tokens[0] for ranked in Sampling([model], target, 5, 1, seed=1)([source] * 3000, [1] * 3000)
    )
    assert set(drawn) <= set(pieces.tolist())
    for piece, share in zip(pieces.tolist(), (shares / shares.sum()).tolist(), strict=True):
        assert drawn[piece] == pytest.approx(3000 * share, abs=4 * math.sqrt(3000 * share * (1 - share)) + 1)


def test_sampling_follows_its_seed_and_from_one_piece_is_greedy(nmt, trained, files):
    def translate(*options):
        return nmt("translate", trained, "-i", files[0], *options).out

    assert translate("--sampling", 1) == translate("--beam", 1)
    first, again, other = (translate("--sampling", 1000, "--seed", seed) for seed in (1, 1, 2))
    assert first == again != other and all(line for line in first.splitlines()) and first.count("\n") == len(PAIRS)


@pytest.mark.slow
def test_the_length_penalty_that_is_best_on_dev_becomes_the_default(nmt, tiny, corpus, tmp_path):
    settings = "decode.beam=4", "decode.max_length=30", "decode.length_penalty=0", "train.max_updates=100"
    nmt("train", *tiny(*settings, "schedule.peak=0.01", "checkpoint.every=100", "validate.tune_length_penalty=true"))
    evaluate = "evaluate", tmp_path / "run", "--source", corpus / "dev.en", "--reference", corpus / "dev.hi", "--json"

    def both_scores(*options):
        (found,) = records(nmt(*evaluate, *options))
        return found["bleu"] + found["chrf"]

    scores = {x: both_scores("--length-penalty", x) for x in (0, 0.6, 1, 1.4, 1.8)}
    assert SavedModel.read(tmp_path / "run/model").info.decode.length_penalty == max(scores, key=scores.get) != 0
    assert both_scores() == max(scores.values())


def test_a_length_penalty_that_costs_more_bleu_than_it_gains_chrf_is_passed_over():
    shorter, longer = Scores(6.5, 25.5, {}, 520), Scores(6.2, 25.6, {}, 520)
    assert length_penalty_score(shorter, "chrf") > length_penalty_score(longer, "chrf")


def test_the_attention_map_is_by_words_and_finds_a_nouns_translation(trained):
    found = attention_map(
        TransformerEngine(SavedModel.read(trained), CPU), ("The boy reads the book.", "लड़का किताब पढ़ता है।")
    )
    assert found.source == ["The", "boy", "reads", "the", "book."] and found.target == ["लड़का", "किताब", "पढ़ता", "है।"]
    assert [sum(row) for row in found.weights] == pytest.approx([1] * 4)
    assert [found.source[row.index(max(row))] for row in found.weights[:2]] == ["boy", "book."]
