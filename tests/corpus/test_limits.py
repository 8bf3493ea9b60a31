import gzip
import io
import resource
import subprocess
import sys
import zipfile

import pytest
from tables import PAIRS, parquet, read, saved, tmx, workbook

from nmt.runtime.errors import UserError


def endless_line(path):
    with path.open("wb") as file:
        file.write(b'{"en": "' + b"a" * 10**7 if path.suffix == ".json" else b"<tmx><tu a='" + b"a" * 10**7)
        file.truncate(10**9)  # the rest is a hole, which takes no disk


def bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("pairs.tsv", b"\n" * 10**8)


CASES = {
    "line.tsv": endless_line,
    "line.json": endless_line,
    "line.tmx": endless_line,
    "bomb.zip": bomb,
    "bomb.xlsx": bomb,
    "bomb.csv.gz": lambda path: saved(path, gzip.compress(b"\n" * 10**7) * 1000),
    "deep.json": lambda path: saved(path, "[" * 10**6),
    "deep.jsonl": lambda path: saved(path, '{"a":' * 10**5),
    "deep.tmx": lambda path: saved(path, "<a>" * 10**5),
    "cell.parquet": lambda path: saved(path, parquet([{"en": "a" * 2 * 10**6, "hi": "क"}])),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_input_past_a_limit_is_refused_under_a_memory_cap(name, tmp_path):
    CASES[name](tmp_path / name)
    done = subprocess.run(
        [sys.executable, "-m", "nmt", "pairs", f"data.train={tmp_path / name}"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and name in done.stderr and "the limit of" in done.stderr, done.stderr


@pytest.mark.parametrize("definition", ['"inner"', 'SYSTEM "other.txt"'])
def test_xml_entities_are_not_expanded(definition, tmp_path):
    saved(tmp_path / "other.txt", "outer")
    text = tmx(PAIRS).replace('SYSTEM "tmx14.dtd"', f"[<!ENTITY word {definition}>]").replace("train", "&word;")
    with pytest.raises(UserError, match="entity word is not expanded"):
        read(saved(tmp_path / "m.tmx", text))


def test_a_workbooks_entities_are_not_expanded(tmp_path):
    with zipfile.ZipFile(io.BytesIO(workbook(Sheet=PAIRS))) as book, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as copy:
        for name in book.namelist():
            content = book.read(name)
            if b"The train" in content:
                content = b'<!DOCTYPE a [<!ENTITY word "inner">]>' + content.replace(b"train", b"&word;")
            copy.writestr(name, content)
    with pytest.raises(UserError, match="cannot read the workbook"):
        read(tmp_path / "b.xlsx")
