"""Print the cleaned training pairs as JSON lines."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from nmt.cli.options import add_config, config_from
from nmt.cli.output import as_json
from nmt.runs.outputs import output_to
from nmt.runtime.logging import log

if TYPE_CHECKING:
    from nmt.checkpoints.folder import SavedModel
    from nmt.runs.resolve import LoadedConfig


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    add_config(parser)


def run(options: Namespace) -> None:
    """Run the command."""
    from nmt.corpus.cleaning import Cleaner
    from nmt.corpus.readers.locate import open_corpora
    from nmt.runs.resolve import resolve

    found = resolve(config_from(options), _read_parent, only_looking=True)
    data, tokenizers = found.config.data, found.tokenizers if found.config.run.init_from else None
    corpora = open_corpora(data, "train")
    cleaner = Cleaner(data, found.stored.path if found.stored else None)
    with output_to(None) as output:
        for corpus, line, source, target in cleaner.pairs(corpora):
            if tokenizers and not tokenizers.fit(source, target, data.max_length):
                cleaner.report.kept -= 1
                cleaner.report.remove("too_long", corpora[corpus], line, source, target)
            else:
                print(as_json({"source": source, "target": target}), file=output)
    cleaner.warn_of_losses()
    log.info("\n".join([*cleaner.report.notes, cleaner.report.headline()]))
    for warning in cleaner.report.warnings:
        log.warning(warning)


def _read_parent(config: "LoadedConfig") -> "SavedModel":
    from nmt.training.finetune import read_parent  # it loads torch, which only a parent needs

    return read_parent(config)
