"""The settings: their schema, reading them from recipes, and the checks across them."""

from nmt.config.corpora import DEMO_CORPUS, CorpusSpec, corpus_specs
from nmt.config.schema import (
    LAYER_SETTINGS,
    MAX_POSITIONS,
    BleuTokenizer,
    CheckpointSettings,
    Config,
    DataSettings,
    DecodeSettings,
    Length,
    ModelSettings,
    OptimizerSettings,
    ScheduleSettings,
    TokenizerSettings,
    TrainSettings,
    ValidateSettings,
)
from nmt.config.units import parse_duration, parse_size

__all__ = [
    "DEMO_CORPUS",
    "LAYER_SETTINGS",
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
    "corpus_specs",
    "parse_duration",
    "parse_size",
]
