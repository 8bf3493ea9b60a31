"""The comparison's figures, as a browser shows them, against sacreBLEU and a plain count of words."""

import gzip
import json
import random
import shutil
from collections import Counter
from statistics import fmean

import pytest
import sacrebleu
from runs import STORED_RUN, write_parallel
from sacrebleu.tokenizers.tokenizer_intl import TokenizerV14International

from nmt.corpus.demo import demo_corpus
from nmt.text.normalize import normalize

SCRIPT = "<script>alert(1)</script>"
PAIRS = [
    (f"{source} {SCRIPT}", f"{target} {SCRIPT}" * (1 + n % 3))
    for n, (source, target) in enumerate(demo_corpus()["test"][:40])
]
TOKENIZE = TokenizerV14International()


def spoilt(file, share, seed):
    rng = random.Random(seed)
    lines = [
        " ".join(rng.choice(["", "है है", "x"]) if rng.random() < share else word for word in t.split()) for _, t in PAIRS
    ]
    file.write_text("".join(f"{line}\n" for line in lines))
    return file


def lines_of(file):
    text = gzip.decompress(file.read_bytes()).decode() if file.suffix == ".gz" else file.read_text()
    return [normalize(line) for line in text.split("\n")[:-1]]


def words(line):
    return TOKENIZE(line).split()


def is_in(number, name):
    ends = [int(part) for part in name.replace(",", "").replace("−", "-").split() if part[-1].isdigit()]
    return number < ends[0] if "under" in name else ends[0] <= number and ("more" in name or number <= ends[-1])


def f1(lines, references, wanted):
    right = written = expected = 0
    for line, reference in zip(lines, references, strict=True):
        left = [word for word in words(reference) if wanted(word)]
        expected += len(left)
        for word in filter(wanted, words(line)):
            written += 1
            if word in left:
                left.remove(word)
                right += 1
    precision, recall = right / max(1, written), right / expected
    return 200 * precision * recall / (precision + recall) if right else 0


def assert_figures_agree(page, systems, references, training):
    """Each system is a list of its seeds' lines."""

    def table(name):
        rows = [row.split("\t") for row in page.locator(f"#{name}-table tbody tr").all_inner_texts()]
        return {name: [float(cell.replace(",", "")) for cell in cells] for name, *cells in rows}

    def expect(shown, figure, *more):
        assert shown == pytest.approx([fmean(figure(lines, *more) for lines in seeds) for seeds in systems], abs=0.0501)

    def score(lines, metric, kept):
        return metric.corpus_score([lines[n] for n in kept], [[references[n] for n in kept]]).score

    lengths, counts = [len(words(line)) for line in references], Counter(w for line in training for w in words(line))
    for key, metric in ("bleu", sacrebleu.BLEU(tokenize="intl")), ("chrf", sacrebleu.CHRF(word_order=2)):
        assert sum(row[0] for row in table(f"{key}-by-length").values()) == len(references)
        for name, (_, *shown) in table(f"{key}-by-length").items():
            expect(shown, score, metric, [n for n, length in enumerate(lengths) if is_in(length, name)])
    assert sum(row[0] for row in table("word-accuracy").values()) == sum(lengths)
    for name, (_, *shown) in table("word-accuracy").items():
        wanted = {count for count in {0, *counts.values()} if is_in(count, name)}
        expect(shown, f1, references, lambda word, wanted=wanted: counts[word] in wanted)
    for name, shown in table("length-difference").items():
        expect(
            shown,
            lambda lines, name: (
                100 * fmean(is_in(len(words(a)) - b, name) for a, b in zip(lines, lengths, strict=True))
            ),
            name,
        )
    ratios = [100 * float(cell) for cell in page.locator(".scores td:last-child").all_inner_texts()]
    expect(ratios, lambda lines: 100 * sum(len(words(line)) for line in lines) / sum(lengths))

    first, second = (
        [
            fmean(sacrebleu.sentence_chrf(lines[n], [reference], word_order=2).score for lines in seeds)
            for n, reference in enumerate(references)
        ]
        for seeds in systems[:2]
    )
    for side, sign in enumerate((1, -1)):
        leads = {n: sign * (a - b) for n, (a, b) in enumerate(zip(first, second, strict=True)) if sign * (a - b) > 0}
        expected = [f"sentence {n + 1:,}" for n in sorted(leads, key=leads.get, reverse=True)[:10]]
        assert page.locator(".wins").nth(side).locator("[data-label=Reference] small").all_inner_texts() == expected


def test_the_figures_of_outputs_with_seeds_agree_with_a_plain_count(nmt, show, tmp_path):
    test, train = (
        write_parallel(tmp_path / "test", PAIRS),
        write_parallel(tmp_path / "train", demo_corpus()["train"][:99]),
    )
    groups = [[spoilt(tmp_path / "<b>old.hi", 0.2, 0)], [spoilt(tmp_path / f"new-seed{n}.hi", 0.2, n) for n in (1, 2)]]
    files = "--source", f"{test}.en", "--reference", f"{test}.hi", "--train", f"{train}.hi"
    outputs = "--report", tmp_path / "page.html", "--images", tmp_path / "images"
    nmt("compare", *groups[0], *groups[1], *files, *outputs)
    page = show(tmp_path / "page.html")
    assert page.locator(".scores tbody th").all_inner_texts() == ["<b>old.hi", "new.hi (2 seeds)"]
    systems = [[lines_of(file) for file in seeds] for seeds in groups]
    assert_figures_agree(page, systems, lines_of(tmp_path / "test.hi"), lines_of(tmp_path / "train.hi"))
    assert SCRIPT in page.locator(".wins td").first.inner_text() and str(tmp_path) not in page.content()
    shown = [cell.strip() for cell in page.locator(".wins td:nth-last-child(-n+2) div").all_inner_texts()]
    assert shown and all(first != second for first, second in zip(shown[::2], shown[1::2], strict=True))
    names = page.locator("figure").evaluate_all("all => all.map(one => one.id)")
    assert sorted(file.stem for file in tmp_path.glob("images/*.png")) == sorted(names) and len(names) == 4


def test_a_run_gives_its_own_training_text_and_each_test_set_has_its_part(nmt, show, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs = demo_corpus()["test"][:10]
    for name in "one", "two":
        write_parallel(name, pairs)
    shutil.copytree(STORED_RUN, "run")
    write_parallel("mine", [*pairs, *[("is", "है")] * 100])
    recipe = (tmp_path / "run/config.yaml").read_text()
    (tmp_path / "run/config.yaml").write_text(recipe.replace("train: 'demo:'", "train: mine"))
    command = "compare", "run/model", "one.hi,two.hi", "--corpus", "one", "--corpus", "two", "--report", "page.html"
    nmt(*command)
    page = show(tmp_path / "page.html")
    assert page.locator("h2").all_inner_texts() == ["one (10 sentences)", "two (10 sentences)"]
    # The test sentences are in the corpus, as when they are held out of it, and do not count.
    assert page.locator("#word-accuracy-2-table td:first-child").all_inner_texts() == ["0", "100 to 999"]
    (tmp_path / "mine.hi").unlink()
    assert "cannot be read" in nmt(*command).err
    assert "frequency in the references" in (tmp_path / "page.html").read_text()


def test_each_sentence_has_sacrebleus_scores_in_json(nmt, tmp_path):
    test = write_parallel(tmp_path / "test", [("a", "वह गया"), *PAIRS[1:]])
    files = [spoilt(tmp_path / name, 0.3, name) for name in "ab"]
    command = "compare", *files, "--reference", f"{test}.hi", "--json"
    verdict, table = (json.loads(nmt(*command[:3], *more, *command[3:]).out) for more in ([], [files[0]]))
    pairs = list(zip(lines_of(files[1]), lines_of(tmp_path / "test.hi"), strict=True))
    bleu = [sacrebleu.sentence_bleu(line, [reference], tokenize="intl").score for line, reference in pairs]
    chrf = [sacrebleu.sentence_chrf(line, [reference], word_order=2).score for line, reference in pairs]
    for cell, expected in zip(table["rows"][1]["cells"], (bleu, chrf), strict=True):
        assert (
            cell["by_sentence"][0]
            == verdict[cell["metric"]]["by_sentence"]["second"]
            == pytest.approx(expected, abs=1e-4)
        )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--report", "a.pdf"], "would hold HTML"),
        (["--images", "x"], "Add --report"),
        (["--report", "a.html", "--train", "x"], "no file x"),
    ],
)
def test_wrong_options_are_refused_before_any_work(options, words, nmt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert words in nmt("compare", "a", "b", "--reference", "c", *options, expect=2).err


@pytest.mark.release
def test_the_figures_of_the_published_outputs_agree_with_a_plain_count(nmt, show, real_data, tmp_path):
    outputs = sorted((real_data / "en_hi/outputs").iterdir())
    reference, train = real_data / "en_hi/test.hi", real_data / "en_hi/train.hi.gz"
    nmt("compare", *outputs, "--reference", reference, "--train", train, "--report", tmp_path / "page.html")
    systems = [[lines_of(file)] for file in outputs]
    assert_figures_agree(show(tmp_path / "page.html"), systems, lines_of(reference), lines_of(train))
