"""transformers is the oracle: an imported model must cut, score and translate as it does."""

import json
import pickle
import shutil
from dataclasses import replace
from functools import partial

import foreign
import pytest
import torch
from models import random_saved, save
from runs import ROOT, assert_identical, summary

from nmt.checkpoints.folder import SavedModel
from nmt.decoding.scoring import log_probabilities
from nmt.text.normalize import normalize
from nmt.translation.backends.transformer import TransformerEngine
from nmt.translation.engine import Options
from nmt.translation.loading import load_engine

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Recommended")]
LANGUAGES = "--source-lang", "en", "--target-lang", "hi"
# How to make each; what transformers' user writes before a source; and its language tokens.
KINDS = {
    "marian": (foreign.marian, "", None),
    "separate": (partial(foreign.marian, separate=True), "", None),
    "multilingual": (partial(foreign.marian, targets=("npi", "hin")), ">>hin<< ", None),
    "m2m100": (foreign.m2m100, "", ("en", "hi")),
    "nllb": (partial(foreign.nllb, with_sentencepiece=True), "", ("eng_Latn", "hin_Deva")),
    "nllb as saved": (foreign.nllb, "", ("eng_Latn", "hin_Deva")),
}


def forbid(tokens, start, written, scores):
    return scores.index_fill(1, torch.tensor(tokens), -torch.inf) if written.shape[1] >= start else scores


@torch.inference_mode()
def assert_same(saved, folder, pairs, prefix="", codes=None, translated=4):
    tokenizer, model = foreign.load(folder, **dict(zip(("src_lang", "tgt_lang"), codes or (), strict=False)))
    own = saved.tokenizers
    engine = TransformerEngine(saved, torch.device("cpu"))
    for number, (source, target) in enumerate(pairs):
        theirs = tokenizer(prefix + source, text_target=target, return_tensors="pt")
        tokens = own.source.encode_one(normalize(source))
        framed = (
            own.add_source_special_tokens(tokens),
            own.add_target_special_tokens(own.target.encode_one(normalize(target))),
        )
        assert theirs.input_ids[0].tolist() == framed[0] and theirs.labels[0].tolist() == framed[1][1:]
        if number >= translated:
            continue
        logits = model(**theirs).logits[0, :, : own.target.size]
        expected = -torch.nn.functional.cross_entropy(logits, theirs.labels[0]).item()
        (found,) = log_probabilities(engine.models, [framed[0]], [framed[1]])
        assert found / len(logits) == pytest.approx(expected, abs=1e-4)

        language, start = own.target.start[1:], len(own.target.start)
        beyond = range(own.target.size, model.lm_head.out_features)
        (output,) = model.generate(
            theirs.input_ids,
            num_beams=1,
            min_new_tokens=start,
            max_new_tokens=engine.length_limit(len(tokens)) + start - 1,
            forced_bos_token_id=language[0] if language else None,
            logits_processor=[partial(forbid, [*own.target.never_generated, *beyond], start)],
        ).tolist()
        ((greedy,),) = engine.search([tokens], Options(beam=1), int)
        assert greedy.tokens == [token for token in output[start:] if token != own.target.eos]


def tuning(parent, corpus, run, *more):
    data = f"data.train={corpus}/train", f"data.dev={corpus}/dev", "decode.beam=1", "decode.max_length=12"
    short = "train.max_updates=6", "schedule.warmup=2", "schedule.peak=0.01", "train.update_tokens=512", "log.every=1"
    quiet = "validate.metric=loss", "log.wandb=off", "run.threads=1"
    return "train", "finetune", f"run.init_from=hf:{parent}", f"run.dir={run}", *data, *short, *quiet, *more


@pytest.mark.parametrize("kind", KINDS)
def test_an_import_is_the_same_model_and_stays_so_through_fine_tuning_and_export(kind, nmt, corpus, tmp_path):
    make, prefix, codes = KINDS[kind]
    folder = make(tmp_path / "theirs")
    nmt("import", folder, *LANGUAGES, "-o", tmp_path / "ours")
    imported = SavedModel.read(tmp_path / "ours")
    assert_same(imported, folder, foreign.PAIRS[:30], prefix, codes)
    assert json.loads((tmp_path / "ours/config.json").read_bytes())["format_version"] == 3

    nmt(*tuning(folder, corpus, tmp_path / "run", "train.freeze=null"))
    tuned = SavedModel.read(tmp_path / "run/model")
    assert tuned.tokenizers.same_as(imported.tokenizers)
    assert not tuned.weights["embedding"].equal(imported.weights["embedding"])
    for library in ("transformers", "ctranslate2"):
        nmt("export", tmp_path / "run", "--format", library, "-o", tmp_path / library)
    assert_same(
        tuned,
        tmp_path / "transformers",
        foreign.PAIRS[:30],
        prefix,
        ("__en__", "__hi__") if kind == "m2m100" else codes,
    )
    assert "| theirs | cc-by-nc-4.0 |" in (tmp_path / "transformers/README.md").read_text()

    nmt("import", tmp_path / "transformers", "-o", tmp_path / "again")
    assert all(
        weight.equal(tuned.weights[name]) for name, weight in SavedModel.read(tmp_path / "again").weights.items()
    )
    sources = [source for source, _ in foreign.PAIRS[:4]]
    ours, *exports = (
        [one.text for one in load_engine(tmp_path / name).translate(sources, Options(beam=1))]
        for name in ("run", "ctranslate2", "transformers")
    )
    assert exports[0] == ours
    assert exports[1] == ours or codes  # `generate` cannot be kept from repeating the language token that it forces


def test_the_published_opus_mt_tokenizer_gives_the_same_ids_on_a_real_test_set(real_data, nmt, corpus, tmp_path):
    from transformers import AutoTokenizer

    folder = foreign.marian(tmp_path / "theirs", tokenizer=AutoTokenizer.from_pretrained(real_data / "opus_mt_en_hi"))
    nmt("import", folder, "-o", tmp_path / "ours")
    saved = SavedModel.read(tmp_path / "ours")
    assert saved.tokenizers.source.encode_one("Hello this is a sentence") == [12110, 90, 23, 19, 8800]
    sides = ((real_data / f"en_hi/test.{code}").read_text().split("\n")[:-1] for code in ("en", "hi"))
    pairs = [(normalize(source), normalize(target)) for source, target in zip(*sides, strict=True)]
    assert_same(saved, folder, pairs, translated=10)
    nmt(*tuning(folder, corpus, tmp_path / "run"))
    nmt("export", tmp_path / "run", "--format", "transformers", "-o", tmp_path / "export")
    assert_same(SavedModel.read(tmp_path / "run/model"), tmp_path / "export", pairs, translated=10)


def test_pieces_in_other_scripts_are_dropped_and_the_rest_cut_as_before(nmt, tmp_path):
    folder = foreign.nllb(tmp_path / "theirs", russian=True, with_sentencepiece=True)
    nmt("import", folder, *LANGUAGES, "-o", tmp_path / "ours")
    theirs, ours = foreign.load(folder)[0], SavedModel.read(tmp_path / "ours").tokenizers.source
    pieces = ours.subwords()
    assert "▁книгу" in theirs.get_vocab() and "▁книгу" not in pieces
    for text in foreign.PAIRS[0]:
        assert [pieces[token] for token in ours.encode_one(text)] == theirs.tokenize(text)
    assert ours.decode(ours.encode_one("книгу")) == "книгу"


@pytest.mark.parametrize("described", [True, False], ids=["today's", "format 1"])
@pytest.mark.parametrize(
    "shape", [{"norm": "post", "source_bos": True}, {"tie": "target", "sizes": (450, 400)}], ids=str
)
def test_our_own_export_comes_back(shape, described, nmt, tmp_path):
    saved = random_saved(**shape)
    nmt("export", save(saved, tmp_path / "own"), "--format", "transformers", "-o", tmp_path / "export")
    if not described:
        shutil.copy(ROOT / "tests/stored/format-1-card.md", tmp_path / "export/README.md")
        for name in ("nmt.json", "source.model", "target.model"):
            (tmp_path / "export" / name).unlink()
    nmt("import", tmp_path / "export", "-o", tmp_path / "again")
    again = SavedModel.read(tmp_path / "again")
    assert replace(again.info.model, dropout=0) == saved.info.model and again.info.source_bos == saved.info.source_bos
    assert all(weight.equal(again.weights[name]) for name, weight in saved.weights.items())
    texts = [text for pair in foreign.PAIRS[:20] for text in pair]
    assert again.tokenizers.source.encode(texts) == saved.tokenizers.source.encode(texts)


def test_a_run_from_an_imported_parent_resumes_exactly_without_that_parent(nmt, corpus, tmp_path):
    folder = foreign.nllb(tmp_path / "theirs")
    nmt(*tuning(folder, corpus, tmp_path / "straight", "schedule.end=6"))
    nmt(*tuning(folder, corpus, tmp_path / "run", "schedule.end=6", "train.max_updates=3"))
    folder.rename(tmp_path / "gone")
    nmt(*tuning(folder, corpus, tmp_path / "run", "schedule.end=6"))
    assert_identical(tmp_path / "run", tmp_path / "straight")
    assert summary(tmp_path / "run")["dev"]["loss"] < summary(tmp_path / "run")["parent"]["loss"]


def edit_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_bytes()) | changes))


def test_a_model_that_would_score_otherwise_is_refused(nmt, tmp_path):
    edit_config(folder := foreign.marian(tmp_path / "theirs"), scale_embedding=False)
    assert "not be the same model" in nmt("import", folder, "-o", tmp_path / "ours", expect=2).err
    assert not (tmp_path / "ours").exists()


def test_another_architecture_is_refused_by_name_and_pointed_to_distillation(nmt, corpus, tmp_path):
    folder = foreign.mbart(tmp_path / "theirs", fifty=True)
    for command in ("import", folder, "-o", tmp_path / "ours"), tuning(folder, corpus, tmp_path / "run"):
        message = nmt(*command, expect=2).err
        assert "its architecture is mbart" in message and "distill" in message


class _Opens:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


def test_pickled_tensors_are_read_but_pickled_code_is_never_run(nmt, tmp_path):
    folder = foreign.marian(tmp_path / "theirs")
    torch.save(foreign.load(folder)[1].state_dict(), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    nmt("import", folder, "-o", tmp_path / "ours")
    (folder / "pytorch_model.bin").write_bytes(pickle.dumps(_Opens(tmp_path / "ran"), protocol=2))
    assert "cannot load" in nmt("import", folder, "-o", tmp_path / "other", expect=2).err
    assert not (tmp_path / "ran").exists()
