"""Translate tokens with a Marian checkpoint, through CTranslate2: BEAM SOURCE OUTPUT CHECKPOINT VOCABULARY VOCABULARY.

Marian 1.12's own decoder garbles the output of a pre-norm model.
"""

import sys
import tempfile
from pathlib import Path

import ctranslate2
import numpy as np

_SETTINGS = "special:model.yml"


def load(checkpoint: str, vocabularies: list[str], folder: Path) -> ctranslate2.Translator:
    """Marian pads its settings with NULs, and the converter expects only one."""
    arrays = dict(np.load(checkpoint))
    arrays[_SETTINGS] = np.append(np.trim_zeros(arrays[_SETTINGS]), np.int8(0))
    np.savez(folder / "model.npz", **arrays)
    converter = ctranslate2.converters.MarianConverter(str(folder / "model.npz"), vocabularies)
    return ctranslate2.Translator(converter.convert(str(folder / "converted")))


def main() -> None:
    beam, source, output, checkpoint, *vocabularies = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        translator = load(checkpoint, vocabularies, Path(folder))
    with open(source) as lines, open(output, "w") as translations:
        for tokens in map(str.split, lines):
            limit = 2 * (len(tokens) + 1)
            [result] = translator.translate_batch([tokens], beam_size=int(beam), max_decoding_length=limit)
            print(*result.hypotheses[0], file=translations)


if __name__ == "__main__":
    main()
