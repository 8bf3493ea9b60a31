import json
import weakref
from dataclasses import replace

import pytest
import torch
from models import random_saved, save
from runs import column, steps
from safetensors.torch import load_file

from nmt.checkpoints.average import average
from nmt.checkpoints.checksums import write_checksums
from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.retention import checkpoint_path, find_model
from nmt.data.batch import Sequences
from nmt.model.transformer import Transformer
from nmt.runtime.errors import UserError


def shards(folder):
    return {name: value for file in folder.glob("model-*.safetensors") for name, value in load_file(file).items()}


def test_tied_weights_in_tiny_shards_load_with_the_same_logits_and_stay_one_tensor(tmp_path):
    saved, side = random_saved(), Sequences.padded([[5, 6, 7]], torch.device("cpu"))
    before, after = saved.build(), SavedModel.read(save(saved, tmp_path / "m", shard_size=2000)).build()
    homes = json.loads((tmp_path / "m/model.safetensors.index.json").read_bytes())["weight_map"]
    assert len(set(homes.values())) > 10 and all(
        name in load_file(tmp_path / "m" / home) for name, home in homes.items()
    )
    assert torch.equal(before.logits(before.hidden_states(side, side)), after.logits(after.hidden_states(side, side)))
    assert after.source_matrix is after.output_matrix is after.embedding


def test_the_average_of_ones_and_threes_is_two(tmp_path):
    saved = random_saved()
    filled = [replace(saved, weights={k: torch.full_like(w, n) for k, w in saved.weights.items()}) for n in (1, 3)]
    mean = average([save(one, tmp_path / str(index)) for index, one in enumerate(filled)]).build()
    assert all((parameter == 2).all() for parameter in mean.parameters())


def test_averaging_holds_one_checkpoint_at_a_time(tmp_path, monkeypatch):
    read, earlier = SavedModel.read, []

    def watched(folder):
        assert not any(weight() is not None for weight in earlier)
        model = read(folder)
        earlier.append(weakref.ref(model.weights["embedding"]))
        return model

    monkeypatch.setattr(SavedModel, "read", watched)
    average([save(random_saved(seed=seed), tmp_path / str(seed)) for seed in range(4)])
    assert len(earlier) == 4


@pytest.mark.slow
def test_the_command_averages_the_last_or_the_best(nmt, tiny, tmp_path):
    run, settings = tmp_path / "run", ("validate.every=4", "validate.metric=loss", "checkpoint.shard_size=20KB")
    nmt("train", *tiny(*settings, "checkpoint.every=2", "checkpoint.keep=3", "checkpoint.keep_best=3"))
    assert steps(run) == [4, 8, 10, 12] and column(run, "dev/loss") == sorted(column(run, "dev/loss"), reverse=True)
    for flag, count, chosen in (("--last", 3, (8, 10, 12)), ("--best", 2, (8, 12))):
        nmt("average", run, flag, count, "-o", tmp_path / flag[2:])
        parts = [shards(checkpoint_path(run, step)) for step in chosen]
        mean = {name: torch.stack([part[name] for part in parts]).mean(dim=0) for name in parts[0]}
        torch.testing.assert_close(shards(tmp_path / flag[2:]), mean)
    assert "has 4 checkpoints, not 9" in nmt("average", run, "--last", 9, "-o", tmp_path / "more", expect=2).err
    assert "already exists" in nmt("average", run, "--last", 2, "-o", tmp_path / "last", expect=2).err


def test_a_run_stands_for_its_model_else_its_best_else_its_newest(tmp_path):
    saved = random_saved()
    (tmp_path / "checkpoints").mkdir()
    for step, merit, expected in ((1, None, 1), (2, None, 2), (3, 9.0, 3), (4, 5.0, 3), (5, None, 3)):
        save(replace(saved, info=replace(saved.info, merit=merit)), checkpoint_path(tmp_path, step))
        assert find_model(tmp_path) == checkpoint_path(tmp_path, expected)
    assert save(saved, tmp_path / "model") == find_model(tmp_path)


@pytest.mark.parametrize("route", ["relative", "absolute"])
def test_a_shards_name_cannot_lead_out_of_the_folder(route, tmp_path):
    folder, shard = save(random_saved(), tmp_path / "m"), "model-00001-of-00001.safetensors"
    outside = (folder / shard).rename(tmp_path / "outside")
    index, name = folder / "model.safetensors.index.json", {"relative": "../outside", "absolute": str(outside)}
    index.write_text(index.read_text().replace(shard, name[route]))
    (folder / "checksums.json").unlink()
    write_checksums(folder)
    with pytest.raises(UserError, match="lies outside it"):
        SavedModel.read(folder)


def test_a_folder_of_links_opens_as_in_the_hugging_face_cache(tmp_path):
    saved = random_saved()
    (tmp_path / "snapshot").mkdir()
    for number, file in enumerate(sorted(save(saved, tmp_path / "blobs").iterdir())):
        (tmp_path / "snapshot" / file.name).symlink_to(f"../blobs/{file.rename(file.with_name(str(number))).name}")
    torch.testing.assert_close(SavedModel.read(tmp_path / "snapshot").weights, dict(saved.weights))


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    info = save(random_saved(), tmp_path / "m") / "config.json"
    info.write_text(json.dumps(json.loads(info.read_bytes()) | {"format_version": 99}))
    with pytest.raises(UserError, match=r"format 99.*Upgrade"):
        SavedModel.read(tmp_path / "m")


def test_a_model_that_is_read_and_written_again_has_the_same_shards(tmp_path):
    first = save(random_saved(), tmp_path / "first", shard_size=20_000)
    second = save(SavedModel.read(first), tmp_path / "second", shard_size=20_000)
    assert all(file.read_bytes() == (second / file.name).read_bytes() for file in first.glob("model*"))


@pytest.mark.parametrize("section", ["model", "decode", None])
def test_an_unknown_setting_is_refused_by_name(section, nmt, corpus, tmp_path):
    (tmp_path / "checkpoints").mkdir()
    folder = save(random_saved(), checkpoint_path(tmp_path, 1))
    info = json.loads((folder / "config.json").read_bytes())
    info.get(section, info)["rotary"] = True
    (folder / "config.json").write_text(json.dumps(info))
    (folder / "checksums.json").unlink()
    write_checksums(folder)
    export = "export", folder, "--format", "ctranslate2", "-o", tmp_path / "out"
    for command in ("translate", tmp_path, "-i", corpus / "dev.en"), export:
        assert "rotary, which this code does not know" in nmt(*command, expect=2).err


def test_an_unused_or_a_missing_weight_is_refused_by_name():
    saved = random_saved()
    with pytest.raises(UserError, match="gate should be absent"):
        replace(saved, weights=saved.weights | {"gate": torch.ones(2)}).build()
    del saved.weights["decoder_norm.bias"]
    with pytest.raises(UserError, match=r"decoder_norm\.bias should be \(16,\), and is absent"):
        saved.build()


def test_a_weight_that_two_layers_share_stays_shared_and_two_different_ones_are_not_merged(tmp_path, monkeypatch):
    apart, build = random_saved(), Transformer.__init__

    def sharing(model, *arguments):
        build(model, *arguments)
        model.decoder_norm.weight = model.encoder_norm.weight

    monkeypatch.setattr(Transformer, "__init__", sharing)
    model = SavedModel.read(save(random_saved(), tmp_path / "m")).build()
    assert model.decoder_norm.weight is model.encoder_norm.weight
    with pytest.raises(UserError, match=r"encoder_norm\.weight and decoder_norm\.weight differ"):
        apart.build()
