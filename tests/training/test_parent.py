import pytest
import torch
from models import random_model, random_saved, tokenizer
from runs import column, write_parallel

from nmt.checkpoints.folder import SavedModel
from nmt.corpus.demo import demo_corpus
from nmt.text.tokenizer import Tokenizers
from nmt.training.finetune import inherit


def test_shared_pieces_keep_their_embeddings_and_the_rest_start_afresh():
    parent, pieces = random_saved(sizes=(400, 420), tie="none"), tokenizer(450).subwords()
    child, fresh = (random_model(450, 450, seed=1, tie="none") for _ in range(2))
    inherit(child, Tokenizers(tokenizer(450), tokenizer(450), False), parent)
    for name, weight in child.state_dict().items():
        if "." in name:
            assert weight.equal(parent.weights[name])
            continue
        known = dict(zip(tokenizer(len(parent.weights[name])).subwords(), parent.weights[name], strict=True))
        expected = [known.get(piece, row) for piece, row in zip(pieces, fresh.state_dict()[name], strict=True)]
        assert weight.equal(torch.stack(expected)) and 300 < len(known.keys() & pieces) < 450


@pytest.mark.slow
def test_transfer_trains_new_tokenizers_and_starts_ahead(nmt, tiny, tmp_path):
    nmt("train", *tiny("train.max_updates=100", "checkpoint.every=100", name="parent"))
    pairs = [(source, target.replace("है", "छ")) for source, target in demo_corpus()["train"][300:600]]
    related = (
        f"data.train={write_parallel(tmp_path / 'ne', pairs, ('en', 'ne'))}",
        "data.target_lang=ne",
        f"data.dev={write_parallel(tmp_path / 'dev', pairs[:20], ('en', 'ne'))}",
    )
    nmt("train", *tiny(*related, name="alone"))
    assert "Copied from the parent model" in nmt("train", *tiny(*related, f"run.transfer_from={tmp_path}/parent")).err
    own, alone, parent = (SavedModel.read(tmp_path / name / "model").tokenizers for name in ("run", "alone", "parent"))
    assert own.same_as(alone) and not own.same_as(parent)
    assert column(tmp_path / "run", "train/loss")[0] < column(tmp_path / "alone", "train/loss")[0] - 1
    nmt("train", *tiny(*related, f"run.transfer_from={tmp_path}/parent", "model.init=lexical", name="lexical"))
    assert column(tmp_path / "lexical", "train/loss")[0] < column(tmp_path / "run", "train/loss")[0]


@pytest.mark.parametrize("setting", ["run.init_from", "run.transfer_from"])
def test_a_parent_of_another_shape_is_refused_by_name(setting, nmt, tiny, trained, tmp_path):
    outcome = nmt("train", *tiny(f"{setting}={trained}"), expect=2)
    assert f"{setting}=" in outcome.err and "model.width=32, not 16" in outcome.err
    assert not (tmp_path / "run").exists()
