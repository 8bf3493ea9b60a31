"""Translate a file with an exported model: decoding_peers.py FORMAT FOLDER FILE BEAM PENALTY MAX_LENGTH DEVICE.

It imports nothing from nmt, so a peer pays for no library but its own. Batches are sorted by length, and each has the
length limit that `nmt translate` gives its longest sentence.
"""

import json
import os
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sentencepiece import SentencePieceProcessor

Batches = list[tuple[list[list[int]], int]]  # sources, and their length limit


class Search(NamedTuple):
    beam: int
    length_penalty: float


def with_ctranslate2(folder: Path, batches: Batches, search: Search, device: str, source: Any) -> Iterator[list[str]]:
    import ctranslate2

    workers = len(os.sched_getaffinity(0)) if device == "cpu" else 1  # faster than sharing one batch among the cores
    precision = "default" if device == "cpu" else "float16"  # the default is the export's own
    model = ctranslate2.Translator(str(folder), device, compute_type=precision, inter_threads=workers, intra_threads=1)
    queued = [
        model.translate_batch(
            [source.id_to_piece(row) for row in rows],
            beam_size=search.beam,
            length_penalty=search.length_penalty,
            max_decoding_length=limit,
            asynchronous=True,
        )
        for rows, limit in batches
    ]
    return (future.result().hypotheses[0] for futures in queued for future in futures)


def with_transformers(folder: Path, batches: Batches, search: Search, device: str, source: Any) -> Iterator[list[int]]:
    import torch
    from transformers import AutoModelForSeq2SeqLM

    precision = torch.float32 if device == "cpu" else torch.float16
    model = AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=precision).to(device)
    start = [source.bos_id()] * json.loads((folder / "config.json").read_bytes())["add_source_bos"]
    options = {"num_beams": search.beam, "length_penalty": search.length_penalty, "early_stopping": True}
    for rows, limit in batches:
        framed = [torch.tensor([*start, *row, source.eos_id()]) for row in rows]
        tokens = torch.nn.utils.rnn.pad_sequence(framed, batch_first=True, padding_value=-1).to(device)
        found = model.generate(tokens.clamp(min=0), attention_mask=tokens >= 0, max_new_tokens=limit, **options)
        yield from found.tolist()


def main(kind: str, folder: str, file: str, beam: str, penalty: str, max_length: str, device: str) -> None:
    source, target = (SentencePieceProcessor(f"{folder}/{side}.model") for side in ("source", "target"))
    lines = unicodedata.normalize("NFC", Path(file).read_text(encoding="utf-8")).split("\n")[:-1]
    sources = source.encode(lines)
    order = sorted(range(len(sources)), key=lambda index: -len(sources[index]))
    batches: Batches = []
    first, budget = 0, int(os.environ.get("PEER_BATCH_TOKENS", 1024 if device == "cpu" else 8192))
    while first < len(order):
        longest = len(sources[order[first]])
        members = order[first : first + max(1, budget // (longest + 1))]
        batches.append(([sources[index] for index in members], min(int(max_length), 2 * longest + 10)))
        first += len(members)
    translate: Any = with_ctranslate2 if kind.startswith("ctranslate2") else with_transformers
    search = Search(int(beam), float(penalty))
    found = dict(zip(order, translate(Path(folder), batches, search, device, source), strict=True))
    print(*(target.decode(found[index]) for index in range(len(lines))), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
