from dataclasses import replace

import pytest
import torch
from models import random_saved, save

from nmt import Translator
from nmt.checkpoints.folder import SavedModel
from nmt.config import TokenizerSettings
from nmt.corpus.demo import demo_corpus
from nmt.data.batch import Sequences
from nmt.evaluation.scores import score
from nmt.runs.logs import read_translations
from nmt.text.tokenizer import Tokenizer, Tokenizers
from nmt.translation.backends.transformer import TransformerEngine
from nmt.translation.engine import Options

SHAPES = [
    {"norm": "pre"},
    {"norm": "post", "source_bos": True},
    {"norm": "pre", "source_bos": True},
    {"norm": "pre", "tie": "none", "sizes": (450, 400)},
    {"norm": "post", "tie": "target", "sizes": (400, 450)},
    {"norm": "post", "tie": "none", "sizes": (450, 400)},
]
SOURCE, TARGET = [300, 310, 320, 330, 395], [390, 280, 350]


def scored_by_ctranslate2(folder, tokenizers):
    import ctranslate2

    source, target = tokenizers.source.subwords(), tokenizers.target.subwords()
    (result,) = ctranslate2.Translator(str(folder)).score_batch(
        [[source[i] for i in SOURCE]], [[target[i] for i in TARGET]]
    )
    return result.log_probs


def scored_by_transformers(folder, tokenizers):
    from transformers import AutoModelForSeq2SeqLM

    labels = torch.tensor([[*TARGET, tokenizers.target.eos]])
    output = AutoModelForSeq2SeqLM.from_pretrained(folder)(
        torch.tensor([tokenizers.add_source_special_tokens(SOURCE)]), labels=labels
    )
    return output.logits.log_softmax(dim=2).gather(2, labels[..., None]).flatten().tolist()


@pytest.mark.parametrize("shape", [*SHAPES, {"activation": "gelu"}], ids=str)
@pytest.mark.parametrize("library", ["ctranslate2", "transformers"])
@pytest.mark.slow
def test_an_export_gives_the_same_log_probabilities(library, shape, nmt, tmp_path):
    saved, cpu = random_saved(**shape), torch.device("cpu")
    nmt("export", save(saved, tmp_path / "own"), "--format", library, "-o", tmp_path / "out")
    model, framed = saved.build(), saved.tokenizers.add_target_special_tokens(TARGET)
    states = model.hidden_states(
        Sequences.padded([saved.tokenizers.add_source_special_tokens(SOURCE)], cpu),
        Sequences.padded([framed[:-1]], cpu),
    )
    expected = model.logits(states)[0].log_softmax(dim=1)[range(4), framed[1:]].tolist()
    scored = scored_by_ctranslate2 if library == "ctranslate2" else scored_by_transformers
    assert scored(tmp_path / "out", saved.tokenizers) == pytest.approx(expected, abs=1e-4)


def test_a_missing_library_gives_the_install_command(nmt, trained, tmp_path, monkeypatch):
    monkeypatch.setattr("nmt.runtime.errors.find_spec", lambda name: None)
    outcome = nmt("export", trained, "--format", "ctranslate2", "-o", tmp_path / "out", expect=2)
    assert "pip install ctranslate2" in outcome.err and not (tmp_path / "out").exists()


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_exported_tokenizer_gives_the_products_ids_and_text(shape, nmt, tmp_path):
    from transformers import AutoTokenizer

    saved, pairs = random_saved(**shape), [*demo_corpus()["test"][:50], ("₹5 🙂 isn't , odd", "ॐ र्‍य 🙂 , ठीक")]
    nmt("export", save(saved, tmp_path / "own"), "--format", "transformers", "-o", tmp_path / "out")
    theirs, own, (sources, targets) = (
        AutoTokenizer.from_pretrained(tmp_path / "out"),
        saved.tokenizers,
        zip(*pairs, strict=True),
    )
    batch = theirs(list(sources), padding=True)
    for ids, mask, tokens in zip(batch.input_ids, batch.attention_mask, own.source.encode(sources), strict=True):
        assert ids[: sum(mask)] == own.add_source_special_tokens(tokens)
    framed = [[*own.add_target_special_tokens(tokens), own.target.pad] for tokens in own.target.encode(targets)]
    assert theirs.batch_decode(framed, skip_special_tokens=True) == list(targets)


@pytest.mark.slow
def test_the_card_has_the_data_the_licence_and_the_scores_and_keeps_text_as_text(nmt, tiny, corpus, tmp_path):
    listed = f"data.train=[{{path: {corpus}/train, licence: '<b>CC|BY</b>'}}, {{path: 'demo:', tag: bt, weight: 0.01}}]"
    scores = nmt("train", *tiny(listed, f"data.test={corpus}/test")).out.splitlines()
    nmt("export", tmp_path / "run", "--format", "transformers", "-o", tmp_path / "out")
    card = (tmp_path / "out/README.md").read_text()
    assert rf"| {corpus.name}/train | \<b\>CC\|BY\</b\> |" in card and "| MIT |" in card and str(corpus) not in card
    assert len(scores) == 4 and "# English to Hindi" in card and r"may start with a tag: \<bt\>" in card
    for split, metric, value, signature in map(str.split, scores):
        assert f"| {split} | 20 | {metric} | {value} | {signature} |" in card.replace("\\", "")


@pytest.mark.slow
def test_int8_is_smaller_and_costs_under_half_a_bleu(nmt, trained, tmp_path):
    import ctranslate2

    nmt("export", trained, "--format", "ctranslate2", "--int8", "-o", tmp_path / "out")
    saved, (sources, references) = SavedModel.read(trained), zip(*demo_corpus()["test"], strict=True)
    source, target = saved.tokenizers.source, saved.tokenizers.target
    names, ids = source.subwords(), {piece: index for index, piece in enumerate(target.subwords())}
    model = ctranslate2.Translator(str(tmp_path / "out"))
    results = model.translate_batch([[names[token] for token in row] for row in source.encode(sources)], beam_size=4)
    theirs = [target.decode([ids[piece] for piece in result.hypotheses[0]]) for result in results]
    own = Translator.load(trained).translate(sources)
    assert "int8" in model.compute_type
    assert score(theirs, references, "intl").bleu > score(own, references, "intl").bleu - 0.5


def unigram_with_a_start_token():
    text = (side for pair in demo_corpus()["dev"] for side in pair)
    unigram = Tokenizer.train(text, 400, TokenizerSettings(kind="unigram"))
    return replace(random_saved((unigram.size,) * 2, True), tokenizers=Tokenizers(unigram, unigram, True))


@pytest.mark.parametrize(
    ("make", "options", "named"),
    [
        (
            lambda: random_saved((450, 400), True, tie="none"),
            [],
            "tokenizer.source_bos=true with tokenizer.shared=false",
        ),
        (unigram_with_a_start_token, [], "tokenizer.kind=unigram"),
        (random_saved, ["--int8"], "--int8"),
    ],
)
def test_what_transformers_cannot_express_is_refused_by_name(make, options, named, nmt, tmp_path):
    outcome = nmt(
        "export", save(make(), tmp_path / "own"), "--format", "transformers", *options, "-o", tmp_path / "out", expect=2
    )
    assert named in outcome.err and not (tmp_path / "out").exists()


@pytest.mark.parametrize("shape", [*SHAPES[:2], *SHAPES[3:5]], ids=str)
def test_both_exports_give_the_same_greedy_output_on_real_sentences(shape, real_data, nmt, tmp_path):
    """A model is trained a little, because a random one repeats a single piece whatever it reads."""
    import ctranslate2
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    shared, run, cpu = "sizes" not in shape, tmp_path / "run", torch.device("cpu")
    settings = [f"model.{key}={shape[key]}" for key in ("norm", "tie") if key in shape]
    settings += [f"tokenizer.shared={shared}", f"tokenizer.source_bos={'source_bos' in shape}", "model.width=48"]
    settings += [] if shared else ["tokenizer.target_vocab_size=1500"]
    nmt("train", f"data.train={real_data}/tatoeba_en_hi.tsv", f"run.dir={run}", "train.max_updates=250", *settings)
    for library in ("ctranslate2", "transformers"):
        nmt("export", run, "--format", library, "-o", tmp_path / library)
    saved, sources = SavedModel.read(run / "model"), [one.source for one in read_translations(run).sentences[:200]]
    engine, own, rows = TransformerEngine(saved, cpu), saved.tokenizers, saved.tokenizers.source.encode(sources)
    greedy = [ranked[0].tokens for ranked in engine.search(rows, Options(beam=1), int)]
    assert len(sources) == 200 and len({*map(tuple, greedy)}) > 50

    ct2, pieces = ctranslate2.Translator(str(tmp_path / "ctranslate2")), (own.source.subwords(), own.target.subwords())
    model, tokenizer = (
        kind.from_pretrained(tmp_path / "transformers") for kind in (AutoModelForSeq2SeqLM, AutoTokenizer)
    )
    for text, row, tokens in zip(sources, rows, greedy, strict=True):
        framed, limit = own.add_target_special_tokens(tokens), engine.length_limit(len(row))
        states = engine.models[0].hidden_states(
            Sequences.padded([own.add_source_special_tokens(row)], cpu), Sequences.padded([framed[:-1]], cpu)
        )
        expected = engine.models[0].logits(states)[0].log_softmax(dim=1)[range(len(framed) - 1), framed[1:]].tolist()
        source, target = [pieces[0][token] for token in row], [pieces[1][token] for token in tokens]
        assert ct2.translate_batch([source], beam_size=1, max_decoding_length=limit)[0].hypotheses[0] == target
        assert ct2.score_batch([source], [target])[0].log_probs == pytest.approx(expected, abs=1e-4)
        inputs, labels = tokenizer(text, return_tensors="pt"), torch.tensor([framed[1:]])
        (generated,) = model.generate(**inputs, num_beams=1, max_new_tokens=limit)
        assert tokenizer.decode(generated, skip_special_tokens=True) == own.target.decode(tokens)
        scored = model(**inputs, labels=labels).logits.log_softmax(dim=2).gather(2, labels[..., None])
        assert scored.flatten().tolist() == pytest.approx(expected, abs=1e-4)
