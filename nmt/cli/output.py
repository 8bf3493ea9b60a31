"""Printing results."""

import json
from typing import Any


def as_json(record: dict[str, Any]) -> str:
    """One line of JSON, in which every script stays readable."""
    return json.dumps(record, ensure_ascii=False)


def print_scores(scores: dict[str, Any], prefix: str = "") -> None:
    """Print a line for each metric, with its interval if it has one, and its signature."""
    from nmt.evaluation.tables import METRIC_NAMES

    for key, name in METRIC_NAMES.items():
        interval = " (95%: {:.2f} to {:.2f})".format(*scores["intervals"][key]) if "intervals" in scores else ""
        print(f"{prefix}{name} {scores[key]:.2f}{interval}  {scores['signatures'][key]}")
