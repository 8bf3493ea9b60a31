"""The plan in docs/kaggle.md, with the page's own commands and attachments, through the notebook."""

import gzip
import re

import foreign
import pytest
import torch
from corpus.test_hub import BPCC, FLORES, write_data_sets, write_rows
from kaggle_machine import KILLED, Kaggle
from runs import ROOT, TINY, steps, summary
from stand_in_hub import TOKEN, serving

from nmt.checkpoints.info import read_info
from nmt.checkpoints.retention import checkpoint_folders
from nmt.corpus.demo import demo_corpus
from nmt.corpus.report import read_report

PAGE = (ROOT / "docs/kaggle.md").read_text()
ROWS = re.findall(r"^\| `(\w+)` \| (CPU|GPU) \|(.*?)\| ([\d.]+) \| ([\d.]+) \|$", PAGE, re.MULTILINE)
NLLB = "facebook/nllb-200-distilled-600M"
SMALL = [*TINY, "schedule.budget=null", "schedule.warmup=2", "validate.tune_length_penalty=false", "data.dev_size=20"]

# Every Python that the notebook starts imports this first. In update 6 of the real run, it kills the notebook too.
KILL = """
import os, signal, sys
if sys.orig_argv[1:4] == ["-m", "nmt", "train"] and "run.resume_from=null" not in sys.orig_argv:
    from nmt.training.updater import Updater
    run = Updater.run
    def killed(updater, update, step, lr):
        if step == 6:
            os.kill(os.getppid(), signal.SIGKILL)
            os.kill(os.getpid(), signal.SIGKILL)
        return run(updater, update, step, lr)
    Updater.run = killed
"""


def commands():
    found = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        parameters = {}
        exec(block, parameters)
        found[parameters["NAME"]] = parameters["COMMAND"]
    return found


def scaled_down(command, folder):
    command = re.sub(r"https://\S+", (folder / "news.gz").as_uri(), command.replace(NLLB, str(folder / "nllb")))
    if not command.startswith("nmt train"):
        return command
    if "run.init_from" in command:  # the shape is the parent's
        return " ".join([command, *(one for one in SMALL if not one.startswith("model.")), "decode.max_length=60"])
    return " ".join([command, *SMALL])


def write_teacher(folder):
    """A tiny NLLB that has learned to end its sentences, since --pairs keeps none of a random one's."""
    tokenizer, model = foreign.load(foreign.nllb(folder), src_lang="eng_Latn", tgt_lang="npi_Deva")
    sources, targets = zip(*sorted(foreign.PAIRS, key=lambda pair: len(pair[1]))[100:116], strict=True)
    batch = tokenizer(sources, text_target=targets, padding=True, return_tensors="pt")
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(200):
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()
    model.save_pretrained(folder)


def test_the_plan_has_a_command_for_each_step_and_fits_a_week():
    assert list(dict.fromkeys(name for name, *_ in ROWS)) == list(commands())
    assert 25 < sum(float(hours) for *_, hours, _ in ROWS) <= 30
    assert all(float(hours) < 12 and float(gigabytes) < 20 for *_, hours, gigabytes in ROWS)


@pytest.mark.release
def test_the_plan_runs_through_the_notebook_and_outlives_a_kill(tmp_path, monkeypatch):
    kaggle = Kaggle(tmp_path, monkeypatch)
    kaggle.add_secrets(HF_TOKEN=TOKEN)
    write_teacher(tmp_path / "nllb")
    english = [source for source, _ in demo_corpus()["train"][2000:2100]]
    (tmp_path / "news.gz").write_bytes(gzip.compress("".join(f"{line}\n" for line in english).encode()))
    write_data_sets(tmp_path / "hub")
    rows = [{"en": source, "ne": target} for source, target in demo_corpus()["train"][500:800]]
    write_rows(tmp_path / "hub/sharad461/ne-en-parallel-208k/data/train-0.parquet", rows)
    outputs, logs = {}, []
    with serving(tmp_path / "hub") as hub:
        hub.gated = {BPCC, FLORES}
        for variable, value in hub.environment(tmp_path).items():
            monkeypatch.setenv(variable, value)
        for number, (name, runs_on, attach, *_) in enumerate(ROWS):
            (kaggle.site / "sitecustomize.py").write_text(KILL if number == 1 else "")
            hub.fetched.clear()
            attached = [outputs[step] for step in re.findall(r"`(\w+)`", attach)]
            command = scaled_down(commands()[name], tmp_path)
            outputs[name], printed = kaggle.version(
                attached, NAME=name, COMMAND=command, TRAIN_WITHOUT_GPU=runs_on == "GPU"
            )
            assert "failed" not in printed and (f"{name} is finished" in printed) == (number > 1), printed
            if number == 1:
                assert printed.endswith(KILLED) and steps(outputs[name] / "hindi/run") == [4]
            if number in (1, 2):
                assert "Encoding" not in printed and not hub.fetched
            logs.append(printed)

    runs = {name: output / name / "run" for name, output in outputs.items()}
    assert "Encoding" in logs[0] and "Training on" not in logs[0]
    assert "hindi/run from update 4" in logs[2] and summary(runs["hindi"])["step"] == 12
    assert "Copied from the parent model" in logs[3] and read_info(runs["nepali"] / "model").target_lang == "ne"
    assert read_info(checkpoint_folders(runs["nllb"])[-1]).lora_base and "Dev, parent" in logs[5]
    real, taught = read_report(runs["student"]).kept_by_corpus
    assert real and taught and "cc-by-nc-4.0" in str(read_info(runs["student"] / "model").teachers)
    assert "BLEU" in logs[-1] and all(name in logs[-1].partition("BLEU")[2] for name in ("nllb", "nepali", "student"))
    assert (outputs["compare"] / "compare/nepali.html").is_file()
