"""Data that can be trained on, but is probably not what was meant."""

from runs import write_parallel

from nmt.corpus.demo import demo_corpus

PAIRS = demo_corpus()["train"]


def test_a_corpus_that_loses_over_a_fifth_is_named_with_the_likely_cause(nmt, corpus, tmp_path):
    for lost, warned in ((10, False), (11, True)):
        small = write_parallel(tmp_path / "small", [*PAIRS[300:340], *[("No translation.", "")] * lost])
        for command in ("pairs", "prepare"):
            messages = nmt(command, f"data.train=[{corpus}/train, {small}]", "tokenizer.vocab_size=500").err
            assert messages.count("were dropped") == warned
            assert (f"11 of the 51 pairs of {small} were dropped, 11 of them as empty. A wrong" in messages) == warned


def test_fine_tuning_on_another_language_warns_of_that_and_of_the_pairs_lost(nmt, tiny, trained, tmp_path):
    pairs = [(source, target.replace(" ", "ञ्छ " * (n % 2 * 3) or " ")) for n, (source, target) in enumerate(PAIRS[:99])]
    nepali = (
        f"data.train={write_parallel(tmp_path / 'ne', pairs, ('en', 'ne'))}",
        "data.target_lang=ne",
        "data.dev=null",
    )
    parent = f"run.init_from={trained}", "model.width=32", "model.feed_forward=64", "data.max_ratio=null"
    messages = nmt("train", *tiny(*nepali, *parent)).err
    assert "translates en to hi, and this run en to ne" in messages and "run.transfer_from" in messages
    assert "of them as over-long" in messages and "made for another language" in messages
    assert "warning" not in nmt("train", *tiny(*parent, name="hindi")).err


def test_a_vocabulary_far_too_large_for_its_corpus_is_a_warning(nmt, corpus):
    assert "far too large" in nmt("prepare", f"data.train={corpus}/train", "tokenizer.vocab_size=16000").err
    assert "warning" not in nmt("prepare", "demo").err
