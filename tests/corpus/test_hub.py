"""The layouts of Samanantar, BPCC and FLORES+, read through the Hub's real libraries from a stand-in server."""

import json
import multiprocessing
import shutil
from concurrent.futures import ProcessPoolExecutor

import hub_user
import pyarrow
import pytest
import yaml
from pyarrow.parquet import write_table
from runs import TINY, summary
from stand_in_hub import TOKEN, serving, write_card

from nmt.corpus.demo import demo_corpus

pytestmark = pytest.mark.slow
PAIRS, DEV, TEST = demo_corpus()["train"], demo_corpus()["dev"][:20], demo_corpus()["test"][:40]
SAMANANTAR, IITB, BPCC = "ai4bharat/samanantar", "cfilt/iitb-english-hindi", "ai4bharat/BPCC"
FLORES, NEPALI, NTREX = "openlanguagedata/flores_plus", "sharad461/ne-en-parallel-208k", "mteb/NTREX"
ONE_UPDATE = "train.max_updates=1", "validate.tune_length_penalty=false"
# An opening quote that never closes, and cells that pandas takes for missing or for numbers.
SEED = [*PAIRS[300:350], ('"The boy reads.', "लड़का पढ़ता है।"), ("NA", "लागू नहीं"), *PAIRS[350:400]]


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        write_table(pyarrow.Table.from_pylist(rows), path)
    elif path.suffix == ".tsv":
        path.write_text("".join("\t".join(cells) + "\n" for cells in [rows[0], *(row.values() for row in rows)]))
    else:
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_samanantar(folder, pairs):
    rows = [{"idx": index, "src": source, "tgt": target} for index, (source, target) in enumerate(pairs)]
    for name, part in ("hi/train-0", rows[:50]), ("hi/train-1", rows[50:]), ("as/train-0", rows[:5]):
        write_rows(folder / f"{name}.parquet", part)
    write_card(folder, {code: {"train": f"{code}/train-*"} for code in ("as", "hi")})


def write_data_sets(root):
    write_samanantar(root / SAMANANTAR, PAIRS[:200])
    for split, pairs in ("train", PAIRS[200:300]), ("validation", DEV), ("test", TEST[:20]):
        rows = [{"translation": {"en": source, "hi": target}} for source, target in pairs]
        write_rows(root / IITB / f"data/{split}-00000-of-00001.parquet", rows)

    write_rows(root / NEPALI / "data/train.parquet", [{"en": source, "ne": target} for source, target in PAIRS[:300]])
    rows = [{"eng-GB_Latn": en, "eng_Latn": en, "hin_Deva": "एक और", "nep_Deva": ne} for en, ne in TEST[:20]]
    write_rows(root / NTREX / "test.parquet", rows)

    codes = "hin_Deva", "npi_Deva"
    for code in codes:
        for subset, pairs in ("bpcc-seed-latest", SEED), ("nllb_filtered", PAIRS[400:450]):
            rows = [
                {"src_lang": "eng_Latn", "tgt_lang": code, "src": source, "tgt": target} for source, target in pairs
            ]
            write_rows(root / BPCC / subset / f"{code}.tsv", rows)
    write_card(root / BPCC, {"bpcc-seed-latest": {code: f"bpcc-seed-latest/{code}.tsv" for code in codes}})

    sides = {"eng_Latn": 0, "hin_Deva": 1, "npi_Deva": 1}
    for code, side in sides.items():
        for split, first, pairs in ("dev", 100, DEV), ("devtest", 0, TEST[20:]):
            rows = [
                {"id": index, "iso_639_3": code[:3], "text": pair[side], "topic": "The life of boys"}
                for index, pair in enumerate(pairs, first)
            ]
            write_rows(root / FLORES / split / f"{code}.jsonl", rows)
    write_card(root / FLORES, {code: {one: f"{one}/{code}.jsonl" for one in ("dev", "devtest")} for code in sides})


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    root, cache = tmp_path_factory.mktemp("hub"), tmp_path_factory.mktemp("downloads")
    write_data_sets(root)
    with serving(root) as hub:
        environment = hub.environment(cache) | {"ACCELERATE_USE_CPU": "true"}
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), hub_user.enter, (environment,)) as user:
            yield hub, user, cache


@pytest.fixture
def hub(started):
    hub, _, cache = started
    hub.gated, hub.broken, hub.fetched, hub.failure = {BPCC, FLORES}, set(), [], None
    shutil.rmtree(cache)
    cache.mkdir()
    return hub


@pytest.fixture
def user(started, hub, tmp_path):
    """Runs a command with a recipe, and returns its output and its messages."""

    def run(command, recipe, *settings, token="", expect=0):
        own = f"data.cache_dir={tmp_path}/cache", f"run.dir={tmp_path}/run"
        code, out, err = started[1].submit(hub_user.run, [command, recipe, *TINY, *own, *settings], token).result()
        assert code == expect, err
        return out, err

    return run


@pytest.fixture
def read(user):
    def read(corpus, **options):
        out, _ = user("pairs", "demo", f"data.train={corpus}", **options)
        return [tuple(json.loads(line).values()) for line in out.splitlines()]

    return read


def flores(source, target):
    return f'{{source: "hf:{FLORES}:{source}", target: "hf:{FLORES}:{target}"}}'


@pytest.mark.parametrize(
    ("corpus", "pairs", "files"),
    [
        (f"hf:{SAMANANTAR}:hi", PAIRS[:200], [f"{SAMANANTAR}/hi/train-{part}.parquet" for part in (0, 1)]),
        (f"hf:{IITB}::test", TEST[:20], [f"{IITB}/data/test-00000-of-00001.parquet"]),
        (f"hf:{BPCC}:bpcc-seed-latest:hin_Deva", SEED, [f"{BPCC}/bpcc-seed-latest/hin_Deva.tsv"]),
        (f"hf:{BPCC}/nllb_filtered/hin_Deva.tsv", PAIRS[400:450], [f"{BPCC}/nllb_filtered/hin_Deva.tsv"]),
        (
            flores("eng_Latn:devtest", "hin_Deva:devtest"),
            TEST[20:],
            [f"{FLORES}/devtest/{code}.jsonl" for code in ("eng_Latn", "hin_Deva")],
        ),
    ],
    ids=["Samanantar", "IITB", "a split of BPCC", "a file of BPCC", "FLORES+"],
)
def test_each_layout_is_read_and_no_other_file_is_fetched(corpus, pairs, files, read, hub):
    assert read(corpus, token=TOKEN) == pairs
    assert hub.fetched == files


@pytest.mark.parametrize(
    ("corpus", "token", "advice"),
    [
        (f"hf:{BPCC}:bpcc-seed-latest:hin_Deva", "", f"Accept its terms at https://huggingface.co/datasets/{BPCC}"),
        (flores("eng_Latn:dev", "hin_Deva:dev"), "a-token-without-access", "set HF_TOKEN"),
        (f"hf:{SAMANANTAR}:ne", "", "['as', 'hi']"),
        (f"hf:{SAMANANTAR}", "", f"Name a config as hf:{SAMANANTAR}:CONFIG"),
        (f"hf:{BPCC}:bpcc-seed-latest", TOKEN, "has no split train, only hin_Deva, npi_Deva"),
        (f"hf:{BPCC}/nllb/hin_Deva.tsv", TOKEN, "nllb_filtered/hin_Deva.tsv"),
        ("hf:nobody/nothing", "", "it is not a folder, or on the Hub"),
    ],
)
def test_what_cannot_be_had_is_refused_with_advice_before_any_download(corpus, token, advice, user, hub):
    assert advice in user("prepare", "demo", f"data.train={corpus}", token=token, expect=2)[1]
    assert hub.fetched == []


def test_a_run_with_earlier_rules_still_reads_a_table_as_the_datasets_library_does(user, hub):
    rows = [{"en": source, "hi": target} for source, target in [*PAIRS[:30], ("NA", "लागू नहीं")]]
    for split in ("train", "test"):
        write_rows(hub.root / f"someone/table/{split}.tsv", rows)
    for cleaning, kept in (3, 30), (4, 31):
        _, messages = user("pairs", "demo", "data.train=hf:someone/table", f"data.cleaning={cleaning}")
        assert f"{kept} of 31 pairs kept" in messages
    assert set(hub.fetched) == {"someone/table/train.tsv"}


def test_two_configs_that_are_not_aligned_are_refused(user):
    corpus = f"data.train={flores('eng_Latn:dev', 'hin_Deva:devtest')}"
    assert "differ in their ids at row 1" in user("pairs", "demo", corpus, token=TOKEN, expect=2)[1]


def test_a_broken_download_is_explained_and_keeps_the_files_before_it(user, hub):
    first, second = (f"{SAMANANTAR}/hi/train-{part}.parquet" for part in (0, 1))
    hub.broken = {second}
    _, message = user("prepare", "demo", f"data.train=hf:{SAMANANTAR}:hi", expect=2)
    assert "run the command again" in message and first in hub.fetched
    hub.broken, hub.fetched = set(), []
    assert "of 200 pairs kept" in user("prepare", "demo", f"data.train=hf:{SAMANANTAR}:hi")[0]
    assert hub.fetched == [second]


def test_prepared_data_is_found_again_without_a_download(user, hub, started):
    before, _ = user("prepare", "demo", f"data.train=hf:{SAMANANTAR}:hi")
    shutil.rmtree(started[2] / "hub")
    hub.fetched = []
    assert user("prepare", "demo", f"data.train=hf:{SAMANANTAR}:hi")[0] == before and hub.fetched == []


def test_a_new_run_takes_a_corpus_as_it_is_now_and_a_stored_run_as_it_was(user, hub, tmp_path):
    corpus, new = "data.train=hf:someone/corpus:hi", f"run.dir={tmp_path}/new"
    write_samanantar(hub.root / "someone/corpus", PAIRS[:100])
    user("train", "demo", corpus, "train.max_updates=1")
    write_samanantar(hub.root / "someone/corpus", PAIRS[:200])
    assert "of 200 pairs" in user("prepare", "demo", corpus, new)[0]
    hub.failure = 503
    assert "of 100 pairs" in user("train", "demo", corpus, "train.max_updates=2")[1]
    for settings in (), ("tokenizer.vocab_size=450",):
        out, err = user("prepare", "demo", corpus, new, *settings)
        assert "of 200 pairs" in out and "as it was last prepared" in err
    for hub.failure in (503, 403):  # a proxy's refusal does not mean that a data set is gated
        assert "Check the network" in user("prepare", "demo", f"data.train=hf:{IITB}", new, expect=2)[1]


@pytest.mark.release
def test_the_large_recipe_trains_and_its_card_has_the_licences(user, tmp_path):
    assert "300 of 300 pairs kept" in user("train", "en_hi_large", *ONE_UPDATE, token=TOKEN)[1]
    assert list(summary(tmp_path / "run")["test_sets"]) == [f"hf:{IITB}", f"hf:{FLORES}:eng_Latn:devtest"]
    card = (tmp_path / "run/model/README.md").read_text()
    metadata = yaml.safe_load(card.split("---")[1])
    assert (metadata["datasets"], metadata["license"]) == ([IITB, SAMANANTAR], "cc-by-nc-4.0")
    assert f"{SAMANANTAR}:hi | CC BY-NC 4.0" in card


def test_the_nepali_recipe_uses_gated_corpora_only_with_access_and_a_run_keeps_its_own(user, hub, tmp_path):
    _, messages = user("train", "en_ne", *ONE_UPDATE)
    assert "of 300 pairs kept" in messages and f"continuing without hf:{BPCC}" in messages and "HF_TOKEN" in messages
    assert summary(tmp_path / "run")["test"]["sentences"] == 20
    assert "BPCC" not in (tmp_path / "run/model/README.md").read_text()

    other = f"run.dir={tmp_path}/other"
    _, messages = user("train", "en_ne", *ONE_UPDATE, other, token=TOKEN)
    assert "452 of 452 pairs kept" in messages and "continuing without" not in messages
    assert list(summary(tmp_path / "other")["test_sets"]) == [f"hf:{NTREX}", f"hf:{FLORES}:eng_Latn:devtest"]
    assert "CC0 1.0" in (tmp_path / "other/model/README.md").read_text()

    hub.fetched = []
    assert "of 300 pairs kept" in user("train", "en_ne", *ONE_UPDATE, "train.max_updates=2", token=TOKEN)[1]
    assert "452 of 452 pairs kept" in user("train", "en_ne", *ONE_UPDATE, other, "train.max_updates=2")[1]
    assert hub.fetched == []


def test_a_bad_connection_does_not_take_an_optional_corpus_from_a_user_with_a_token(user, hub):
    assert "452 of 452 pairs kept" in user("prepare", "en_ne", token=TOKEN)[0]
    hub.failure = 503
    assert "452 of 452 pairs kept" in user("prepare", "en_ne", token=TOKEN)[0]
