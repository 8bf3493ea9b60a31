"""Write a model in another library's format, with a model card."""

from argparse import ArgumentParser, Namespace

from nmt.cli.options import MODEL_HELP, path
from nmt.cli.output import unused_folder
from nmt.runtime.errors import require_extra
from nmt.runtime.logging import log
from nmt.runtime.storage import new_folder, writing


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    parser.add_argument("model", type=path, metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("--format", choices=("ctranslate2", "transformers"), required=True)
    parser.add_argument("--int8", action="store_true", help="8-bit weights, for ctranslate2")
    parser.add_argument("-o", "--output", type=path, required=True, metavar="DIR", help="a new folder")


def run(options: Namespace) -> None:
    """Run the command."""
    output = unused_folder(options.output)
    require_extra(options.format, options.format)

    from nmt.convert.export import export
    from nmt.translation.loading import read_model

    model = read_model(options.model)
    with writing(options.output), new_folder(output) as folder:
        export(model, folder, options.format, options.int8)
    log.info(f"Wrote {options.output}; its README.md shows how to use it")
