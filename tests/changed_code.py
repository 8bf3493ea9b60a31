"""Running a function on an edited copy of the code, in a process of its own."""

import re
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from ranks import CONTEXT

ROOT = Path(__file__).parents[1]


def example(heading):
    """A section of docs/changing.md: its edits, as (file, old text, new text), and the settings that it names."""
    section = (ROOT / "docs/changing.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    edits = []
    for hunk in re.search(r"```diff\n(.*?)```", section, re.DOTALL)[1].split("--- ")[1:]:
        file, *lines = hunk.splitlines(keepends=True)
        edits.append((file.strip(), *("".join(line[1:] for line in lines if line[0] != other) for other in "+-")))
    return edits, re.findall(r"Use it with `(\S+)`", section)


def with_edits(edits, folder, function, *arguments):
    for name in ("nmt", "configs"):
        shutil.copytree(ROOT / name, folder / name)
    for file, old, new in edits:
        text = (folder / file).read_text()
        assert text.count(old) == 1, (file, old)
        (folder / file).write_text(text.replace(old, new))
    with ProcessPoolExecutor(1, CONTEXT) as pool:
        return pool.submit(_in_copy, folder, function, *arguments).result()


def _in_copy(folder, function, *arguments):
    for name in [name for name in sys.modules if name.split(".")[0] == "nmt"]:
        del sys.modules[name]
    sys.path.insert(0, str(folder))
    return function(*arguments)


def use_in_every_way(commands, run, pairs):
    """Runs the commands. Returns what `scores` finds of the run."""
    from nmt.cli.main import main

    assert [main(command) for command in commands] == [0] * len(commands)
    return scores(run, pairs)


def scores(run, pairs):
    """For a run's last checkpoint: the NLL of the pairs, and a translation's score by beam search and by `forward`."""
    import torch

    from nmt.checkpoints.folder import SavedModel
    from nmt.data.batch import Sequences
    from nmt.decoding.beam_search import BeamSearch

    saved = SavedModel.read(max((run / "checkpoints").glob("step-*")))
    model, tokenizers = saved.build(), saved.tokenizers
    sources = [tokenizers.add_source_special_tokens(tokenizers.source.encode_one(source)) for source, _ in pairs]
    targets = [tokenizers.target.encode_one(target) for _, target in pairs]

    def nll(source, target):
        framed = tokenizers.add_target_special_tokens(target)
        logits = model(*(Sequences.padded([side], torch.device("cpu")) for side in (source, framed[:-1]))).logits
        return torch.nn.functional.cross_entropy(logits, torch.tensor(framed[1:]), reduction="sum").item()

    ((best, *_),) = BeamSearch([model], tokenizers.target, 2, 0)(sources[:1], [5])
    mean = sum(map(nll, sources, targets)) / sum(len(target) + 1 for target in targets)
    return {"nll": mean, "searched": best.score, "forced": -nll(sources[0], best.tokens)}
