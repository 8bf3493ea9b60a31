"""Which sentences a model was trained on, as a Bloom filter that holds none of their text."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nmt.corpus.fingerprints import count_distinct
from nmt.runtime.errors import UserError

SEEN_FILE = "seen.bin"
_BITS_A_SENTENCE = 8  # at least, and under twice as many


@dataclass(frozen=True)
class SeenSentences:
    """A bit is set for each sentence, at its fingerprint modulo the number of bits, which is a power of two.

    It never misses a sentence. It also claims up to one in eight of all others, on purpose: nobody can be sure from it
    that a guessed sentence was in the corpus.
    """

    bitmap: bytes = bytes(128)

    @classmethod
    def read(cls, path: Path) -> "SeenSentences | None":
        """None if there is no such file."""
        if not path.is_file():
            return None
        if len(bitmap := path.read_bytes()).bit_count() != 1:
            raise UserError(f"{path} is damaged. Restore it from a copy.")
        return cls(bitmap)

    def with_more(self, fingerprints: np.ndarray) -> "SeenSentences":
        """These sentences too. To grow, the bits are repeated, which keeps every answer."""
        bits = self._bits()
        wanted = 1 << (_BITS_A_SENTENCE * count_distinct(fingerprints)).bit_length()
        bits = np.tile(bits, max(1, wanted // len(bits)))
        bits[fingerprints % len(bits)] = True
        return SeenSentences(np.packbits(bits).tobytes())

    def holds(self, fingerprints: np.ndarray) -> np.ndarray:
        """For each fingerprint, whether its sentence may have been seen."""
        bits = self._bits()
        return bits[fingerprints % len(bits)]

    @property
    def chance(self) -> float:
        """The share of unseen sentences that it claims."""
        return float(self._bits().mean())

    def _bits(self) -> np.ndarray:
        return np.unpackbits(np.frombuffer(self.bitmap, np.uint8)).view(bool)
