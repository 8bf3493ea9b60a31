import json
import shutil

import pytest
from runs import contents, write_parallel
from tables import PAIRS

from nmt import Translator, UserError, load_config, train
from nmt.checkpoints.checksums import write_checksums


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("model.dropuot=0.1", "Did you mean model.dropout?"),
        ("dropout=0.1", "Did you mean model.dropout?"),
        ("model.dropout=1.5", "less than 1"),
        ("model.dropout=nan", "model.dropout=nan is not allowed"),
        ("model.norm=middle", "'pre' or 'post'"),
        ("model.heads=5", "multiple of model.heads"),
        ("tokenizer.shared=false", "model.tie=target"),
        ("tokenizer.vocab_size=100", "Raise tokenizer.vocab_size"),
        ("run.max_time=soon", "such as 11h30m"),
        ("checkpoint.shard_size=200", "such as 200MB"),
        ("data.encoding=rot13", "not an encoding"),
        ("data.train=[a,[b]]", "a list of names"),
        ("data.train={tmp}/nowhere", "there is no file"),
        ("data.train={tmp}/short.en", "Give the prefix"),
        ("data.train={tmp}/short", "short.en has 10 lines but {tmp}/short.hi has 9"),
        ("data.train={tmp}/blank", "is empty"),
        ("data.test={tmp}/blank", "is empty"),
        ("data.max_length=1", "over data.max_length"),
        ("data.train=hf:nobody/nothing", "cannot load hf:nobody/nothing"),
        ("tokenizer.model={tmp}/short.en", "not a SentencePiece model"),
        ("run.init_from={tmp}", "holds no model"),
        ("run.dir={tmp}/short.en", "is a file"),
        ("max_updates", "Write key=value"),
    ],
)
@pytest.mark.slow
def test_a_mistake_exits_2_with_its_cause_and_writes_nothing(setting, words, nmt, tiny, tmp_path):
    write_parallel(tmp_path / "short", PAIRS, ["en"])
    write_parallel(tmp_path / "short", [pair[::-1] for pair in PAIRS[:-1]], ["hi"])
    write_parallel(tmp_path / "blank", [("", " ")])
    before, outcome = contents(tmp_path), nmt("train", *tiny(setting.format(tmp=tmp_path)), expect=2)
    assert words.format(tmp=tmp_path) in outcome.err
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("model:\n  widht: 8\n", "line 2: there is no setting model.widht. Did you mean model.width?"),
        ("model:\n  width: 8\n  width: 16\n", "set twice"),
        ("model:\n\twidth: 8\n", "not valid YAML"),
        ("model:\n  width: [8]\n", "takes one value"),
        ("run:\n  dir: !!python/object/apply:os.mkdir [made]\n", "takes one value"),
        ("a: " + "[" * 5000, "not valid YAML"),
        ("", "holds no settings"),
    ],
    ids=range(7),
)
@pytest.mark.slow
def test_a_faulty_recipe_is_explained_and_runs_nothing(text, words, nmt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.yaml").write_text(text)
    outcome = nmt("train", "own.yaml", expect=2)
    assert words in outcome.err and [path.name for path in tmp_path.iterdir()] == ["own.yaml"]


def test_a_recipe_is_read_as_people_type_it(tmp_path):
    text = "\ufeffdata:\n  target_lang: no\n  train:\n    - a.csv\n    - b\nschedule:\n  peak: 5e-4\nlog:\n  wandb: off"
    (tmp_path / "own.yaml").write_bytes(text.replace("\n", "\r\n").encode())
    config = load_config(tmp_path / "own.yaml")
    assert (config.data.target_lang, config.data.train) == ("no", ("a.csv", "b"))
    assert (config.schedule.peak, config.log.wandb) == (5e-4, "off")


def test_a_recipes_dev_and_test_splits_go_with_its_corpus():
    own = load_config("en_hi").data.train
    assert load_config("en_hi", ["data.train=mine.csv"]).data.dev is None
    assert load_config("en_hi", {"data.train": ["mine.csv", own]}).data.dev == own
    assert load_config("en_hi", ["data.train=mine.csv", f"data.dev={own}"]).data.dev == own


@pytest.mark.parametrize("content", [None, "{}", "not JSON", '{"format_version": 1}'])
def test_a_folder_that_is_not_a_model_is_refused(content, nmt, tmp_path):
    if content:
        (tmp_path / "config.json").write_text(content)
    outcome = nmt("export", tmp_path, "--format", "ctranslate2", "-o", tmp_path / "out", expect=2)
    assert str(tmp_path) in outcome.err


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"heads": 5}, "multiple of model.heads=5"),
        ({"feed_forward": 48}, "expand.weight should be (48, 32)"),
        ({"width": 8192, "feed_forward": 65536, "encoder_layers": 128}, "embedding should be"),  # 600 GB of weights
    ],
)
def test_a_strangers_config_is_checked_before_any_weight_is_made(change, words, nmt, trained, corpus, tmp_path):
    model = shutil.copytree(trained, tmp_path / "model")
    info = json.loads((model / "config.json").read_bytes())
    (model / "config.json").write_text(json.dumps(info | {"model": info["model"] | change}))
    (model / "checksums.json").unlink()
    write_checksums(model)
    assert words in nmt("translate", model, "-i", corpus / "dev.en", expect=2).err


@pytest.mark.parametrize("line", [None, float("nan"), b"bytes", "\udce9"], ids=repr)
def test_a_line_that_is_not_text_is_named(line, trained):
    with pytest.raises(UserError, match=r"lines\[1\] is .*not text"):
        Translator.load(trained).translate(["The boy.", line])


def test_train_is_told_that_it_takes_settings_and_not_a_recipes_name():
    with pytest.raises(UserError, match="load_config"):
        train("demo")
