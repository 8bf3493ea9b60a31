import pytest
import torch
from models import random_saved, save

from nmt.data.batch import Side

SHAPES = [
    {"norm": "pre"},
    {"norm": "post", "source_bos": True},
    {"norm": "pre", "tie": "none", "sizes": (450, 400), "source_bos": True},
    {"norm": "post", "tie": "target", "sizes": (400, 450)},
    {"norm": "post", "tie": "none", "sizes": (450, 400)},
]
SOURCE, TARGET = [300, 310, 320, 330, 395], [390, 280, 350]


def scored_by_ctranslate2(folder, tokenisers):
    import ctranslate2

    source, target = tokenisers.source.pieces(), tokenisers.target.pieces()
    (result,) = ctranslate2.Translator(str(folder)).score_batch(
        [[source[i] for i in SOURCE]], [[target[i] for i in TARGET]]
    )
    return result.log_probs


def scored_by_transformers(folder, tokenisers):
    from transformers import AutoModelForSeq2SeqLM

    labels = torch.tensor([[*TARGET, tokenisers.target.eos]])
    output = AutoModelForSeq2SeqLM.from_pretrained(folder)(
        torch.tensor([tokenisers.frame_source(SOURCE)]), labels=labels
    )
    return output.logits.log_softmax(dim=2).gather(2, labels[..., None]).flatten().tolist()


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("library", ["ctranslate2", "transformers"])
def test_an_export_gives_the_same_log_probabilities(library, shape, nmt, tmp_path):
    saved, cpu = random_saved(**shape), torch.device("cpu")
    assert nmt("export", save(saved, tmp_path / "own"), "--format", library, "-o", tmp_path / "out").code == 0
    model, framed = saved.build(), saved.tokenisers.frame_target(TARGET)
    states = model.states(Side.padded([saved.tokenisers.frame_source(SOURCE)], cpu), Side.padded([framed[:-1]], cpu))
    expected = model.logits(states)[0].log_softmax(dim=1)[range(4), framed[1:]].tolist()
    score = scored_by_ctranslate2 if library == "ctranslate2" else scored_by_transformers
    assert score(tmp_path / "out", saved.tokenisers) == pytest.approx(expected, abs=1e-4)


def test_a_missing_library_gives_the_install_command(nmt, trained, tmp_path, monkeypatch):
    monkeypatch.setattr("nmt.cli.commands.find_spec", lambda name: None)
    outcome = nmt("export", trained, "--format", "ctranslate2", "-o", tmp_path / "out")
    assert outcome.code == 2 and "pip install ctranslate2" in outcome.err and not (tmp_path / "out").exists()
