"""Serve a page for trying a model, and LibreTranslate's JSON API."""

from argparse import ArgumentParser, Namespace

from nmt.cli.inputs import open_translator
from nmt.cli.options import add_glossary, add_languages, add_models, between, languages_from
from nmt.runtime.errors import require_extra


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    add_models(parser)
    add_languages(parser)
    add_glossary(parser)
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        metavar="H",
        help="the address to listen on (default: 127.0.0.1, this machine only). 0.0.0.0 opens it to the network, with "
        "no accounts or encryption",
    )
    parser.add_argument(
        "--port", type=between(0, 65535), default=5000, metavar="N", help="the port to listen on (default: 5000)"
    )
    parser.add_argument(
        "--allow-origin",
        action="append",
        default=[],
        metavar="URL",
        help="another site whose pages may call the API, such as https://example.org. Repeat it for several",
    )


def run(options: Namespace) -> None:
    """Run the command."""
    require_extra("serve", "fastapi", "uvicorn", "python_multipart")

    from nmt.serving.server import listen, serve
    from nmt.translation.glossaries import read_glossaries

    with listen(options.host, options.port) as socket:
        translator = open_translator(options, *options.models, languages=languages_from(options))
        glossaries = read_glossaries(options.glossary_table, translator.engine) if options.glossary_table else {}
        serve(translator, socket, glossaries, [origin.rstrip("/") for origin in options.allow_origin])
