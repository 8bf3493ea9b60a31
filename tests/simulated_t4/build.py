"""Compiling cuda_stub.cpp against the installed torch, without importing torch."""

import hashlib
import shutil
import subprocess
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock

SOURCE = Path(__file__).with_name("cuda_stub.cpp")
FOLDER = Path(__file__).parents[2] / "build"


class UnavailableError(Exception):
    """The simulation cannot run here. The message says why."""


def stub_library():
    torch = Path(find_spec("torch").origin).parent
    if sys.platform != "linux" or not shutil.which("g++"):
        raise UnavailableError("the simulated T4 needs Linux and g++")
    build = bytes(torch) + version("torch").encode()
    library = FOLDER / f"cuda-stub-{hashlib.sha256(SOURCE.read_bytes() + build).hexdigest()[:12]}.so"
    FOLDER.mkdir(exist_ok=True)
    with FileLock(library.with_suffix(".lock")):
        if not library.exists():
            options = ["-std=c++20", "-shared", "-fPIC", f"-I{torch}/include"]
            linking = [f"-L{torch}/lib", f"-Wl,-rpath,{torch}/lib", "-ltorch_cpu", "-lc10"]
            done = subprocess.run(["g++", *options, SOURCE, *linking, "-o", library], capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(f"g++ cannot build the simulated T4: {done.stderr[-2000:]}")
    return library
