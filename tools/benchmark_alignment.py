"""Strict F1 of `nmt align` on documents with gold links, or the time and memory of its search on long documents.

python tools/benchmark_alignment.py f1 textberg/test0 textberg/test1    # each has .de, .fr and .defr
python tools/benchmark_alignment.py scaling
"""

import argparse
import json
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from nmt.cli.main import main as nmt
from nmt.corpus.alignment.sentences import align
from nmt.runtime.lines import read_lines

Links = set[tuple[tuple[int, ...], tuple[int, ...]]]


def found_links(prefix: Path) -> Links:
    """With a link to nothing for each sentence that was left out."""
    files = [f"{prefix}.de", f"{prefix}.fr"]
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "pairs.jsonl")
        if nmt(["align", *files, "--source-lang", "de", "--target-lang", "fr", "--lines", "-o", str(output)]):
            raise SystemExit(2)
        numbers = [json.loads(line)["sentences"] for line in read_lines(output)]
    links = {(tuple(n - 1 for n in source), tuple(n - 1 for n in target)) for source, target in numbers}
    left, right = (set(range(sum(1 for _ in read_lines(Path(file))))) for file in files)
    for source, target in links:
        left, right = left - set(source), right - set(target)
    return links | {((n,), ()) for n in left} | {((), (n,)) for n in right}


def strict_f1(prefixes: list[Path]) -> None:
    """As Vecalign scores it: precision over all links, and recall over those with two sides."""
    right = made = recalled = wanted = 0
    for prefix in prefixes:
        sides = (line.split(":") for line in read_lines(Path(f"{prefix}.defr")))
        gold = {(tuple(json.loads(source)), tuple(json.loads(target))) for source, target in sides}
        found, two_sided = found_links(prefix), {link for link in gold if all(link)}
        right, made = right + len(found & gold), made + len(found)
        recalled, wanted = recalled + len(found & two_sided), wanted + len(two_sided)
    precision, recall = right / made, recalled / wanted
    print(f"precision {precision:.3f}, recall {recall:.3f}, F1 {2 * precision * recall / (precision + recall):.3f}")


def scaling() -> None:
    """Random vectors stand in for the model, whose time is the same for each sentence."""
    rng = np.random.default_rng(0)
    for size in (1000, 10_000):
        meanings = rng.standard_normal((size, 768), dtype=np.float32)

        def embed(sentences: object, meanings: np.ndarray = meanings) -> np.ndarray:
            vectors = meanings + 0.5 * rng.standard_normal(meanings.shape, dtype=np.float32)
            return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

        began = time.process_time()
        links = align(["A sentence."] * size, ["Ein Satz."] * size, embed)
        seconds, peak = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        right = sum(one.link.source == one.link.target for one in links)
        print(f"{size:,} sentences: {seconds:.1f} s of processor time, {peak:.2f} GB, {right:,} right links")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("f1", "scaling"))
    parser.add_argument("prefixes", type=Path, nargs="*")
    options = parser.parse_args()
    if options.what == "f1":
        strict_f1(options.prefixes)
    else:
        scaling()


if __name__ == "__main__":
    main()
