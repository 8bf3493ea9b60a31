"""The pytest plug-in. torch looks for a CUDA runtime only once, so the stub is loaded before torch is imported."""

import ctypes

import pytest

from simulated_t4.build import stub_library

STUB = ctypes.CDLL(stub_library())


@pytest.fixture(autouse=True)
def _simulated_t4(request, monkeypatch):
    from simulated_t4.card import plugged_in

    STUB.simulate_devices()
    if marker := request.node.get_closest_marker("real_gpu"):
        pytest.skip(f"the simulated T4 has no {marker.args[0]}")
    with plugged_in(monkeypatch):
        yield
