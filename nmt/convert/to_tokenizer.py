"""The tokenizers of a transformers export, as one of that library's standard classes."""

import json
import tempfile
import warnings
from pathlib import Path
from typing import Any

from nmt.checkpoints.folder import SavedModel
from nmt.config import MAX_POSITIONS
from nmt.convert.self_check import LEAST_CUT_ALIKE, share_cut_alike
from nmt.runtime.errors import UserError
from nmt.text.marks import PLACEHOLDERS
from nmt.text.normalize import normalize
from nmt.text.tags import marker
from nmt.text.tokenizer import Tokenizer, Tokenizers


def write(saved: SavedModel, folder: Path) -> None:
    """Marian's class has a vocabulary for each side, but no start token; Llama's has that, but only one BPE."""
    from transformers import AutoTokenizer

    tokenizers = saved.tokenizers
    if tokenizers.are_imported:
        return _write_imported(saved, folder)
    if tokenizers.source_bos and tokenizers.source.proto != tokenizers.target.proto:
        raise _inexpressible("tokenizer.source_bos=true with tokenizer.shared=false")
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        (_llama if tokenizers.source_bos else _marian)(tokenizers, Path(scratch)).save_pretrained(folder)
        theirs = AutoTokenizer.from_pretrained(folder)
    source = " ".join([*(marker(tag) for tag in saved.info.tags if tag), _probe(tokenizers.source)])
    (source_tokens,) = tokenizers.source.encode([source])
    (target_tokens,) = tokenizers.target.encode([_probe(tokenizers.target)])
    encodes_alike = theirs(source, verbose=False).input_ids == tokenizers.add_source_special_tokens(source_tokens)
    decoded = theirs.decode(tokenizers.add_target_special_tokens(target_tokens), skip_special_tokens=True)
    if not encodes_alike or decoded != tokenizers.target.decode(target_tokens):
        bos = "tokenizer.source_bos=true with tags, tokenizer.kind=unigram or your own tokenizer.model"
        raise _inexpressible(bos if tokenizers.source_bos else "the special tokens of your own tokenizer.model")


def language_prefix(saved: SavedModel) -> str:
    """What must be written before each source, for a model that came from a multilingual OPUS-MT."""
    source = saved.tokenizers.source
    start = source.subwords()[source.bos]
    return f"{start} " if saved.tokenizers.source_bos and start.startswith(">>") else ""


def _write_imported(saved: SavedModel, folder: Path) -> None:
    from transformers import AutoTokenizer

    tokenizers = saved.tokenizers
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        if len(tokenizers.target.start) > 1:
            _nllb(tokenizers).save_pretrained(folder)
        else:
            _marian(tokenizers, Path(scratch)).save_pretrained(folder)
        theirs = AutoTokenizer.from_pretrained(folder)
    source = tokenizers.source
    share = share_cut_alike(source, lambda word: theirs(word, add_special_tokens=False).input_ids, range(source.size))
    with_special = theirs(f"{language_prefix(saved)}a").input_ids
    if share < LEAST_CUT_ALIKE or with_special != tokenizers.add_source_special_tokens(source.encode_one("a")):
        raise _inexpressible("the tokenizer that this model was imported with")


def _nllb(tokenizers: Tokenizers) -> Any:
    """NLLB's class takes merges, where SentencePiece has a score for each merged subword."""
    from sentencepiece.sentencepiece_model_pb2 import ModelProto
    from transformers import NllbTokenizer

    source, subwords = tokenizers.source, tokenizers.source.subwords()
    proto = ModelProto.FromString(source.proto)
    ids = {subword: token for token, subword in enumerate(subwords)}
    by_score = [piece.piece for piece in sorted(proto.pieces, key=lambda piece: -piece.score) if piece.piece in ids]
    halves = ((subword[:cut], subword[cut:]) for subword in by_score for cut in range(1, len(subword)))
    return NllbTokenizer(
        vocab=ids,
        merges=[(left, right) for left, right in halves if left in ids and right in ids],
        _spm_precompiled_charsmap=proto.normalizer_spec.precompiled_charsmap or None,
        src_lang=subwords[source.bos],
        tgt_lang=subwords[tokenizers.target.start[1]],
        extra_special_tokens=[subwords[token] for token in source.never_generated],
        mask_token="<mask>" if "<mask>" in ids else None,
    )


def _marian(tokenizers: Tokenizers, scratch: Path) -> Any:
    from transformers import MarianTokenizer

    for name, tokenizer in (("source", tokenizers.source), ("target", tokenizers.target)):
        (scratch / f"{name}.spm").write_bytes(tokenizer.proto)
        (scratch / f"{name}.json").write_text(
            json.dumps({subword: index for index, subword in enumerate(tokenizer.subwords())})
        )
    files = (str(scratch / name) for name in ("source.spm", "target.spm", "source.json", "target.json"))
    options = _options(tokenizers.source)
    if tokenizers.are_imported:  # it has no start token of its own, and a language token is written in the text
        del options["bos_token"]
    return MarianTokenizer(*files, separate_vocabs=True, **options)


def _llama(tokenizers: Tokenizers, scratch: Path) -> Any:
    from transformers import LlamaTokenizer

    (scratch / "tokenizer.model").write_bytes(tokenizers.source.proto)
    special_options = {"add_bos_token": True, "add_eos_token": True, "padding_side": "right"}
    # Built again from its BPE alone. As added tokens, placeholders would lose the space at a sentence's start.
    bpe = json.loads(LlamaTokenizer.from_pretrained(scratch).backend_tokenizer.to_str())["model"]
    merges = [tuple(pair) for pair in bpe["merges"]]
    return LlamaTokenizer(vocab=bpe["vocab"], merges=merges, **special_options, **_options(tokenizers.source))


def _options(tokenizer: Tokenizer) -> dict[str, Any]:
    subwords = tokenizer.subwords()
    special = {f"{name}_token": subwords[getattr(tokenizer, name)] for name in ("unk", "bos", "eos", "pad")}
    return special | {"model_max_length": MAX_POSITIONS, "clean_up_tokenization_spaces": False}


def _probe(tokenizer: Tokenizer) -> str:
    """Text with subwords from all over the vocabulary, and with placeholders if it has them."""
    subwords = [subword for subword in tokenizer.subwords() if "<" not in subword]
    text = "".join(subwords[:: 1 + len(subwords) // 200]).replace("▁", " ")
    return normalize(f"{text} {PLACEHOLDERS[0]} a{PLACEHOLDERS[1]}, a" if tokenizer.placeholders else text)


def _inexpressible(settings: str) -> UserError:
    return UserError(f"no tokenizer in transformers can express {settings}. Use --format ctranslate2.")
