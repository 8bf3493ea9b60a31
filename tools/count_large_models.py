"""On paper: the memory that fine-tuning NLLB-600M needs, and the hours that two T4s need to translate with it."""

import argparse

import torch

from nmt import load_config
from nmt.config import ModelSettings
from nmt.model.lora import add_lora
from nmt.model.transformer import Transformer

NLLB = ModelSettings(width=1024, heads=16, feed_forward=4096, encoder_layers=12, decoder_layers=12, positions="fairseq")
FLOPS, BYTES, HOST_SECONDS = 20e12, 250e9, 0.02  # a T4's rates; and `generate`'s own time for a step, which is a guess
GIB = 2**30


def skeleton(pieces: int, frozen: str | None = None, lora_rank: int | None = None) -> Transformer:
    with torch.device("meta"):
        model = Transformer(NLLB, pieces, pieces)
    model.freeze(frozen)
    if lora_rank:
        add_lora(model, lora_rank, seed=0)
    return model


def training_bytes(pieces: int, frozen: str | None, lora_rank: int | None, tokens: int) -> dict[str, float]:
    """In fp16, with the fast step, and so many tokens on each side of a micro-batch."""
    parameters = list(skeleton(pieces, frozen, lora_rank).parameters())
    learning = sum(parameter.numel() for parameter in parameters if parameter.requires_grad)
    total = sum(parameter.numel() for parameter in parameters)
    # An attention block keeps 7 vectors a token and a feed-forward block 3 and its inner one, with half more to spare.
    attention, feed_forward = 7 * NLLB.width, 3 * NLLB.width + NLLB.feed_forward
    kept = NLLB.encoder_layers * (attention + feed_forward) + NLLB.decoder_layers * (2 * attention + feed_forward)
    if lora_rank:  # a layer's input is still kept, for A; and so is A x, for each of the 6 or 10 projections of a layer
        kept += lora_rank * (6 * NLLB.encoder_layers + 10 * NLLB.decoder_layers)
    table_gradient = 0 if frozen else 10 * pieces * NLLB.width  # the loss's own, in fp32, and its copies
    return {
        "weights, and their fp16 copy": 6 * total,
        "gradients and Adam's moments": 12 * learning,
        "fp16 gradients, apart and joined": 4 * learning,
        "activations and the loss": 1.5 * 2 * kept * tokens + 2 * 2 * 2**26 + table_gradient,
        "validation's fp16 model, and its logits": 2 * total + (2 + 4 + 4) * 2**26,
    }


def translating_hours(sentences: int, length: int, beam: int, pieces: int = 256_206) -> float:
    """With the Hugging Face back end, whose batch is 16,384 source tokens over the beam."""
    model = skeleton(pieces)
    encoder, decoder = (
        sum(p.numel() for layer in side for p in layer.parameters()) for side in (model.encoder, model.decoder)
    )
    batch = 16384 // beam // length
    rows, steps, per_token = batch * beam, 1.5 * length, decoder + pieces * NLLB.width  # a batch waits for its longest
    cache = 2 * 2 * NLLB.decoder_layers * NLLB.width * (length + steps / 2)  # read, and copied as the beams change
    moved = 2 * per_token + rows * (3 * cache + 8 * 4 * pieces)  # the logits are passed over some eight times in fp32
    step = 2 * rows * per_token / FLOPS + moved / BYTES + HOST_SECONDS
    return sentences / batch * (2 * batch * length * encoder / FLOPS + steps * step) / 2 / 3600


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pieces", type=int, default=256_206, help="that the import keeps; the default is all")
    parser.add_argument("--sentences", type=int, default=1_660_000)
    parser.add_argument("--length", type=int, default=22, help="tokens in a sentence")
    options = parser.parse_args()
    train = load_config("finetune", ["data.train=demo:", "validate.parent=false"]).train
    for frozen, lora_rank in (train.freeze, 16), (train.freeze, None), (None, None):
        parts = training_bytes(options.pieces, frozen, lora_rank, tokens=2048)
        print(f"train.freeze={frozen} train.lora_rank={lora_rank}: {sum(parts.values()) / GIB:.1f} GiB")
        for name, size in parts.items():
            print(f"  {size / GIB:5.1f}  {name}")
    for beam in (1, 4):
        print(f"beam {beam}: {translating_hours(options.sentences, options.length, beam):.1f} hours on two T4s")


if __name__ == "__main__":
    main()
