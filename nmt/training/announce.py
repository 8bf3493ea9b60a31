"""Telling the user what is about to be trained, on what, and how."""

import torch

from nmt.config import Config
from nmt.data.prepare import Prepared
from nmt.runtime.launcher import how_to_use_all
from nmt.runtime.logging import log
from nmt.training.trainer import Trainer
from nmt.training.updater import Updater


def announce(config: Config, data: Prepared, trainer: Trainer) -> None:
    """Describe the data, the model and the hardware, and warn of what looks wrong with them."""
    distributed, tokenizers = trainer.distributed, data.tokenizers
    hardware = distributed.hardware
    log.info("\n".join([*data.report.notes, f"Data: {data.report.headline()}", *filter(None, [data.report.overlap()])]))
    if distributed.rank == 0:
        for warning in data.report.warnings:
            log.warning(warning)
        if config.augment.placeholders and not tokenizers.have_placeholders:
            log.warning("augment.placeholders has no effect, since the given tokenizers have no pieces for them")
    weights = trainer.optimizer.weights
    frozen = f", of which {weights.frozen_count:,} are frozen" if weights.frozen else ""
    log.info(
        f"Model: {weights.count + weights.frozen_count:,} parameters{frozen}; "
        f"{tokenizers.source.size:,} source and {tokenizers.target.size:,} target pieces"
    )
    log.info(
        f"Training on {distributed.world_size} x {hardware.name} (threads: {torch.get_num_threads()}): "
        f"{hardware.precision}, {config.train.sampler} batches, {_describe(trainer.updater)}; "
        f"{trainer.loader.updates_an_epoch:,} updates an epoch"
    )
    if hardware.device.type == "cuda" and distributed.world_size == 1 and (gpus := torch.cuda.device_count()) > 1:
        log.warning(f"this run uses 1 of {gpus} GPUs. {how_to_use_all(gpus)}")
    if config.schedule.budget and config.schedule.end and not trainer.step:
        log.info(f"The cool-down ends at schedule.end={config.schedule.end}, which schedule.budget does not move")
    if trainer.step:
        log.info(f"Resuming {config.run.dir} from update {trainer.step}")


def _describe(updater: Updater) -> str:
    traits = [f"at most {updater.micro_tokens:,} tokens at once"]
    if not updater.fast:
        traits.append("the plain step")
    if updater.graphs:
        traits.append("CUDA graphs")
    if updater.compiled:
        traits.append("compiled")
    return ", ".join(traits)
