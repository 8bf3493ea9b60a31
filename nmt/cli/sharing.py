"""The commands that show a model or hand it on. A function's docstring is its help."""

from argparse import Namespace
from importlib.util import find_spec

from nmt.cli.output import output_to
from nmt.cli.translating import open_engine
from nmt.errors import UserError
from nmt.messages import log
from nmt.storage import new_folder, require_unused, writing


def export(options: Namespace) -> None:
    """Write a model in another library's format, with a model card."""
    require_unused(options.output)
    _require_extra(options.format, options.format)

    from nmt.checkpoints.export import export
    from nmt.checkpoints.folder import SavedModel
    from nmt.checkpoints.retention import find_model

    model = SavedModel.read(find_model(options.model))
    with writing(options.output), new_folder(options.output) as folder:
        export(model, folder, options.format, options.int8)
    log.info(f"Wrote {options.output}; its README.md shows how to use it")


def report(options: Namespace) -> None:
    """Write one HTML page about a run, or about several side by side."""
    if options.output.is_file() and options.output.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{options.output} exists and is not a report. Give a name that ends in .html.")

    from nmt.reporting.curves import save_images
    from nmt.reporting.page import render
    from nmt.reporting.runs import read_runs

    runs = read_runs(options.runs)
    page = render(runs)
    with output_to(options.output) as output:
        output.write(page)
    if options.images:
        with writing(options.images):
            save_images(runs, options.images)
    log.info(f"Wrote {options.output}" + (f", and the curves in {options.images}" if options.images else ""))


def serve(options: Namespace) -> None:
    """Serve a page for trying a model, and LibreTranslate's JSON API."""
    _require_extra("serve", "fastapi", "uvicorn", "python_multipart")

    from nmt.serving.server import listen, serve

    with listen(options.host, options.port) as socket:
        serve(open_engine(*options.models), socket)


def _require_extra(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        packages = " ".join(module.replace("_", "-") for module in modules)
        raise UserError(f"this needs the optional part '{extra}'. Install it with: pip install {packages}")
