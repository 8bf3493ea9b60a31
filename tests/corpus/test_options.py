"""A corpus's own columns, its sample and its least scores."""

import json

import pyarrow
import pytest
from pyarrow.parquet import write_table
from runs import write_parallel

from nmt import load_config
from nmt.corpus.cleaning import held_out_pairs
from nmt.corpus.demo import demo_corpus
from nmt.data.prepare import prepare
from nmt.runtime.errors import UserError

PAIRS = demo_corpus()["train"][:1000]
SCORES = [index % 10 / 10 for index in range(len(PAIRS))]


def read(corpora, *settings):
    return held_out_pairs(load_config("demo", [f"data.train={corpora}", *settings]).data, "train")


def scored(path):
    """Two columns could be the target, and the first row has no score."""
    rows = [
        {"a": source, "b": target, "c": f"{target} फिर", "labse": score if index else None}
        for index, ((source, target), score) in enumerate(zip(PAIRS, SCORES, strict=True))
    ]
    if path.suffix == ".parquet":
        write_table(pyarrow.Table.from_pylist(rows), path)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        lines = [rows[0], *(["" if cell is None else str(cell) for cell in row.values()] for row in rows)]
        path.write_text("".join("\t".join(line) + "\n" for line in lines))
    return path


def test_each_corpus_has_its_own_columns(tmp_path):
    table = scored(tmp_path / "table.jsonl")
    pairs = read(f"[{{path: {table}, target_column: c}}, {table}]", "data.target_column=b")
    assert pairs == [(source, f"{target} फिर") for source, target in PAIRS] + PAIRS


@pytest.mark.parametrize("suffix", ["tsv", "jsonl", "parquet"])
def test_at_least_keeps_the_rows_that_reach_the_score(suffix, tmp_path):
    table = f"path: {scored(tmp_path / f'table.{suffix}')}, target_column: b"
    assert read(f"{{{table}, at_least: {{labse: 0.8}}}}") == [pair for i, pair in enumerate(PAIRS) if i % 10 >= 8]
    assert read(f"{{{table}, at_least: {{4: 0}}}}") == PAIRS[1:]
    for option, advice in ("laser: 1", "give one of a, b, c, labse"), ("a: 1", "a score is not a number"):
        with pytest.raises(UserError, match=advice):
            read(f"{{{table}, at_least: {{{option}}}}}")


@pytest.mark.parametrize(
    ("option", "advice"),
    [
        ("at_least: {labse: 1}", "has no column of scores"),
        ("at_least: 0.8", "at_least: {COLUMN: VALUE}"),
        ("at_least: {labse: nan}", "a corpus has at_least"),
        ("sample: 0", "a corpus has sample: 0"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(option, advice, tmp_path):
    with pytest.raises(UserError, match=advice):
        read(f"{{path: {write_parallel(tmp_path / 'train', PAIRS)}, {option}}}")


def test_a_sample_is_drawn_from_the_whole_corpus_and_does_not_follow_the_seed(tmp_path):
    corpus = write_parallel(tmp_path / "train", PAIRS)
    sample = read(f"{{path: {corpus}, sample: 200}}")
    places = [PAIRS.index(pair) for pair in sample]
    assert len(set(places)) == 200 and places == sorted(places)
    assert all(30 < sum(first <= place < first + 250 for place in places) < 70 for first in range(0, 1000, 250))
    assert read(f"{{path: {corpus}, sample: 200}}", "run.seed=7") == sample
    assert read(f"{{path: {corpus}, sample: 5000}}") == PAIRS


def test_the_options_shape_the_prepared_data_and_are_stored_with_a_run(nmt, tiny, tmp_path):
    table = f"path: {scored(tmp_path / 'table.tsv')}, target_column: b, at_least: {{labse: 0.5}}"
    for options, pairs in ("", 500), ("sample: 100", 100):
        arguments = tiny(f"data.train=[{{{table}, {options}}}]")
        assert prepare(load_config("demo", arguments[1:])).report.kept == pairs
    nmt("train", *arguments, "train.max_updates=1")
    assert load_config(tmp_path / "run").data.train == load_config("demo", arguments[1:]).data.train
