"""The tokenisers of a transformers export, as one of that library's standard classes."""

import json
import tempfile
import warnings
from pathlib import Path
from typing import Any

from nmt.checkpoints.folder import SavedModel
from nmt.config import MAX_POSITIONS
from nmt.errors import UserError
from nmt.text.normalise import normalise
from nmt.text.tags import marker
from nmt.text.tokeniser import Tokeniser, Tokenisers


def write(saved: SavedModel, folder: Path) -> None:
    """Marian's class has a vocabulary for each side, but no start token; Llama's has that, but only one BPE."""
    from transformers import AutoTokenizer

    tokenisers = saved.tokenisers
    if tokenisers.source_bos and tokenisers.source.proto != tokenisers.target.proto:
        raise _inexpressible("tokenizer.source_bos=true with tokenizer.shared=false")
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        (_llama if tokenisers.source_bos else _marian)(tokenisers, Path(scratch)).save_pretrained(folder)
        theirs = AutoTokenizer.from_pretrained(folder)
    source = " ".join([*(marker(tag) for tag in saved.info.tags if tag), _probe(tokenisers.source)])
    (own,), (target,) = tokenisers.source.encode([source]), tokenisers.target.encode([_probe(tokenisers.target)])
    decoded = theirs.decode(tokenisers.frame_target(target), skip_special_tokens=True)
    if theirs(source, verbose=False).input_ids != tokenisers.frame_source(own) or decoded != tokenisers.target.decode(
        target
    ):
        bos = "tokenizer.source_bos=true with tags, tokenizer.kind=unigram or your own tokenizer.model"
        raise _inexpressible(bos if tokenisers.source_bos else "the special pieces of your own tokenizer.model")


def _marian(tokenisers: Tokenisers, scratch: Path) -> Any:
    from transformers import MarianTokenizer

    for name, own in (("source", tokenisers.source), ("target", tokenisers.target)):
        (scratch / f"{name}.spm").write_bytes(own.proto)
        (scratch / f"{name}.json").write_text(json.dumps({piece: index for index, piece in enumerate(own.pieces())}))
    files = (str(scratch / name) for name in ("source.spm", "target.spm", "source.json", "target.json"))
    return MarianTokenizer(*files, separate_vocabs=True, **_options(tokenisers.source))


def _llama(tokenisers: Tokenisers, scratch: Path) -> Any:
    from transformers import LlamaTokenizer

    (scratch / "tokenizer.model").write_bytes(tokenisers.source.proto)
    framing = {"add_bos_token": True, "add_eos_token": True, "padding_side": "right"}
    return LlamaTokenizer.from_pretrained(scratch, **framing, **_options(tokenisers.source))


def _options(tokeniser: Tokeniser) -> dict[str, Any]:
    pieces = tokeniser.pieces()
    special = {f"{name}_token": pieces[getattr(tokeniser, name)] for name in ("unk", "bos", "eos", "pad")}
    return special | {"model_max_length": MAX_POSITIONS, "clean_up_tokenization_spaces": False}


def _probe(tokeniser: Tokeniser) -> str:
    """Text with pieces from all over the vocabulary."""
    pieces = [piece for piece in tokeniser.pieces() if "<" not in piece]
    return normalise("".join(pieces[:: 1 + len(pieces) // 200]).replace("▁", " "))


def _inexpressible(settings: str) -> UserError:
    return UserError(f"no tokeniser in transformers can express {settings}. Use --format ctranslate2.")
