import json

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st
from runs import summary, write_parallel
from tables import stored_pairs

from nmt import UserError, load_config
from nmt.config import corpus_specs
from nmt.corpus.demo import demo_corpus
from nmt.corpus.references import references_of
from nmt.data.prepare import prepare

PAIRS = demo_corpus()["train"]


def prepared(*settings):
    return prepare(load_config("demo", ["tokenizer.vocab_size=500", "data.dev=null", "data.test=null", *settings]))


@pytest.mark.parametrize("mark", ["tag: bt", "synthetic: true"])
def test_held_out_sets_are_real_apart_and_unseen_even_in_a_models_version(mark, tmp_path):
    real = write_parallel(tmp_path / "real", PAIRS[:100])
    made = write_parallel(tmp_path / "made", [(source, f"{target} जी") for source, target in PAIRS[:400]])
    data = prepared(f"data.train=[{{path: {made}, {mark}}}, {real}]", "data.test_size=15")
    dev, test = set(data.dev_pairs), set(data.test_pairs)
    assert (len(dev), len(test), len(dev | test)) == (10, 15, 25) and dev | test <= set(PAIRS[:100])
    assert data.report.kept_by_corpus == [375, 75] and data.report.seen_in_training == {"dev": 0, "test": 0}
    with pytest.raises(UserError, match="a model wrote all"):
        prepared(f"data.train=[{{path: {made}, {mark}}}]")


def test_a_benchmark_keeps_its_own_overlap_and_no_other_corpus_does(tmp_path):
    train = write_parallel(tmp_path / "train", PAIRS[:100])
    added = write_parallel(tmp_path / "added", PAIRS[100:120])
    dev = write_parallel(tmp_path / "dev", [(source, "और कुछ") for source, _ in PAIRS[97:110]])
    report = prepared(f"data.train=[{{path: {train}, keep_overlap: true}}, {added}]", f"data.dev={dev}").report
    assert report.kept_by_corpus == [100, 10]
    assert report.overlap() == "3 dev sentences have a source that also occurs in training"


def bare(text):
    """A sentence as a reader would know it again."""
    return regex.sub(r"^<\w+> |[^\p{L}\p{M}\p{N}]", "", text).lower()


def assert_nothing_is_given_away(data):
    held_out = data.dev_pairs + data.test_pairs
    sentences = {bare(text) for source, target in held_out for text in (source, *references_of(target))}
    assert not sentences & {bare(text) for pair in stored_pairs(data) for text in pair}


DISGUISES = [
    str,
    str.upper,
    lambda text: text.lower().rstrip(".।"),
    lambda text: f"“{text.replace('।', ' |')}”",
    lambda text: text.replace(" ", "\xa0- ", 1).replace(" ", "", 1),
]
# The options of a corpus, and what a held-out pair becomes there, given an unrelated pair.
ROUTES = [
    ("", lambda pair, other: pair),
    ("", lambda pair, other: (pair[0], other[1])),
    ("weight: 0.1", lambda pair, other: (other[0], pair[1])),
    ("tag: formal", lambda pair, other: pair),
    ("tag: bt", lambda pair, other: (other[0], pair[1])),
    ("synthetic: true", lambda pair, other: (pair[0], other[1])),
    ("tag: ne, target_lang: ne", lambda pair, other: (pair[0], other[1])),
    ("tag: copy, target_lang: en-GB", lambda pair, other: (other[0], pair[0])),
    ("", lambda pair, other: pair[::-1]),
]


@settings(max_examples=12)
@given(
    st.permutations(DISGUISES),
    st.sets(st.sampled_from(["dev", "test"])),
    st.sampled_from(["pair", "source", "none"]),
    st.booleans(),
)
def test_no_route_into_training_gives_a_sentence_away(tmp_path_factory, disguises, given_sets, dedupe, reverse):
    folder, own, others = tmp_path_factory.mktemp("routes"), PAIRS[:60], iter(PAIRS[1000:])
    sets = {"dev": PAIRS[60:66], "test": PAIRS[66:72]}
    corpora, options = [write_parallel(folder / "own", own)], []
    for number, (option, plant) in enumerate(ROUTES):
        originals = own[number % 4 :: 4] + sets["dev"] + sets["test"]
        planted = [tuple(map(disguises[number % 5], plant(pair, next(others)))) for pair in originals]
        language = regex.search(r"(?<=target_lang: ).*|$", option)[0] or "hi"
        path = write_parallel(folder / f"c{number}", planted, ("en", language))
        corpora.append(f"{{path: {path}, {option}}}")
    for role in given_sets:
        options.append(f"data.{role}={write_parallel(folder / role, sets[role])}")
    options += [f"data.dedupe={dedupe}", f"data.reverse={reverse}", "data.test_size=6", "data.max_length=500"]
    if reverse:  # a model reads one language
        corpora = [corpus for corpus in corpora if "target_lang" not in str(corpus)]
    data = prepared(f"data.train=[{', '.join(map(str, corpora))}]", *options)
    assert len(data.dev_pairs) >= 6 and len(data.test_pairs) == 6 and len(data.train) > 30
    assert_nothing_is_given_away(data)
    if not given_sets:
        assert not {bare(pair[0]) for pair in data.dev_pairs} & {bare(pair[0]) for pair in data.test_pairs}
    report = data.report
    assert report.read == report.kept + report.held_out + report.held_out_for_test + sum(report.removed.values())


def test_every_reference_is_kept_out_and_a_different_sentence_is_not(nmt, tmp_path):
    pairs = [("He came.", "वह आया।"), ("He is here.", "वो आ गया"), ("She came.", "वह आयी।"), ("...", "…"), ("?", "?")]
    test = write_parallel(tmp_path / "test", [("He arrived.", "वह आया।\tवो आ गया।"), ("?", "?!\t??")])
    out = nmt("pairs", f"data.train={write_parallel(tmp_path / 'train', pairs)}", f"data.test={test}").out
    assert [json.loads(line)["source"] for line in out.splitlines()] == ["She came.", "..."]


@pytest.mark.parametrize(
    ("cleaning", "digest"),
    [(1, "38900e2289e2 99a100b570e5a920 [463, 123]"), (2, "a16e68639d8d 6b660f9076ee9823 [448, 116]")],
)
def test_earlier_rules_give_the_text_and_the_sets_that_their_release_gave(cleaning, digest, tmp_path):
    pairs = [*PAIRS[:200], *((source.lower(), f"{target}\u200b") for source, target in PAIRS[:100]), *PAIRS[:50]]
    pairs += [pair[::-1] for pair in PAIRS[200:220]] + [(PAIRS[n][0], PAIRS[n + 1][1]) for n in range(300, 500)]
    real = write_parallel(tmp_path / "real", pairs)
    made = write_parallel(tmp_path / "made", [(source, f"{target} जी") for source, target in PAIRS[:150]])
    corpora = f"data.train=[{real}, {{path: {made}, tag: bt}}]"
    data = prepared(corpora, f"data.cleaning={cleaning}", "data.test_size=30", "data.dedupe=none")
    assert f"{data.digest[:12]} {data.report.digests['test']} {data.report.kept_by_corpus}" == digest


@pytest.mark.release
@pytest.mark.parametrize("name", ["tatoeba_en_hi.tsv", "user_files/iitb_first10k_hindi_first.xlsx"])
def test_real_corpora_give_no_held_out_sentence_away(real_data, name):
    data = prepared(f"data.train={real_data / name}", "data.dev_size=300", "tokenizer.vocab_size=2000")
    assert len(data.dev_pairs) > 100
    assert_nothing_is_given_away(data)


def test_a_held_out_test_set_is_scored(nmt, tiny, tmp_path):
    nmt("train", *tiny("data.test_size=7"))
    assert summary(tmp_path / "run")["test"]["sentences"] == 7


def test_the_benchmarks_recipe_keeps_the_overlap_of_its_own_corpus_alone():
    assert [corpus.keep_overlap for corpus in corpus_specs(load_config("multi30k").data.train)] == [True]
    own = load_config("multi30k", ["data.train=mine.csv"]).data
    assert (corpus_specs(own.train)[0].keep_overlap, own.dev, own.test) == (False, None, None)
