"""The settings: their schema, reading them from recipes, and the checks across them."""

from nmt.config.corpora import DEMO_CORPUS, CorpusSpec, corpus_specs
from nmt.config.data import LABSE, DataSettings, TokenizerSettings
from nmt.config.fields import BleuTokenizer, Length, chosen
from nmt.config.schema import (
    MAX_POSITIONS,
    CheckpointSettings,
    Config,
    DecodeSettings,
    ModelSettings,
    OptimizerSettings,
    ScheduleSettings,
    TrainSettings,
    ValidateSettings,
    flagged,
)
from nmt.config.units import parse_duration, parse_size

__all__ = [
    "DEMO_CORPUS",
    "LABSE",
    "MAX_POSITIONS",
    "BleuTokenizer",
    "CheckpointSettings",
    "Config",
    "CorpusSpec",
    "DataSettings",
    "DecodeSettings",
    "Length",
    "ModelSettings",
    "OptimizerSettings",
    "ScheduleSettings",
    "TokenizerSettings",
    "TrainSettings",
    "ValidateSettings",
    "chosen",
    "corpus_specs",
    "flagged",
    "parse_duration",
    "parse_size",
]
