import io
import json
import shutil
from functools import partial
from pathlib import Path

import faults
import pytest
import sentencepiece
from ranks import Ranks
from runs import column, train_on, write_parallel
from tables import stored_pairs

from nmt import load_config
from nmt.corpus.demo import demo_corpus
from nmt.corpus.filters import Filters
from nmt.data import prepare as preparing
from nmt.data.history import StoredData
from nmt.data.prepare import prepare

PAIRS = demo_corpus()["train"][:300]
NOT_PLANTED = "malformed", "misaligned", "swapped", "dissimilar"


def prepared(arguments):
    return prepare(load_config(arguments[0], arguments[1:]))


def test_the_store_holds_the_corpus_with_shared_or_separate_vocabularies(tiny):
    shared = prepared(tiny())
    separate = prepared(tiny("tokenizer.shared=false", "model.tie=none", "tokenizer.kind=unigram"))
    assert stored_pairs(shared) == stored_pairs(separate) == PAIRS
    assert separate.tokenizers.source.proto != separate.tokenizers.target.proto


def test_the_cache_follows_content_and_settings_but_not_paths(tiny, tmp_path):
    first = prepared(tiny()).folder
    assert prepared(tiny(f"data.train={write_parallel(tmp_path / 'moved', PAIRS)}", "run.seed=5")).folder == first
    assert prepared(tiny(f"data.train={write_parallel(tmp_path / 'moved', PAIRS[1:])}")).folder != first
    assert prepared(tiny("data.max_length=20")).folder != first


def test_a_dev_set_is_held_out_and_never_trained_on(tiny, tmp_path):
    twice = write_parallel(tmp_path / "twice", PAIRS * 2)
    data = prepared(tiny(f"data.train={twice}", "data.dev=null", "data.dev_size=15", "data.dedupe=none"))
    assert 14 <= len(data.dev_pairs) <= 15
    assert sorted(stored_pairs(data) + data.dev_pairs * 2) == sorted(PAIRS * 2)


def own_tokenizer(path, lacking=""):
    model, texts = io.BytesIO(), (text.translate(dict.fromkeys(map(ord, lacking))) for pair in PAIRS for text in pair)
    options = {"vocab_size": 200, "hard_vocab_limit": False, "character_coverage": 1, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=texts, model_writer=model, **options)
    path.write_bytes(model.getvalue())
    return f"tokenizer.model={path}"


@pytest.mark.parametrize("lacking", ["खघग", "".join(map(chr, range(0x900, 0x980))), "wb"])
def test_a_tokenizer_that_lacks_common_letters_is_refused(lacking, nmt, tiny, tmp_path):
    said = nmt("prepare", *tiny(own_tokenizer(tmp_path / "own.model", lacking)), expect=2).err
    side = int(not lacking.isascii())
    share = sum(not set(lacking).isdisjoint(pair[side]) for pair in PAIRS) / len(PAIRS)
    named = said.partition("nor write ")[2].partition(".")[0].removesuffix(" and others").split()
    assert f"in {share:.1%} of the sentences" in said and named and set(named) <= set(lacking)
    assert ("English", "Hindi")[side] in said


def test_a_tokenizer_that_lacks_only_a_sign_is_warned_of(tiny, tmp_path):
    (warning,) = prepared(tiny(own_tokenizer(tmp_path / "own.model", "।"))).report.warnings
    assert "neither read nor write ।." in warning


def test_a_users_own_tokenizer_without_a_pad_id_trains(nmt, tiny, tmp_path):
    nmt("train", *tiny(own_tokenizer(tmp_path / "own.model")))
    assert (tmp_path / "run/model/target.model").read_bytes() == (tmp_path / "own.model").read_bytes()
    assert column(tmp_path / "run", "train/loss")[-1] < column(tmp_path / "run", "train/loss")[0]


@pytest.mark.slow
def test_ranks_that_start_together_prepare_once(tiny, tmp_path):
    starts = [Ranks(["prepare", *tiny(f"data.cache_dir={tmp_path / 'cache'}")], 1, tmp_path / "log") for _ in range(3)]
    assert [start.finish(100) for start in starts] == [[0]] * 3
    assert (tmp_path / "log").read_text().count("Encoding") == 1


@pytest.mark.slow
def test_a_read_only_cache_is_used_and_a_missing_entry_there_is_explained(tiny, tmp_path):
    cache = f"data.cache_dir={tmp_path / 'cache'}"
    prepared(tiny(cache))
    for path in [tmp_path / "cache", *(tmp_path / "cache").rglob("*")]:
        path.chmod(0o555)
    train = partial(train_on, 1, folder=tmp_path, prelude=faults.obey_permissions)
    assert "Encoding" not in train(tiny(cache))
    assert "data.cache_dir" in train(tiny(cache, "data.max_length=30", name="other"), expect=2)


def test_a_damaged_cache_is_named(nmt, tiny, tmp_path):
    arguments = tiny(f"data.cache_dir={tmp_path / 'cache'}")
    folder = prepared(arguments).folder
    shutil.rmtree(folder / "dev")
    outcome = nmt("train", *arguments, expect=2)
    assert str(folder) in outcome.err


def test_the_report_counts_each_filter_and_gives_the_lines(nmt, tiny, tmp_path):
    long = tuple(" ".join(side) for side in zip(*PAIRS[:20], strict=True))
    faulty = {
        "empty": ("Nothing on the other side.", " "),
        "duplicate": PAIRS[0],
        "too_long": long,
        "length_ratio": ("Yes.", long[1]),
        "untranslated": ("Left as it was.", "left as it was."),
        "wrong_script": ("The cat sleeps.", "Кошка спит."),
        "in_dev_or_test": demo_corpus()["dev"][0],
    }
    outcome = nmt("prepare", *tiny(f"data.train={write_parallel(tmp_path / 'dirty', [*PAIRS, *faulty.values()])}"))
    report = json.loads(Path(outcome.out.rpartition("Report: ")[2].strip()).read_bytes())
    assert report["removed"] == dict.fromkeys(faulty, 1) | dict.fromkeys(NOT_PLANTED, 0)
    assert [report["examples"][reason][0]["line"] for reason in faulty] == list(range(301, 308))
    assert (report["read"], report["kept"], report["warnings"]) == (307, 300, [])
    assert all(f"line {line}:" in outcome.out for line in range(301, 308))

    lengths = [
        len(tokens)
        for tokens in prepared(tiny(f"data.train={tmp_path / 'dirty'}")).tokenizers.source.encode([s for s, _ in PAIRS])
    ]
    english = report["sides"][0]
    assert (english["lengths"]["shortest"], english["lengths"]["longest"]) == (min(lengths), max(lengths))
    assert 1 < english["pieces_per_word"] < 4 and f"{english['pieces_per_word']:.2f} tokens per word" in outcome.out


def test_the_demos_held_out_sentences_never_occur_in_training():
    for side in (0, 1):
        train, dev, test = ({pair[side] for pair in pairs} for pairs in demo_corpus().values())
        assert test and dev and not test & (train | dev) and not dev & train


def test_an_edit_to_the_cleaning_code_reaches_a_new_run_but_not_a_stored_one(tiny, tmp_path, monkeypatch):
    package = shutil.copytree(Path(preparing.__file__).parents[1] / "corpus", tmp_path / "nmt/corpus").parent
    monkeypatch.setattr(preparing, "__file__", str(package / "data/prepare.py"))
    config = load_config("demo", tiny(f"data.cache_dir={tmp_path / 'cache'}")[1:])
    before = prepare(config)
    with (package / "corpus/filters.py").open("a") as file:
        file.write("Filters.fault = lambda self, source, target: 'untranslated' if 'boy' in source else None")
    monkeypatch.setattr(
        Filters, "reason_to_drop", lambda _, source, target: "untranslated" if "boy" in source else None
    )
    assert stored_pairs(prepare(config)) == [pair for pair in PAIRS if "boy" not in pair[0]] != PAIRS
    assert prepare(config, before.tokenizers, StoredData(tmp_path / "run", before.digest)).folder == before.folder


def test_a_local_data_set_that_changes_is_prepared_again(tiny, tmp_path):
    import datasets

    for pairs in (PAIRS[:100], PAIRS[100:200]):
        datasets.Dataset.from_list([{"en": en, "hi": hi} for en, hi in pairs]).save_to_disk(tmp_path / "saved")
        assert stored_pairs(prepared(tiny(f"data.train={tmp_path / 'saved'}"))) == pairs
