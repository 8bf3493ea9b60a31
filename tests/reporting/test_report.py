import json
import shutil
import statistics

import pytest
from ranks import Ranks
from runs import STORED_RUN, column, contents, steps, wait_until, write_parallel
from sacrebleu.metrics import CHRF

from nmt import Translator
from nmt.corpus.demo import demo_corpus
from nmt.reporting.curves import CHARTS, curves, draw
from nmt.reporting.figures import Plot, Style
from nmt.reporting.images import save_images
from nmt.reporting.sentences import attention_plot
from nmt.runs.analysis import read_systems, what_differs
from nmt.runs.logs import Sentence, Translations, read_metrics
from nmt.runs.names import PathHider
from nmt.runtime.errors import UserError
from nmt.translation.scoring import AttentionMap

SCRIPT = "<script>alert(1)</script>"
NAME = "_<img src=x onerror=alert(2)> $x$ प्रयोग" + "_and_a_long_tail" * 3


def changed(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_bytes()) | changes))


def copy_of(run, settings=(), metrics=None, source=STORED_RUN, **summary):
    """The stored run, as if it had gone otherwise."""
    shutil.copytree(source, run)
    changed(run / "run.json", settings=json.loads((run / "run.json").read_bytes())["settings"] | dict(settings))
    changed(run / "summary.json", **summary)
    if metrics is not None:
        (run / "metrics.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in metrics))
    return run


def validations(*losses):
    scores = {"dev/bleu": 9, "dev/chrf": 30}
    return [{"step": 100 * n, "dev/loss": loss, "train/loss": 9 - n, **scores} for n, loss in enumerate(losses, 1)]


@pytest.fixture
def report(nmt, show, tmp_path):
    def opened(*arguments):
        nmt("report", *arguments, "-o", tmp_path / "report.html")
        return show(tmp_path / "report.html")

    return opened


def test_users_text_stays_text_and_no_folder_or_dropped_row_is_shown(nmt, tiny, report, tmp_path):
    (home := tmp_path / "my private folder").mkdir()
    marked = [(f"{SCRIPT} {source}", f"{target} {SCRIPT}") for source, target in demo_corpus()["dev"][:12]]
    rows = [("English", "Hindi"), *demo_corpus()["train"][:200], *[("my password is hunter2",) * 2] * 99]
    (home / "pairs.tsv").write_text("".join(f"{source}\t{target}\n" for source, target in rows))
    sets = f"data.train={home}/pairs.tsv", f"data.dev={write_parallel(home / 'dev', marked)}"
    nmt("train", *tiny(*sets, f"data.cache_dir={home}/cache", "validate.every=4", "validate.sample=1", name=NAME))
    page = report(tmp_path / NAME)
    assert NAME in page.inner_text("#summary") and "up to 1 dev sentence." in page.inner_text("body")
    assert all(SCRIPT in page.locator(part).first.inner_text() for part in (".samples", ".worst", ".map"))
    assert page.locator(".samples table").first.locator("th").all_inner_texts()[1:-1] == ["at 4", "at 8", "at 12"]
    assert "99 untranslated, such as line 202 of …/pairs.tsv" in page.inner_text(".removed")
    html, own = (file.read_text() for file in (tmp_path / "report.html", tmp_path / NAME / "data_report.json"))
    assert all(secret in own and secret not in html for secret in ("hunter2", "private", tmp_path.name))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/home/a b/one/train.en has 3 lines", "…/one/train.en has 3 lines"),
        ("hf:/srv/two/train and /other/place/x.tsv", "hf:…/two/train and …/x.tsv"),
        ("data/train, hf:owner/name, 3/4/5, https://example.org/a/b", None),
    ],
)
def test_an_absolute_path_keeps_as_much_as_tells_it_from_the_others(text, shown):
    hide_paths = PathHider({"data.train": [{"path": "/home/a b/one/train"}, "hf:/srv/two/train"], "data.dev": None})
    assert hide_paths(text) == (shown or text)


def test_seeds_are_one_system_and_the_legend_has_the_marks_of_the_lines(report, tmp_path):
    scores, dev = [80, 83, 89], json.loads((STORED_RUN / "summary.json").read_bytes())["dev"]
    runs = [copy_of(tmp_path / f"a-{n}", {"run.seed": n}, dev=dev | {"bleu": x}) for n, x in enumerate(scores)]
    average = {"steps": [1000, 1500], **dev}
    other = {"model": {"kind": "average", "steps": [1000, 1500]}, "average": average}
    page = report(*runs, copy_of(tmp_path / NAME, {"run.seed": 0, "model.dropout": 0.35}, **other))
    assert page.locator("#summary tbody th").all_inner_texts()[:4] == ["a", "a-0", "a-1", "a-2"]
    assert f"84.00 ± {statistics.stdev(scores):.2f}" in page.inner_text("#summary")
    assert "the average of updates 1,000; 1,500. The best checkpoint by dev loss was update 1,500." in page.inner_text(
        "#summary"
    )
    differences = page.locator("#differences tbody tr").all_inner_texts()
    assert differences[0] == "run.seed\t0, 1, 2\t0" and len(differences) == 2 and not page.locator("#unlike").count()
    styles = "all => [...new Set(all.map(one => one.getAttribute('style')))].sort()"
    for chart in CHARTS:
        lines, keys = (
            page.locator(
                f"#{chart.name} {place} [clip-path]:is(path), #{chart.name} {place} [clip-path] use"
            ).evaluate_all(styles)
            for place in ("> svg", ".legend")
        )
        assert keys and [style for style in lines if "#b0b0b0" not in style] == keys  # all but the grid
        assert page.locator(f"#{chart.name} > svg text", has_text=chart.unit).count() == 1


def test_scores_by_length_the_worst_sentences_and_attention_for_a_chosen_one(nmt, report, tmp_path):
    run, chrf = copy_of(tmp_path / "run"), CHRF(word_order=2)
    sentences = [Sentence(s, t, t[n % 7 :]) for n, (s, t) in enumerate(demo_corpus()["test"][:20])]
    Translations("test", 1500, sentences).write(run)
    page = report(run, "--sentence", "The girl reads a book.", "--images", tmp_path / "images")
    worst = min(sentences, key=lambda one: chrf.sentence_score(one.translation, [one.reference]).score)
    assert page.locator(".worst td").first.inner_text() == worst.source
    middle = [one for one in sentences if 6 <= len(one.source.split()) <= 10]
    expected = chrf.corpus_score([one.translation for one in middle], [[one.reference for one in middle]]).score
    cells = page.locator(".lengths tr", has_text="6 to 10").locator("td").all_inner_texts()
    assert (cells[1], cells[3]) == (str(len(middle)), f"{expected:.1f}")
    # Whole words, as text: a token such as a lone vowel sign could not be shaped.
    source, target = (
        " ".join(page.locator(f".map {part} th").all_inner_texts()).strip() for part in ("thead", "tbody")
    )
    assert source == "The girl reads a book." and [target] == Translator.load(run).translate([source])
    names = {*page.locator("figure").evaluate_all("all => all.map(one => one.id)"), "attention"}
    assert {file.stem for file in tmp_path.glob("images/*.svg")} == names and len(names) == 8
    assert (tmp_path / "images/loss.png").read_bytes()[:4] == b"\x89PNG"
    for text in "The girl reads. The boy runs.", "word " * 200, " ":
        assert "one sentence" in nmt("report", run, "-o", tmp_path / "x.html", "--sentence", text, expect=2).err


def test_the_curves_hold_the_logged_figures_and_mark_the_best_and_the_average():
    (system,) = read_systems([STORED_RUN])
    system.runs[0].summary.update(average={"steps": [500, 1000, 1500], "loss": 0.25})
    train, dev, average, best = (line.get_xydata().tolist() for line in draw(CHARTS[0], [system]).axes.lines)
    assert [loss for _, loss in train] == column(STORED_RUN, "train/unsmoothed_loss")
    assert [loss for _, loss in dev] == column(STORED_RUN, "dev/loss")
    assert best == [dev[-1]] and average == [[500, 0.25], [1500, 0.25]]


def test_each_run_says_how_far_it_got_and_whether_it_overfits(report, tmp_path):
    early = {key: value for key, value in read_metrics(STORED_RUN)[0].items() if key.startswith("train/")}
    stop = {"finished": False, "stopped_by": "SIGINT", "step": 113, "last_step": 600}
    stopped = copy_of(tmp_path / "stopped", metrics=[early | {"step": 100}], **stop)
    shutil.rmtree(stopped / "checkpoints")
    sound, killed = (
        copy_of(tmp_path / name, metrics=validations(*losses))
        for name, losses in [("sound", (3, 2, 1)), ("killed", (1, 2, 3))]
    )
    (killed / "summary.json").unlink()
    Translations("dev", 300, [Sentence("a", "b", "c")]).write(killed)
    page = report(stopped, sound, killed)
    rows = page.locator("#summary tbody tr").all_inner_texts()
    assert "stopped by SIGINT, 113 of 600 updates" in rows[0] and "too few validations" in rows[0]
    assert "no sign" in rows[1] and "since update 100" in rows[2] and "in progress, or killed, 300 updates" in rows[2]
    text = page.inner_text("body")
    assert "killed is overfitting" in text and "stopped has no dev curves yet" in text
    assert "the best checkpoint by dev loss, update 100" in text and "latest validation, at update 300" in text
    assert [plot.name for plot in curves(read_systems([stopped]))] == ["loss", "accuracy", "rate", "throughput"]


def test_what_cannot_be_compared_is_said_on_the_figures_that_it_spoils(report, tmp_path):
    def differing(*runs):
        return what_differs([run for system in read_systems(runs) for run in system.runs])

    first, twin, other_dev = (copy_of(tmp_path / name) for name in ("first", "twin", "other_dev"))
    for run, digest in (first, "a"), (twin, "a"), (other_dev, "b"):
        changed(run / "data_report.json", digests={"dev": digest})
    assert differing(first, twin) == set() and differing(first, other_dev) == {"dev sets"}
    assert differing(first, copy_of(tmp_path / "13a", {"decode.bleu_tokenize": "13a"})) == {"BLEU tokenizers"}

    shutil.copy(STORED_RUN.with_name("format-2") / "model/target.model", twin / "model")
    page = report(first, twin)
    assert "different tokenizers, so their losses" in page.inner_text("#unlike")
    warned = page.locator("figure:has(.warning)").evaluate_all("all => all.map(one => one.id)")
    assert warned == ["loss", "accuracy", "throughput"]


@pytest.mark.release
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


def test_a_run_with_its_record_alone_gives_a_report_and_is_not_touched(nmt, tmp_path):
    (run := tmp_path / "run").mkdir()
    shutil.copy(STORED_RUN / "run.json", run)
    before = contents(run)
    nmt("report", run, "-o", tmp_path / "report.html", "--sentence", "The girl reads.")
    text = (tmp_path / "report.html").read_text()
    assert "no translations yet" in text and "<figure" not in text and contents(run) == before


def test_a_wrong_folder_or_output_is_refused(nmt, tmp_path):
    (tmp_path / "metrics.jsonl").write_text("precious")
    for run, output, words in (
        (tmp_path, "out.html", "is not a run"),
        (STORED_RUN, "metrics.jsonl", "metrics.jsonl exists"),
        (STORED_RUN, "report.pdf", "would hold HTML"),
    ):
        assert words in nmt("report", run, "-o", tmp_path / output, expect=2).err
    assert [*contents(tmp_path).values()] == [b"precious"]


def test_images_replace_themselves_but_not_one_that_was_edited(tmp_path):
    def save(height, overwrite=False):
        plot = Plot.empty("loss", "Loss", "x", "y")
        plot.draw([0, 1], [0, height], "_a $\\wrong$", Style("red"))
        save_images([plot], tmp_path, "report", overwrite)
        return (tmp_path / "loss.png").read_bytes()

    assert save(1) != save(2) and "_a $\\wrong$" in (tmp_path / "loss.svg").read_text()
    (tmp_path / "loss.svg").write_text((tmp_path / "loss.svg").read_text().replace("Loss", "My loss"))
    before = contents(tmp_path)
    with pytest.raises(UserError, match=r"loss\.svg exists, and is not what nmt report"):
        save(3)
    assert contents(tmp_path) == before
    save(3, overwrite=True)
    assert "My loss" not in (tmp_path / "loss.svg").read_text()


def test_no_png_is_drawn_with_boxes_for_letters(tmp_path):
    save_images(
        [attention_plot("map", AttentionMap(["a"], ["\U00030edd"], [[1.0]]))], tmp_path, "report"
    )  # a very rare hanzi
    assert [file.name for file in tmp_path.glob("map.*")] == ["map.svg"]
