"""Export a model to CTranslate2 or transformers, with a model card. The export is checked against the model."""

from argparse import ArgumentParser, Namespace

from nmt.cli.options import MODEL_HELP, path


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    parser.add_argument("model", type=path, metavar="MODEL", help=MODEL_HELP)
    parser.add_argument(
        "--format",
        choices=("ctranslate2", "transformers"),
        required=True,
        help="the library to export for, which must be installed",
    )
    parser.add_argument(
        "--int8", action="store_true", help="store 8-bit weights, for a smaller and faster model (ctranslate2 only)"
    )
    parser.add_argument("-o", "--output", type=path, required=True, metavar="DIR", help="a new folder for the export")


def run(options: Namespace) -> None:
    """Run the command."""
    from nmt.convert.publishing import export

    export(options.model, options.output, format=options.format, int8=options.int8)
