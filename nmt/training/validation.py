"""Scoring a model on held-out text, with the work shared among the ranks."""

import math
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

import torch

from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.info import Scores
from nmt.config import Config, corpus_specs
from nmt.corpus.corpus import Pair, credit
from nmt.data.collate import collate
from nmt.data.prepare import Prepared
from nmt.data.samplers import BucketedSampler
from nmt.evaluation.scores import metrics, sample, score
from nmt.model.loss import logits_and_labels, measure
from nmt.runs.logs import Sentence
from nmt.runtime.errors import UserError
from nmt.text.word_breaks import bleu_tokenizer_for
from nmt.training.distributed import Distributed
from nmt.training.interrupts import InterruptWatcher
from nmt.training.updater import DIVERGED
from nmt.translation.backends.transformer import TransformerEngine

_BATCH_TOKENS = 4096
_BATCH_LOGITS = 2**26  # so a large vocabulary gets smaller batches


@dataclass(frozen=True)
class DevResult:
    """How a model did on the dev set."""

    loss: float  # the NLL per token, without label smoothing
    accuracy: float
    scores: Scores
    sentences: list[Sentence]
    dev_size: int  # more than the sentences, if they are a sample

    def row(self) -> dict[str, float]:
        """The result, by the names that it has in the log."""
        return {
            "dev/loss": self.loss,
            "dev/perplexity": math.exp(min(self.loss, 50)),
            "dev/accuracy": self.accuracy,
            "dev/bleu": self.scores.bleu,
            "dev/chrf": self.scores.chrf,
        }

    def summary(self) -> dict[str, Any]:
        """The result as summary.json holds it."""
        return {"loss": self.loss, "accuracy": self.accuracy, **asdict(self.scores)}

    def score(self, metric: str) -> float:
        """The dev score: the metric that `validate.metric` names, signed so that higher is better."""
        return -self.loss if metric == "loss" else self.row()[f"dev/{metric}"]

    def __str__(self) -> str:
        text = f"loss {self.loss:.3f}, accuracy {self.accuracy:.1%}, {self.scores}"
        if len(self.sentences) < self.dev_size:
            return f"{text} on a sample of {len(self.sentences):,} of {self.dev_size:,} sentences"
        return text


class Validator:
    """Measures a model's loss on the dev set, and translates the dev or test set to score it."""

    def __init__(self, config: Config, data: Prepared, distributed: Distributed, watcher: InterruptWatcher) -> None:
        self.settings = config.validate
        self._data = data
        self._distributed = distributed
        self._watcher = watcher
        self._device = distributed.hardware.device
        self._bleu_tokenize: str = config.decode.bleu_tokenize
        metrics(self._bleu_tokenize)  # one that cannot be set up should fail now, and not at the first validation
        self._test_corpora = [
            (credit(one)[0], config.data.of(one).direction[1]) for one in corpus_specs(config.data.test)
        ]
        self._language = config.data.direction[1]
        most_tokens = _BATCH_LOGITS // data.tokenizers.target.size
        self._batch_tokens = min(config.train.micro_tokens or _BATCH_TOKENS, _BATCH_TOKENS, most_tokens)

    def is_due(self, step: int) -> bool:
        """Whether `validate.every` asks for a validation after this update."""
        return step % self.settings.every == 0

    def validate(self, model: SavedModel) -> DevResult:
        """The validation during training, which translates only `validate.sample` sentences."""
        return self.on_dev(model, self.settings.sample)

    def on_dev(self, model: SavedModel, sentences: int | None = None) -> DevResult:
        """The loss on the whole dev set, and the scores on all of it or on a fixed sample of `sentences`."""
        engine = self._engine(model)
        shares = self._distributed.gather(lambda: self._loss_sums(engine))
        nll, accuracy = (torch.stack(shares).sum(dim=0) / self._data.dev.target.lengths.sum()).tolist()
        if not math.isfinite(nll):
            raise UserError(f"the dev loss is not finite. {DIVERGED}")
        scores, translated = self._translate(engine, sample(self._data.dev_pairs, sentences))
        return DevResult(nll, accuracy, scores, translated, len(self._data.dev_pairs))

    def on_test(self, model: SavedModel) -> tuple[Scores, list[Sentence]] | None:
        """The scores and translations of the test set, if there is one."""
        if not self._data.test_pairs:
            return None
        return self._translate(self._engine(model), self._data.test_pairs)

    def by_test_set(self, sentences: list[Sentence]) -> dict[str, Scores]:
        """Each test set's own scores, by its name, if there are several."""
        if len(self._test_corpora) < 2:
            return {}
        scores, rest = {}, iter(sentences)
        names = [name for name, _ in self._test_corpora]
        for number, ((name, language), size) in enumerate(
            zip(self._test_corpora, self._data.report.test_sizes, strict=True), 1
        ):
            own, tokenize = list(islice(rest, size)), self._bleu_tokenize
            if tokenize == bleu_tokenizer_for(self._language):  # it was not named, and this set may have another script
                tokenize = bleu_tokenizer_for(language)
            unique = name if names.count(name) == 1 else f"{name} ({number})"
            scores[unique] = score([one.translation for one in own], [one.reference for one in own], tokenize)
        return scores

    def _engine(self, model: SavedModel) -> TransformerEngine:
        return TransformerEngine(model, self._device, gpu_dtype=self._distributed.hardware.dtype)

    def _translate(self, engine: TransformerEngine, pairs: list[Pair]) -> tuple[Scores, list[Sentence]]:
        """The ranks take the sentences in turn."""
        rank, ranks = self._distributed.rank, self._distributed.world_size
        sources = [source for source, _ in pairs[rank::ranks]]

        def translate_share() -> list[str]:
            return [translation.text for translation in engine.translate(sources, check=self._watcher.check)]

        shares = self._distributed.gather(translate_share)
        translations = [shares[index % ranks][index // ranks] for index in range(len(pairs))]
        scores = score(translations, [target for _, target in pairs], self._bleu_tokenize)
        return scores, [Sentence(*pair, translation) for pair, translation in zip(pairs, translations, strict=True)]

    @torch.inference_mode()
    def _loss_sums(self, engine: TransformerEngine) -> torch.Tensor:
        """This rank's share of the dev set's NLL and correct tokens. The ranks take the batches in turn."""
        (model,) = engine.models
        sampler = BucketedSampler(self._data.dev, self._batch_tokens, seed=0)
        plan = sampler.plan(0)
        sums = torch.zeros(2, dtype=torch.float64, device=self._device)
        for index in range(self._distributed.rank, len(plan), self._distributed.world_size):
            self._watcher.check()
            batch = collate(self._data.dev, sampler.update(plan, index).rows, self._device)
            found = measure(*logits_and_labels(model(batch.source, batch.target), batch))
            sums += torch.stack([found["unsmoothed_loss"], found["accuracy"]])
        return sums.cpu()
