"""Tiny random models of other libraries', in folders like those that their makers publish."""

import io
import json
from functools import cache

import sentencepiece
import torch

from nmt.corpus.demo import demo_corpus

PAIRS = demo_corpus()["dev"]
RUSSIAN = ["мальчик читает большую книгу дома", "девочка видит маленькую собаку"] * 50
SHAPE = {
    **{"d_model": 16, "encoder_layers": 2, "decoder_layers": 2, "init_std": 0.4},
    **{"encoder_attention_heads": 2, "decoder_attention_heads": 2, "encoder_ffn_dim": 24, "decoder_ffn_dim": 24},
}


@cache
def _proto(sides, kind, russian=False):
    model, lines = io.BytesIO(), [pair[side] for pair in PAIRS for side in sides] + RUSSIAN * russian
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        model_type=kind,
        vocab_size=300,
        hard_vocab_limit=False,
        character_coverage=1.0,
        minloglevel=2,
    )
    return model.getvalue()


def _pieces(proto):
    processor = sentencepiece.SentencePieceProcessor(model_proto=proto)
    return [processor.id_to_piece(token) for token in range(3, processor.get_piece_size())]


def _write_ids(path, pieces):
    path.write_text(json.dumps({piece: token for token, piece in enumerate(dict.fromkeys(pieces))}))
    return str(path)


def _save(folder, model_class, config, tokenizer):
    torch.manual_seed(0)
    model = model_class(config)
    for name, weight in model.state_dict().items():
        if "bias" in name or "norm" in name:
            weight += 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    (folder / "README.md").write_text("---\nlicense: cc-by-nc-4.0\n---\n")
    return folder


def marian(folder, separate=False, targets=(), tokenizer=None):
    """With `targets`, it is multilingual. Its ids are not SentencePiece's."""
    from transformers import MarianConfig, MarianMTModel, MarianTokenizer

    scratch = folder.with_name(f"{folder.name}-parts")
    scratch.mkdir()
    sides = [_proto((side,), "unigram") for side in (0, 1)]
    for name, proto in zip(("source.spm", "target.spm"), sides, strict=True):
        (scratch / name).write_bytes(proto)
    source, target = (sorted(_pieces(proto)) for proto in sides)
    if not separate:
        source = source + target + [f">>{code}<<" for code in targets]
    files = [str(scratch / "source.spm"), str(scratch / "target.spm")]
    files.append(_write_ids(scratch / "source.json", ["</s>", "<unk>", "<pad>", *source]))
    if separate:
        files.append(_write_ids(scratch / "target.json", ["</s>", "<unk>", "<pad>", *target]))
    languages = {"source_lang": "eng", "target_lang": "inc" if targets else "hin"}
    tokenizer = tokenizer or MarianTokenizer(*files, separate_vocabs=separate, **languages)
    config = MarianConfig(
        vocab_size=tokenizer.vocab_size,
        decoder_vocab_size=len(tokenizer.decoder),
        share_encoder_decoder_embeddings=not separate,
        activation_function="swish",
        scale_embedding=True,
        pad_token_id=tokenizer.pad_token_id,
        decoder_start_token_id=tokenizer.pad_token_id,
        eos_token_id=0,
        forced_eos_token_id=None,
        **SHAPE,
    )
    return _save(folder, MarianMTModel, config, tokenizer)


def _m2m100(folder, tokenizer):
    from transformers import M2M100Config, M2M100ForConditionalGeneration

    ids = tokenizer.get_vocab() | getattr(tokenizer, "lang_token_to_id", {})
    config = M2M100Config(vocab_size=max(ids.values()) + 3, **SHAPE)
    return _save(folder, M2M100ForConditionalGeneration, config, tokenizer)


def m2m100(folder):
    from transformers import M2M100Tokenizer

    scratch = folder.with_name(f"{folder.name}-parts")
    scratch.mkdir()
    (scratch / "spm").write_bytes(proto := _proto((0, 1), "bpe"))
    ids = _write_ids(scratch / "vocab.json", ["<s>", "<pad>", "</s>", "<unk>", *sorted(_pieces(proto))])
    return _m2m100(folder, M2M100Tokenizer(ids, str(scratch / "spm")))


def nllb(folder, russian=False, with_sentencepiece=False):
    """As published, it has a SentencePiece model; as transformers saves it, only tokenizer.json."""
    from transformers import NllbTokenizer
    from transformers.tokenization_utils_base import generate_merges

    proto = _proto((0, 1), "bpe", russian)
    ids = {piece: token for token, piece in enumerate(["<s>", "<pad>", "</s>", "<unk>", *_pieces(proto)])}
    merges = sorted(generate_merges(ids), key=lambda merge: ids["".join(merge)])
    _m2m100(folder, NllbTokenizer(vocab=ids, merges=merges))
    if with_sentencepiece:
        (folder / "sentencepiece.bpe.model").write_bytes(proto)
    return folder


def mbart(folder, fifty):
    import transformers

    pieces = ["<s>", "<pad>", "</s>", "<unk>", *_pieces(_proto((0, 1), "unigram"))]
    tokenizer_class = transformers.MBart50Tokenizer if fifty else transformers.MBartTokenizer
    tokenizer = tokenizer_class(vocab=[(piece, -1.0) for piece in pieces])
    config = transformers.MBartConfig(
        vocab_size=max(tokenizer.get_vocab().values()) + 1, decoder_start_token_id=2, forced_eos_token_id=None, **SHAPE
    )
    return _save(folder, transformers.MBartForConditionalGeneration, config, tokenizer)


def load(folder, **options):
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    return AutoTokenizer.from_pretrained(folder, **options), AutoModelForSeq2SeqLM.from_pretrained(folder).eval()
