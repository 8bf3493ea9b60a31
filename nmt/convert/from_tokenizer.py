"""Converting a transformers tokenizer to ours, without the subwords that the user's languages do not need."""

import base64
import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec

from nmt.checkpoints.foreign import EXPORT_INFO_FILE
from nmt.runtime.errors import UserError
from nmt.text.languages import script_of
from nmt.text.tokenizer import ImportedTokenizer, Tokenizer, Tokenizers
from nmt.text.vocabulary import Vocabulary
from nmt.translation.backends.hugging_face import source_special_tokens
from nmt.translation.backends.pretrained import Pretrained
from nmt.translation.backends.prompts import vocabulary_of

_LANGUAGE_TOKEN = r">>.+<<|__[a-z]{2,3}__|[a-z]{3}_[A-Z][a-z]{3}"
_Piece = ModelProto.SentencePiece


def read_tokenizers(name: str, folder: Path, pretrained: Pretrained) -> Tokenizers:
    """Tokenizers that give the model's own ids. A language token before the source becomes its start token."""
    if (folder / EXPORT_INFO_FILE).exists():
        return Tokenizers.load(folder, pretrained.info.source_bos)
    theirs, model = pretrained.tokenizer, pretrained.model
    before, after = source_special_tokens(pretrained)
    if len(before) > 1 or after != [theirs.eos_token_id]:
        raise UserError(f"{name} cannot be imported: its tokenizer adds other tokens than a start and an end token.")
    if hasattr(theirs, "spm_source"):  # Marian's
        protos = [side.serialized_model_proto() for side in (theirs.spm_source, theirs.spm_target)]
        ids = [theirs.encoder, theirs.target_encoder if theirs.separate_vocabs else theirs.encoder]
    else:
        protos = [_sentencepiece_model(name, folder)] * 2
        ids = [vocabulary_of(theirs)] * 2
    source, target = (_vocabulary(side, theirs) for side in ids)
    language = pretrained.prompt.generate.get("forced_bos_token_id")
    target = replace(target, bos=model.generation_config.decoder_start_token_id, language=language)
    if before:
        source = replace(source, bos=before[0])
    return Tokenizers(_tokenizer(protos[0], source), _tokenizer(protos[1], target), source_bos=bool(before))


def _vocabulary(ids: dict[str, int], theirs: Any) -> Vocabulary:
    piece_of = {token: piece for piece, token in ids.items()}
    size = max(piece_of) + 1
    special = {*theirs.all_special_tokens, *(piece for piece in ids if re.fullmatch(_LANGUAGE_TOKEN, piece))}
    reserved = [token for token in range(size) if token not in piece_of or piece_of[token] in special]
    unk, eos, pad = (ids[str(piece)] for piece in (theirs.unk_token, theirs.eos_token, theirs.pad_token))
    pieces = [piece_of.get(token, f"<unused-{token}>") for token in range(size)]
    return Vocabulary(pieces, unk, eos, ids.get(str(theirs.bos_token), eos), pad, None, reserved)


def _tokenizer(proto: bytes, vocabulary: Vocabulary) -> Tokenizer:
    """An export of ours needs no vocabulary of its own."""
    plain, imported = Tokenizer(proto), ImportedTokenizer(proto, vocabulary)
    alike = plain.start == imported.start and plain.eos == imported.eos and plain.subwords() == imported.subwords()
    return plain if alike else imported


def _sentencepiece_model(name: str, folder: Path) -> bytes:
    for file in ("sentencepiece.bpe.model", "tokenizer.model"):
        if (folder / file).is_file():
            return (folder / file).read_bytes()
    described = json.loads((folder / "tokenizer.json").read_bytes())
    if described["model"]["type"] != "BPE":
        raise UserError(f"{name} cannot be imported: it has no SentencePiece model, and its tokenizer is not BPE.")
    return _rebuilt(described)


def _rebuilt(described: dict[str, Any]) -> bytes:
    """transformers saves some SentencePiece models only as tokenizer.json. An earlier merge is a higher score."""
    bpe, proto = described["model"], ModelProto()
    merged = ["".join(merge.split(" ") if isinstance(merge, str) else merge) for merge in bpe["merges"]]
    ranks = {piece: rank for rank, piece in enumerate(dict.fromkeys(merged))}
    kinds = {token["content"]: _Piece.CONTROL for token in described["added_tokens"]}
    kinds[bpe["unk_token"] or "<unk>"] = _Piece.UNKNOWN
    if bpe.get("byte_fallback"):
        kinds |= {f"<0x{byte:02X}>": _Piece.BYTE for byte in range(256)}
    for piece in sorted(bpe["vocab"], key=bpe["vocab"].get):
        proto.pieces.add(piece=piece, score=-ranks.get(piece, len(ranks)), type=kinds.get(piece, _Piece.NORMAL))
    proto.trainer_spec.model_type = TrainerSpec.BPE
    proto.trainer_spec.byte_fallback = bool(bpe.get("byte_fallback"))
    normalizer = described["normalizer"] or {}
    for step in normalizer.get("normalizers", [normalizer]):
        if table := step.get("precompiled_charsmap"):
            proto.normalizer_spec.precompiled_charsmap = base64.b64decode(table)
    return proto.SerializeToString()


def trimmed(tokenizers: Tokenizers, languages: tuple[str, str]) -> tuple[Tokenizers, list[int]]:
    """A shared vocabulary without the pieces in other scripts than these languages', and the old ids of those kept.

    Text in these scripts is cut exactly as before. Single characters all stay, so any other text can still be spelt.
    """
    source, target = tokenizers.source, tokenizers.target
    assert isinstance(source, ImportedTokenizer) and isinstance(target, ImportedTokenizer)
    needed, reserved = _is_needed(languages), set(source.vocabulary.reserved)
    kept = [token for token, piece in enumerate(source.subwords()) if token in reserved or needed(piece)]
    new_id = {old: new for new, old in enumerate(kept)}

    proto = ModelProto.FromString(source.proto)
    pieces = [piece for piece in proto.pieces if piece.type != _Piece.NORMAL or needed(piece.piece)]
    del proto.pieces[:]
    proto.pieces.extend(pieces)

    def renumbered(old: Vocabulary) -> Tokenizer:
        special = (new_id[token] for token in (old.unk, old.eos, old.bos, old.pad))
        language = None if old.language is None else new_id[old.language]
        unk, eos, bos, pad = special
        still_reserved = [new_id[token] for token in old.reserved]
        vocabulary = Vocabulary([old.pieces[token] for token in kept], unk, eos, bos, pad, language, still_reserved)
        return ImportedTokenizer(proto.SerializeToString(), vocabulary)

    return replace(tokenizers, source=renumbered(source.vocabulary), target=renumbered(target.vocabulary)), kept


def _is_needed(languages: tuple[str, str]) -> Callable[[str], bool]:
    scripts = [script_of(language) for language in languages]

    @cache
    def is_native(character: str) -> bool:
        return any(script is None or not script.foreign.match(character) for script in scripts)

    return lambda piece: len(piece) == 1 or all(map(is_native, piece))
