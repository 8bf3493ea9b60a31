"""Scoring a model on held-out text, with the work shared among the ranks."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import torch

from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.info import Scores
from nmt.config import Config
from nmt.data.collate import collate
from nmt.data.corpus import Pair
from nmt.data.prepare import Prepared
from nmt.data.samplers import Sampler
from nmt.decoding.engine import Engine
from nmt.errors import UserError
from nmt.evaluation.scores import sample, score
from nmt.training.records import Sentence
from nmt.training.stopping import Stopper
from nmt.training.team import Team

DIVERGED = (
    "Checkpoints from before are intact. Continue with a lower schedule.peak, or with train.precision=fp32 (or bf16)."
)


@dataclass(frozen=True)
class DevResult:
    loss: float  # unsmoothed, for each token
    accuracy: float
    scores: Scores
    sentences: list[Sentence]

    def figures(self) -> dict[str, float]:
        return {
            "dev/loss": self.loss,
            "dev/perplexity": math.exp(min(self.loss, 50)),
            "dev/accuracy": self.accuracy,
            "dev/bleu": self.scores.bleu,
            "dev/chrf": self.scores.chrf,
        }

    def summary(self) -> dict[str, Any]:
        return {"loss": self.loss, "accuracy": self.accuracy, **asdict(self.scores)}

    def merit(self, metric: str) -> float:
        return -self.loss if metric == "loss" else self.figures()[f"dev/{metric}"]

    def __str__(self) -> str:
        return f"loss {self.loss:.3f}, accuracy {self.accuracy:.1%}, {self.scores}"


class Validator:
    def __init__(self, config: Config, data: Prepared, team: Team, stopper: Stopper, device: torch.device) -> None:
        self.config, self.data, self.team, self.stopper, self.device = config, data, team, stopper, device

    def on_dev(self, model: SavedModel, sentences: int | None = None) -> DevResult:
        """The loss covers the whole dev set; the translations, a fixed sample of `sentences` if that is given."""
        engine, pairs = Engine(model, self.device), sample(self.data.dev_pairs, sentences)
        sums = torch.stack(self.team.each(lambda: self._sums(engine))).sum(dim=0)
        _, loss, correct = (sums / self.data.dev.target.lengths.sum()).tolist()
        if not math.isfinite(loss):
            raise UserError(f"the dev loss is not finite. {DIVERGED}")
        return DevResult(loss, correct, *self.on_pairs(engine, pairs))

    def on_pairs(self, engine: Engine, pairs: list[Pair]) -> tuple[Scores, list[Sentence]]:
        team, own = self.team, [source for source, _ in pairs[self.team.rank :: self.team.size]]
        shares = team.each(lambda: [found.text for found in engine.translate(own, check=self.stopper.check)])
        translations = [shares[index % team.size][index // team.size] for index in range(len(pairs))]
        scores = score(translations, [target for _, target in pairs], self.config.decode.bleu_tokenize)
        return scores, [Sentence(*pair, translation) for pair, translation in zip(pairs, translations, strict=True)]

    @torch.inference_mode()
    def _sums(self, engine: Engine) -> torch.Tensor:
        sampler = Sampler(self.data.dev, min(self.config.train.micro_tokens or 4096, 4096), seed=0)
        plan, sums = sampler.plan(0), torch.zeros(3, dtype=torch.float64, device=self.device)
        for index in range(self.team.rank, len(plan), self.team.size):
            self.stopper.check()
            sums += engine.models[0](collate(self.data.dev, sampler.update(plan, index).rows, self.device))
        return sums.cpu()
