"""Write a model in another library's format, with a model card."""

from argparse import ArgumentParser, Namespace

from nmt.cli.options import MODEL_HELP, path


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    parser.add_argument("model", type=path, metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("--format", choices=("ctranslate2", "transformers"), required=True)
    parser.add_argument("--int8", action="store_true", help="8-bit weights, for ctranslate2")
    parser.add_argument("-o", "--output", type=path, required=True, metavar="DIR", help="a new folder")


def run(options: Namespace) -> None:
    """Run the command."""
    from nmt.convert.publishing import export

    export(options.model, options.output, format=options.format, int8=options.int8)
