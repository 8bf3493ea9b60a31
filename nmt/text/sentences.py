"""Splitting a line into sentences: a model trained on single sentences drops the rest of a paragraph."""

from sentencex import segment

_TITLES = ("डॉ.", "डा.", "प्रो.", "प्रा.", "श्री.", "रु.")  # Hindi and Nepali abbreviations that sentencex splits after


def split_sentences(line: str, language: str) -> list[str]:
    """Split normalized text. Nothing is lost but the spaces between sentences."""
    sentences: list[str] = []
    for piece in segment(language, line):
        if sentences and sentences[-1].rstrip().rpartition(" ")[2] in _TITLES:
            sentences[-1] += piece
        else:
            sentences.append(piece)
    return [sentence.strip() for sentence in sentences if sentence.strip()]
