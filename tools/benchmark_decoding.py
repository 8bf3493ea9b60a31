"""Beam search on the same weights in nmt, transformers and CTranslate2: whole process against whole process."""

import argparse
import sys
import tempfile
from itertools import islice
from pathlib import Path
from statistics import median

from measuring import print_medians, run_measured

from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.retention import find_model
from nmt.runtime.devices import best_device
from nmt.runtime.lines import read_lines
from nmt.text.normalize import normalize

PEERS = Path(__file__).with_name("decoding_peers.py")


def compare(options: argparse.Namespace, folder: Path) -> None:
    model, source, nmt = SavedModel.read(find_model(options.model)), folder / "source", [sys.executable, "-m", "nmt"]
    lines = list(islice(filter(None, map(normalize, read_lines(options.source))), options.lines))
    source.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    commands = {"nmt": [*nmt, "translate", options.model, "-i", source, "--beam", str(options.beam)]}
    for peer in options.peers.split(","):
        library, _, int8 = peer.partition("-")
        run_measured(
            [*nmt, "export", options.model, "--format", library, "-o", folder / peer, *["--int8"] * bool(int8)]
        )
        search = options.beam, model.info.decode.length_penalty, model.info.decode.max_length, best_device().type
        commands[peer] = [sys.executable, PEERS, peer, folder / peer, source, *map(str, search)]
        if int8:
            commands["nmt on int8"] = [*nmt, "translate", folder / peer, "-i", source, "--beam", str(options.beam)]
    results: dict[str, list[dict[str, float]]] = {name: [] for name in commands}
    outputs = {}
    for _ in range(options.repeats):
        for name, command in commands.items():
            done = run_measured(command)
            outputs[name] = [normalize(line) for line in done.output.split("\n")[:-1]]
            same = sum(own == ours for own, ours in zip(outputs[name], outputs["nmt"], strict=True))
            tokens = sum(map(len, model.tokenizers.target.encode(outputs[name])))
            figures = {"seconds": done.seconds, "tokens a second": tokens / done.seconds, "peak GiB": done.peak_gib}
            results[name].append(figures | {"% of lines as nmt's": 100 * same / len(lines)})
            print(f"{name}: {done.seconds:.1f} s", file=sys.stderr)
    source.write_text(lines[0] + "\n", encoding="utf-8")
    for name, command in commands.items():
        start_up = run_measured(command).seconds
        results[name] = [figures | {"seconds for one line": start_up} for figures in results[name]]
    print(f"{len(lines):,} lines, beam {options.beam}, on {best_device().type}\n")
    print_medians(results)
    seconds = {name: median(run["seconds"] for run in runs) for name, runs in results.items()}
    print("", *(f"nmt is {seconds[name] / seconds['nmt']:.2f} times {name}" for name in [*seconds][1:]), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("source", type=Path, help="sentences to translate, plain or compressed")
    parser.add_argument("--lines", type=int, default=8000)
    parser.add_argument("--beam", type=int, default=4)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peers", default="transformers,ctranslate2", help="also ctranslate2-int8")
    with tempfile.TemporaryDirectory() as folder:
        compare(parser.parse_args(), Path(folder))


if __name__ == "__main__":
    main()
