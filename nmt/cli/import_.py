"""Convert an OPUS-MT or NLLB model, or one from nmt export, from transformers into a model folder."""

from argparse import ArgumentParser, Namespace

from nmt.cli.options import add_languages, languages_from, path
from nmt.runs.outputs import unused_folder
from nmt.runtime.hub import HUB
from nmt.runtime.logging import log


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    parser.add_argument("model", metavar="NAME_OR_FOLDER", help="a model on the Hugging Face Hub, or its folder")
    parser.add_argument("-o", "--output", type=path, required=True, metavar="DIR", help="a new folder for the model")
    add_languages(parser)


def run(options: Namespace) -> None:
    """Run the command."""
    unused_folder(options.output)

    from nmt.convert.from_transformers import import_model
    from nmt.convert.publishing import write_model

    name = options.model if path(options.model).is_dir() else HUB + options.model.removeprefix(HUB)
    model = import_model(name, languages_from(options))
    write_model(model, options.output)
    log.info(f"Wrote {options.output}, which translates {model.info.source_lang} to {model.info.target_lang}")
