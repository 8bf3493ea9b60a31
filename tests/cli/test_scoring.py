"""References, scripts and tables. The oracles are the libraries' own commands. All sentences are model-written."""

import csv
import io
import json
import shutil
import subprocess
import sys

import pytest
from runs import summary, write_parallel
from sacrebleu.metrics import CHRF

from nmt.corpus.demo import demo_corpus
from nmt.evaluation.tables import Cell, Row, render

# Each has an output and three references.
TEXTS = {
    "hi": ["लड़का आज बाज़ार से आम लाया।", "लड़का आज बाज़ार से केले लाया।", "आज लड़का बाज़ार से आम लाया।", "बच्चा कल आम लाया।"],
    "zh": ["我妹妹今天在学校买苹果。", "我妹妹今天在市场买苹果。", "今天我妹妹在学校买了苹果。", "妹妹买了水果。"],
    "ja": [
        "私は今日学校でりんごを買いました。",
        "私は今日市場でりんごを買いました。",
        "今日、学校でりんごを買った。",
        "果物を買いました。",
    ],
    "th": ["วันนี้ฉันซื้อผลไม้ที่ตลาด", "วันนี้ฉันซื้อผักที่ตลาด", "ฉันซื้อผลไม้ที่ตลาดวันนี้", "ฉันไปตลาด"],
}
PAIRS = demo_corpus()["test"][:40]


def written(folder, language):
    for number, text in enumerate(TEXTS[language]):
        (folder / str(number)).write_text(f"{text}\n{text[3:]}\n")
    return [folder / str(number) for number in range(4)]


def references(files):
    return [part for file in files for part in ("--reference", file)]


def sacrebleu(output, files, *options):
    command = [sys.executable, "-m", "sacrebleu", *files, "-i", output, "-m", "bleu", "chrf", "--chrf-word-order", "2"]
    return dict(
        zip(("bleu", "chrf"), json.loads(subprocess.check_output([*command, "-w", "6", *options])), strict=True)
    )


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(
    ("language", "options"),
    [("hi", ["-tok", "intl"]), ("zh", ["-l", "en-zh"]), ("ja", ["-l", "en-ja"]), ("th", ["-tok", "char"])],
)
@pytest.mark.slow
def test_each_metric_equals_sacrebleus_command(language, options, count, nmt, tmp_path):
    output, *files = written(tmp_path, language)[: count + 1]
    lines = zip(*(file.read_text().splitlines() for file in files), strict=True)
    (tmp_path / "tabbed").write_text("".join("\t".join(line) + "\n" for line in lines))
    own, tabbed = (
        json.loads(nmt("evaluate", output, *references(one), "--json").out) for one in (files, [tmp_path / "tabbed"])
    )
    for name, theirs in sacrebleu(output, files, *options).items():
        assert own[name] == pytest.approx(theirs["score"], abs=1e-5) and own["signatures"][name] == theirs["signature"]
    assert own == tabbed and own["bleu"] > 20


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.slow
def test_indic_scores_equal_indicnlps_commands_and_then_sacrebleus(count, nmt, tmp_path):
    script = "from indicnlp.cli import cliparser as c; a = c.get_parser().parse_args(); a.func(a); a.outfile.close()"
    files = written(tmp_path, "hi")[: count + 1]
    files[0].write_text(files[0].read_text().replace("।", "|").replace("आम", "आ\u200dम"))
    for file in files:
        for step, source, target in (
            ("normalize", file, f"{file}.normal"),
            ("tokenize", f"{file}.normal", f"{file}.cut"),
        ):
            subprocess.run([sys.executable, "-c", script, step, "-l", "hi", source, target], check=True)
    own = json.loads(nmt("evaluate", files[0], *references(files[1:]), "--tokenize", "indic", "--json").out)
    for name, theirs in sacrebleu(f"{files[0]}.cut", [f"{file}.cut" for file in files[1:]], "-tok", "none").items():
        assert own[name] == pytest.approx(theirs["score"], abs=1e-5) and "|indicnlp:hi-" in own["signatures"][name]


def test_a_model_is_scored_alike_on_files_sgml_a_table_and_its_kept_output(nmt, trained, tmp_path):
    pairs = [(source, target[3:]) for source, target in PAIRS]
    prefix = write_parallel(tmp_path / "test", pairs)
    marked = write_parallel(
        tmp_path / "w", [[f"<p>\n<seg id=1>{side}</seg>" for side in pair] for pair in pairs], ("en.sgm", "hi.sgm")
    )
    (tmp_path / "test.tsv").write_text("".join(f"{source}\t{source}\t{target}\n" for source, target in pairs))
    first, *others = (
        nmt("evaluate", *arguments).out
        for arguments in (
            (trained, "--source", f"{prefix}.en", "--reference", f"{prefix}.hi", "-o", tmp_path / "kept"),
            (trained, "--source", f"{marked}.en.sgm", "--reference", f"{marked}.hi.sgm"),
            (trained, "--corpus", tmp_path / "test.tsv", "--set", "data.source_column=2"),
            (tmp_path / "kept", "--corpus", prefix, "--source-lang", "en", "--target-lang", "hi"),
        )
    )
    assert others == [first] * 3
    refused = nmt(
        "evaluate", trained, "--source", f"{prefix}.en", "--reference", f"{prefix}.hi", "-o", f"{prefix}.hi", expect=2
    )
    assert "is the input" in refused.err


@pytest.mark.slow
def test_training_scores_several_references_and_each_test_set(nmt, trained, corpus, tmp_path):
    good = write_parallel(tmp_path / "good", PAIRS)
    poor = write_parallel(tmp_path / "poor", [(source, target[9:]) for source, target in PAIRS[:25]])
    right = write_parallel(tmp_path / "right", PAIRS[:25])
    sets = f"data.dev={{source: {poor}.en, target: [{poor}.hi, {right}.hi]}}", f"data.test=[{good}, {poor}]"
    run = f"run.init_from={trained}", f"run.dir={tmp_path}/run", f"data.train={corpus}/train", "log.wandb=off"
    printed = nmt("train", "demo", *run, *sets, "train.max_updates=1", "schedule.peak=1e-6").out
    found = summary(tmp_path / "run")
    assert (
        "nrefs:2" in found["dev"]["signatures"]["bleu"]
        and found["dev"]["bleu"] > 90 > found["test_sets"]["poor"]["bleu"]
    )
    for name in "good", "poor":
        alone = json.loads(nmt("evaluate", tmp_path / "run", "--corpus", tmp_path / name, "--json").out)
        assert (
            found["test_sets"][name]["bleu"] == alone["bleu"]
            and f"test set {name}: BLEU {alone['bleu']:.2f}" in printed
        )
    nmt("report", tmp_path / "run", "-o", tmp_path / "report.html")
    assert f"{found['test_sets']['poor']['chrf']:.2f}" in (tmp_path / "report.html").read_text()


def test_three_seeds_of_two_systems_on_two_sets_make_a_table_that_compiles(nmt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_parallel("test", PAIRS[:10])
    systems, scores = [], []
    for name, lost in ("a_1%", 12), ("b&{c}", 0):
        for seed in 1, 2, 3:
            lines = [target[lost + seed :] for _, target in PAIRS[:10]]
            (tmp_path / f"{name}-seed{seed}").write_text("".join(f"{line}\n" for line in lines))
            systems.append(f"{name}-seed{seed},{name}-seed{seed}")
            scores.append(CHRF(word_order=2).corpus_score(lines, [[target for _, target in PAIRS[:10]]]).score)
    sets = "--corpus", "test", "--corpus", "test", "--source-lang", "en", "--target-lang", "hi"
    command = "compare", *systems, *sets, "--format"
    rows = list(csv.DictReader(io.StringIO(nmt(*command, "csv").out)))
    assert [(row["system"], row["seeds"]) for row in rows] == [("a_1%,a_1%", "3")] * 4 + [("b&{c},b&{c}", "3")] * 4
    scores = scores[3:]
    mean = sum(scores) / 3
    expected = mean, (sum((score - mean) ** 2 for score in scores) / 2) ** 0.5
    assert (float(rows[5]["score"]), float(rows[5]["deviation"])) == pytest.approx(expected, abs=1e-3)
    assert [row["significance"] for row in rows[1::4]] == ["", "**"]

    table = nmt(*command, "latex").out
    assert r"b\&\{c\} (3 seeds) & $" in table
    if not shutil.which("pdflatex"):
        pytest.skip("no LaTeX; on Debian: apt-get install texlive-latex-base")
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{table}\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex"], check=True)


def test_names_stay_text_in_every_form():
    names = ["=1+1", "007", "<b>|x\n*y*", r"\input{x}"]
    rows = [Row(name, 1, [Cell("@set", key, 1, None, None, "a|b") for key in ("bleu", "chrf")]) for name in names]
    cells = list(csv.reader(io.StringIO(render(rows, "csv"))))
    assert [line[0] for line in cells[1::2]] == ["'=1+1", "'007", *names[2:]] and cells[1][2] == "'@set"
    assert r"| \<b\>\|x \*y\* | 1.00 | 1.00 |" in render(rows, "markdown")
    assert r"\textbackslash{}input\{x\} &" in render(rows, "latex")


@pytest.mark.slow
def test_the_published_outputs_get_their_known_scores(nmt, real_data):
    outputs = sorted((real_data / "en_hi/outputs").iterdir(), reverse=True)
    found = json.loads(nmt("compare", *outputs, "--reference", real_data / "en_hi/test.hi", "--json").out)
    assert [round(found[key][side], 1) for key in ("bleu", "chrf") for side in ("first", "second")] == [
        10.5,
        25.5,
        30.9,
        50.3,
    ]
