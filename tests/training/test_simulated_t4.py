import os
import re
import subprocess
import sys

import pytest
from runs import ROOT
from simulated_t4.build import UnavailableError, stub_library


@pytest.mark.slow
def test_the_gpu_tests_pass_on_a_simulated_t4(tmp_path):
    """In a process of their own, since torch cannot forget the simulated card."""
    try:
        stub_library()
    except UnavailableError as reason:
        pytest.skip(str(reason))
    files = "tests/training/test_gpu.py", "tests/simulated_t4/rules.py"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "simulated_t4.plugin", f"--basetemp={tmp_path}", *files]
    environment = {name: value for name, value in os.environ.items() if name != "ACCELERATE_USE_CPU"}
    done = subprocess.run(command, cwd=ROOT, env=environment | {"PYTHONPATH": "tests"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 10
