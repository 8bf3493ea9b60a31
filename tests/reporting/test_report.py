import json
import shutil

import pytest
from ranks import Ranks
from runs import STORED_RUN, column, contents, steps, wait_until, write_parallel
from sacrebleu.metrics import CHRF

from nmt.corpus.demo import demo_corpus
from nmt.reporting.curves import CHARTS, draw
from nmt.runs.analysis import read_runs
from nmt.runs.logs import read_metrics, read_translations

pytestmark = pytest.mark.slow

SCRIPT = "<script>alert(1)</script>"
NAME = "<img src=x onerror=alert(2)> $x$ प्रयोग"


def opened(nmt, page, *runs):
    file, requests = runs[0].parent / "report.html", []
    nmt("report", *runs, "-o", file)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())
    assert requests == [file.as_uri()]
    return page


def test_two_runs_are_overlaid_and_users_text_stays_text(nmt, tiny, page, tmp_path):
    marked = [(f"{SCRIPT} {source}", f"{target} {SCRIPT}") for source, target in demo_corpus()["dev"][:12]]
    train = write_parallel(tmp_path / "train", [*demo_corpus()["train"][:200], (SCRIPT, SCRIPT)])
    settings = f"data.train={train}", f"data.dev={write_parallel(tmp_path / 'dev', marked)}", "validate.every=4"
    for name, seed in (("run", 1), (NAME, 2)):
        nmt("train", *tiny(*settings, f"run.seed={seed}", name=name))
    opened(nmt, page, tmp_path / "run", tmp_path / NAME)
    assert page.locator("script, img").count() == 0 and NAME in page.inner_text("#summary")
    assert all(SCRIPT in page.locator(part).first.inner_text() for part in (".samples", ".worst", ".removed", ".map"))
    assert page.locator("#differences tr").all_inner_texts()[1:] == ["run.seed\t1\t2"]
    assert page.locator(".samples table").first.locator("th").all_inner_texts()[1:-1] == ["at 4", "at 8", "at 12"]
    assert all(page.locator(f"#loss path[style*='{color}']").count() for color in ("#0072b2", "#d55e00"))
    assert page.locator("#loss path[style*='stroke-dasharray']").count() == 2  # each run's averaged checkpoints
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_test_sets_scores_worst_sentences_and_shaped_devanagari(nmt, page, corpus, tmp_path):
    run = tmp_path / "run"
    nmt(
        "train",
        STORED_RUN / "config.yaml",
        f"run.resume_from={STORED_RUN}",
        f"run.dir={run}",
        f"data.test={corpus}/test",
    )
    opened(nmt, page, run)
    assert f"{json.loads((run / 'summary.json').read_bytes())['test']['chrf']:.2f}" in page.inner_text("#summary")
    sentences, chrf = read_translations(run).sentences, CHRF(word_order=2)
    assert [one.source for one in sentences] == [source for source, _ in demo_corpus()["test"][:20]]
    worst = min(sentences, key=lambda one: chrf.sentence_score(one.translation, [one.reference]).score)
    assert page.locator(".worst td").first.inner_text() == worst.source
    middle = [one for one in sentences if 6 <= len(one.source.split()) <= 10]
    expected = chrf.corpus_score([one.translation for one in middle], [[one.reference for one in middle]]).score
    cells = page.locator(".lengths tr", has_text="6 to 10").locator("td").all_inner_texts()
    assert (cells[1], cells[3]) == (str(len(middle)), f"{expected:.1f}")
    # Whole words, as text: a piece such as a lone vowel sign could not be shaped.
    assert " ".join(page.locator(".map tbody th").all_inner_texts()) in [one.translation for one in sentences]
    assert page.locator("#bleu text", has_text="update").count() == 1


def test_the_curves_hold_the_logged_figures_and_mark_the_best_and_the_average(tmp_path):
    (run,) = read_runs([STORED_RUN])
    run.summary.update(average={"steps": [500, 1000, 1500], "loss": 0.25})
    train, dev, best, average = (line.get_xydata().tolist() for line in draw(CHARTS[0], [run]).axes[0].lines)
    assert [loss for _, loss in train] == column(STORED_RUN, "train/unsmoothed_loss")
    assert [loss for _, loss in dev] == column(STORED_RUN, "dev/loss")
    assert best == [dev[-1]] and dev[-1][0] == run.summary["best_step"] and average == [[500, 0.25], [1500, 0.25]]


def test_a_run_in_progress_is_reported_and_goes_on(nmt, tiny, tmp_path):
    ranks = Ranks(["train", *tiny("train.max_updates=null", "validate.every=4")], 1, tmp_path / "log")
    try:
        wait_until(lambda: steps(tmp_path / "run"))
        nmt("report", tmp_path / "run", "-o", tmp_path / "report.html")
        assert not ranks.wait_for_one(0)
    finally:
        ranks.finish(0)
    text = (tmp_path / "report.html").read_text()
    assert "in progress" in text and "worst sentences of the dev set" in text


@pytest.mark.parametrize("keep", [["run.json"], ["run.json", "metrics.jsonl", "summary.json", "data_report.json"]])
def test_a_run_with_few_files_gives_a_report_and_images(keep, nmt, tmp_path):
    (run := tmp_path / NAME).mkdir()
    for name in keep:
        shutil.copy(STORED_RUN / name, run)
    before = contents(run)
    nmt("report", run, "-o", tmp_path / "report.html", "--images", tmp_path / "images")
    assert "no translations yet" in (tmp_path / "report.html").read_text() and contents(run) == before
    assert [file.read_bytes()[:4] for file in tmp_path.glob("images/*.png")] == [b"\x89PNG"] * 6


def test_a_wrong_folder_or_output_is_refused(nmt, tmp_path):
    (tmp_path / "metrics.jsonl").write_text("precious")
    for run, output, words in (
        (tmp_path, "out.html", "is not a run"),
        (STORED_RUN, "metrics.jsonl", "is not a report"),
    ):
        outcome = nmt("report", run, "-o", tmp_path / output, expect=2)
        assert words in outcome.err
    assert [*contents(tmp_path).values()] == [b"precious"]


def test_a_killed_run_beside_one_on_another_dev_set_on_a_phone(nmt, tiny, corpus, page, tmp_path):
    train = write_parallel(
        tmp_path / "train", [*demo_corpus()["train"][:200], ("the same old words", "the same old words")]
    )
    for name, dev in ("whole", "dev"), ("killed", "test"), ("twin", "dev"):
        nmt(
            "train",
            *tiny(
                f"data.train={train}", f"data.dev={corpus / dev}", "validate.every=4", "validate.metric=loss", name=name
            ),
        )
    (tmp_path / "killed/summary.json").unlink()
    rows = [row | {"dev/loss": row["step"]} if "dev/loss" in row else row for row in read_metrics(tmp_path / "killed")]
    (tmp_path / "killed/metrics.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))

    opened(nmt, page, tmp_path / "whole", tmp_path / "twin")
    widths = [
        float(page.locator(f"#rate path[style*='{color}']").first.evaluate("line => line.style.strokeWidth") or 1)
        for color in ("#0072b2", "#d55e00")
    ]
    assert widths[0] > 2 * widths[1] and page.locator("#unlike").count() == 0
    assert page.locator("figure .legend").all_inner_texts() == ["whole\ntwin"] * len(CHARTS)

    page.set_viewport_size({"width": 390, "height": 800})
    page = opened(nmt, page, tmp_path / "whole", tmp_path / "killed")
    text = page.inner_text("body")
    assert "different dev sets" in text and "killed is overfitting: its dev loss has risen since update 4" in text
    assert "the best checkpoint by dev loss, update 4" in text and "latest validation, at update 12" in text
    assert page.locator(".worst th").nth(1).inner_text().startswith("model")
    assert page.evaluate(
        "[...document.querySelectorAll('#summary td')].every(c => c.getBoundingClientRect().right <= 390)"
    )
    assert page.locator(".removed td").first.bounding_box()["height"] < 30


def test_an_average_names_its_updates_and_the_best_one(nmt, page, tmp_path):
    shutil.copytree(STORED_RUN, run := tmp_path / "run")
    found = json.loads((run / "summary.json").read_bytes())
    (run / "summary.json").write_text(json.dumps(found | {"model": {"kind": "average", "steps": [1000, 1500]}}))
    text = opened(nmt, page, run).inner_text("#summary")
    assert "the average of updates 1,000; 1,500. The best checkpoint by dev loss was update 1,500." in text
