"""The peak disk space and memory of fine-tuning NLLB-600M with LoRA, at its true size but with random weights.

The model lies in a Hub cache of its own, as a download would. All its tokens are in the two languages' scripts, so the
import keeps them all, which is the worst case. It needs 8 GB of disk and 15 GiB of memory.
"""

import argparse
import io
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import sentencepiece
import torch
from transformers import M2M100Config, M2M100ForConditionalGeneration, NllbTokenizer
from transformers.tokenization_utils_base import generate_merges

from nmt.corpus.demo import demo_corpus

NAME, VOCABULARY = "facebook/nllb-200-distilled-600M", 256_206
SHAPE = {"layers": 12, "attention_heads": 16, "ffn_dim": 4096}


def write_tokenizer(folder: Path) -> None:
    """A few real tokens for the demo's text, and made-up ones for the rest."""
    proto, lines = io.BytesIO(), (text for pair in demo_corpus()["dev"] for text in pair)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines,
        model_writer=proto,
        model_type="bpe",
        vocab_size=300,
        character_coverage=1,
        minloglevel=2,
    )
    real = sentencepiece.SentencePieceProcessor(model_proto=proto.getvalue())
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *map(real.id_to_piece, range(3, real.get_piece_size()))]
    ids = {token: number for number, token in enumerate(tokens)}
    merges = sorted(generate_merges(ids), key=lambda merge: ids["".join(merge)])
    ids |= {f"unused{number}": number for number in range(len(ids), 256_001)}  # the languages' tokens follow
    NllbTokenizer(vocab=ids, merges=merges).save_pretrained(folder)


def write_download(cache: Path) -> None:
    repository, commit = cache / f"models--{NAME.replace('/', '--')}", "0" * 40
    (repository / "refs").mkdir(parents=True)
    (repository / "refs/main").write_text(commit)
    folder = repository / "snapshots" / commit
    shape = {f"{side}_{key}": value for side in ("encoder", "decoder") for key, value in SHAPE.items()}
    config = M2M100Config(vocab_size=VOCABULARY, d_model=1024, **shape)
    config.save_pretrained(folder)
    torch.save(M2M100ForConditionalGeneration(config).state_dict(), folder / "pytorch_model.bin")
    write_tokenizer(folder)


def gigabytes(folder: Path) -> float:
    """A file with several names counts once."""
    sizes = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                status = os.lstat(os.path.join(parent, name))
                sizes[status.st_ino] = status.st_size
    return sum(sizes.values()) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", help="more settings for the recipe finetune")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_download(folder / "hub")
        settings = [f"run.init_from=hf:{NAME}", "train.lora_rank=16", "data.source_lang=en", "data.target_lang=hi"]
        for split, size in ("train", 50), ("dev", 2), ("test", 2):
            (folder / f"{split}.tsv").write_text("".join(f"{en}\t{hi}\n" for en, hi in demo_corpus()[split][:size]))
            settings.append(f"data.{split}={folder / split}.tsv")
        settings += ["train.max_updates=2", "train.update_tokens=64", "data.max_length=30", "checkpoint.every=1"]
        settings += ["decode.beam=1", "decode.max_length=2", "log.wandb=off", "log.every=1"]
        settings += [f"run.dir={folder / 'run'}", f"data.cache_dir={folder / 'prepared'}", *options.settings]
        environment = os.environ | {"HF_HUB_CACHE": str(folder / "hub"), "HF_HUB_OFFLINE": "1"}
        peak = 0.0
        with subprocess.Popen([sys.executable, "-m", "nmt", "train", "finetune", *settings], env=environment) as run:
            while run.poll() is None:
                peak = max(peak, gigabytes(folder))
                time.sleep(0.1)
        if run.returncode:
            sys.exit("the run failed; its messages are above")
        for part in folder / "hub", *sorted(folder.glob("run/checkpoints/*")), folder / "run/model":
            print(f"{gigabytes(part):5.2f} GB  {part.relative_to(folder)}")
        memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
        print(f"At the peak: {max(peak, gigabytes(folder)):.2f} GB of disk, and {memory:.1f} GiB of memory")


if __name__ == "__main__":
    main()
