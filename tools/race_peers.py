"""How the race trains Marian, eole and Sockeye, and translates with their checkpoints.

Each gets our model's shape and its own usual method: Adam, a warm-up, and then the inverse square root.
"""

import json
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from nmt.config import Config
from nmt.runtime.devices import cpu_traits

Command = list[str]
_MARIAN_DECODER = Path(__file__).with_name("race_marian_decoder.py")


@dataclass(frozen=True)
class Course:
    """What a peer is given."""

    config: Config  # ours, for the model's shape and the beam
    text: Path  # {train,dev,short}.{source,target}, as token numbers; `short` is for peers that must validate
    work: Path
    lr: float  # at the peak
    warmup: int
    tokens: int  # an update
    save_every: int
    threads: int
    gpu: bool


class Peer(Protocol):
    def train(self, course: Course) -> Command:
        """A command that trains until it is killed."""

    def checkpoints(self, course: Course) -> list[Path]:
        """For each checkpoint, the file that is written last."""

    def translate(self, course: Course, checkpoint: Path, output: Path) -> Command:
        """A command that translates the dev set."""


def flags(settings: dict[str, object]) -> Command:
    """True is a flag without a value, False is left out, and a list is several values."""
    words = []
    for name, value in settings.items():
        if value is not False:
            values = [] if value is True else value if isinstance(value, list) else [value]
            words += [f"--{name}", *map(str, values)]
    return words


class Marian:
    """After its `transformer-base-prenorm`."""

    def train(self, course: Course) -> Command:
        model = course.config.model
        settings: dict[str, object] = {
            "type": "transformer",
            "dim-emb": model.width,
            "transformer-heads": model.heads,
            "transformer-dim-ffn": model.feed_forward,
            "enc-depth": model.encoder_layers,
            "dec-depth": model.decoder_layers,
            "tied-embeddings": True,
            "transformer-preprocess": "n",
            "transformer-postprocess": "da",
            "transformer-postprocess-top": "n",
            "transformer-depth-scaling": True,
            "transformer-ffn-activation": "relu",
            "transformer-dropout": model.dropout,
            "label-smoothing": 0.1,
            "cost-type": "ce-mean-words",
            "optimizer-params": [0.9, 0.98, 1e-9],
            "learn-rate": course.lr,
            "lr-warmup": course.warmup,
            "lr-decay-inv-sqrt": course.warmup,
            "clip-norm": 0,
            "exponential-smoothing": 0.01,
            "sync-sgd": True,
            "max-length": course.config.data.max_length + 2,
            "mini-batch": 1000,
            "mini-batch-words": course.tokens,
            "maxi-batch": 100,
            "shuffle-in-ram": True,
            "seed": 1,
            "disp-freq": course.save_every,
            "save-freq": course.save_every,
            "model": course.work / "model.npz",
            "train-sets": [course.text / "train.source", course.text / "train.target"],
        }
        device = {"devices": 0, "fp16": True} if course.gpu else {"cpu-threads": course.threads}
        arguments = flags(settings | device | {"vocabs": self._vocabularies(course), "workspace": 2000})
        program = "import shlex, sys, pymarian; pymarian.Trainer(shlex.join(sys.argv[1:])).train()"
        # Its MKL leaves AVX2 unused on AMD's processors unless told, which halves its speed.
        avx2 = ["env", "MKL_DEBUG_CPU_TYPE=5"] if "AuthenticAMD" in cpu_traits() else []
        return [*avx2, sys.executable, "-c", program, *arguments]

    def checkpoints(self, course: Course) -> list[Path]:
        return [*course.work.glob("model.iter*[0-9].npz")]

    def translate(self, course: Course, checkpoint: Path, output: Path) -> Command:
        paths = course.text / "dev.source", output, checkpoint, *self._vocabularies(course)
        return [sys.executable, str(_MARIAN_DECODER), str(course.config.decode.beam), *map(str, paths)]

    def _vocabularies(self, course: Course) -> list[Path]:
        return [course.work / "source.yml", course.work / "target.yml"]


class Eole:
    """After its WMT17 recipe, with an EMA."""

    def train(self, course: Course) -> Command:
        model = course.config.model
        for side in ("source", "target"):
            counts = Counter((course.text / f"train.{side}").read_text().split())
            (course.work / f"{side}.counts").write_text("".join(f"{one}\t{n}\n" for one, n in counts.most_common()))
        settings = {
            "src_vocab": course.work / "source.counts",
            "tgt_vocab": course.work / "target.counts",
            "vocab_size_multiple": 8,
            "report_every": course.save_every,
            "data": {"corpus": {"path_src": course.text / "train.source", "path_tgt": course.text / "train.target"}},
            "training": {
                **self._device(course),
                "model_path": course.work / "model",
                "train_steps": 10**8,
                "save_checkpoint_steps": course.save_every,
                "num_workers": 1 if course.gpu else 0,
                "bucket_size": len((course.text / "train.source").read_text().splitlines()),  # it shuffles no further
                "batch_type": "tokens",
                "batch_size": course.tokens,
                "normalization": "tokens",
                "optim": "adam",
                "adam_beta2": 0.98,
                "decay_method": "noam",
                "learning_rate": course.lr * (model.width * course.warmup) ** 0.5,
                "warmup_steps": course.warmup,
                "max_grad_norm": 0,
                "average_decay": 0.01,
                "label_smoothing": 0.1,
                "dropout": [model.dropout],
                "attention_dropout": [0],
                "param_init_method": "xavier_uniform",
                "log_attention_entropy": False,
            },
            "model": {
                "architecture": "transformer",
                "hidden_size": model.width,
                "heads": model.heads,
                "transformer_ff": model.feed_forward,
                "encoder": {"layers": model.encoder_layers},
                "decoder": {"layers": model.decoder_layers},
                "share_decoder_embeddings": True,
                "embeddings": {"word_vec_size": model.width, "position_encoding_type": "SinusoidalInterleaved"},
            },
        }
        return self._command("train", course, settings)

    def checkpoints(self, course: Course) -> list[Path]:
        return [*course.work.glob("model/step_*/config.json")]

    def translate(self, course: Course, checkpoint: Path, output: Path) -> Command:
        files = {"model_path": checkpoint.parent, "src": course.text / "dev.source", "output": output}
        search = {"beam_size": course.config.decode.beam, "max_length_ratio": 2, "batch_size": 16}
        return self._command(
            "predict", course, files | search | self._device(course) | {"self_attn_backend": "pytorch"}
        )

    def _device(self, course: Course) -> dict[str, object]:
        return {"gpu_ranks": [0] if course.gpu else [], "compute_dtype": "fp16" if course.gpu else "fp32"}

    def _command(self, action: str, course: Course, settings: dict[str, object]) -> Command:
        path = course.work / f"{action}.yaml"
        path.write_text(json.dumps(settings, default=str))  # JSON is YAML too
        return [sys.executable, "-m", "eole.bin.main", action, "-config", str(path)]


class Sockeye:
    """After its WMT14 tutorial."""

    def train(self, course: Course) -> Command:
        model = course.config.model
        settings: dict[str, object] = {
            "source": course.text / "train.source",
            "target": course.text / "train.target",
            "validation-source": course.text / "short.source",
            "validation-target": course.text / "short.target",
            "output": course.work / "model",
            "max-seq-len": course.config.data.max_length + 2,
            "bucket-width": 4,
            "num-layers": f"{model.encoder_layers}:{model.decoder_layers}",
            "transformer-model-size": model.width,
            "transformer-attention-heads": model.heads,
            "transformer-feed-forward-num-hidden": model.feed_forward,
            "weight-tying-type": "trg_softmax",
            "transformer-dropout-prepost": model.dropout,
            "transformer-dropout-attention": 0,
            "transformer-dropout-act": 0,
            "label-smoothing": 0.1,
            "optimizer-betas": "0.9:0.98",
            "learning-rate-scheduler-type": "inv-sqrt-decay",
            "initial-learning-rate": course.lr * course.warmup**0.5,
            "learning-rate-warmup": course.warmup,
            "batch-type": "word",
            "batch-size": course.tokens,
            "batch-sentences-multiple-of": 8 if course.gpu else 1,
            "max-updates": 10**8,
            "checkpoint-interval": course.save_every,
            "decode-and-evaluate": 0,
            "amp": course.gpu,
            "use-cpu": not course.gpu,
        }
        return [sys.executable, "-m", "sockeye.train", *flags(settings)]

    def checkpoints(self, course: Course) -> list[Path]:
        return [*course.work.glob("model/params.[0-9]*")]

    def translate(self, course: Course, checkpoint: Path, output: Path) -> Command:
        settings = {
            "models": checkpoint.parent,
            "checkpoints": int(checkpoint.suffix[1:]),
            "input": course.text / "dev.source",
            "output": output,
            "beam-size": course.config.decode.beam,
            "batch-size": 16,
            "use-cpu": not course.gpu,
        }
        return [sys.executable, "-m", "sockeye.translate", *flags(settings)]


PEERS: dict[str, Peer] = {"marian": Marian(), "eole": Eole(), "sockeye": Sockeye()}
