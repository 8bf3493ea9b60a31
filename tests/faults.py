"""Faults to put into a rank. Each is a prelude for `ranks.Ranks`, and so changes only that process."""

import ctypes
import os
import resource
import signal
import time
from types import SimpleNamespace

import torch

import nmt.training.start
from nmt.text.tokeniser import Tokeniser
from nmt.training.hardware import Hardware
from nmt.training.step import Step


def _around_micro_steps(rank, wrapper):
    """Calls `wrapper(step, update's number, batch, go on)` in place of each micro-step on one rank."""
    accumulate, micro_step, now = Step._accumulate, Step._forward_and_backward, []

    def counting(step, update, number):
        now.append(number)
        return accumulate(step, update, number)

    if int(os.environ.get("RANK", 0)) == rank:
        Step._accumulate = counting
        Step._forward_and_backward = lambda step, *batch: wrapper(
            step, now[-1], batch, lambda: micro_step(step, *batch)
        )


def out_of_memory(rank, first_update, most_tokens):
    def wrapper(step, number, batch, go_on):
        go_on()  # so that a part of the gradient is already there
        if number >= first_update and batch[0].numel() > most_tokens:
            raise torch.OutOfMemoryError("out of memory")

    _around_micro_steps(rank, wrapper)


def infinite_gradient(rank, updates, half=False):
    def wrapper(step, number, batch, go_on):
        go_on()
        if number in updates:
            step.weights.gradients[7] = torch.inf

    if half:
        half_precision()
    _around_micro_steps(rank, wrapper)


def signal_at(rank, update, number):
    call = Step.__call__

    def signalling(step, rows, now, rate):
        if (step.team.rank, now) == (rank, update):
            os.kill(os.getpid(), number)
        call(step, rows, now, rate)

    Step.__call__ = signalling


def steady_clock(stop, seconds=1):
    """An update takes `seconds` on the loop's clock, and the first takes five. A signal comes during update `stop`."""
    call, now = Step.__call__, [1.0]

    def timed(step, rows, number, rate):
        now[0] += 5 if number == 1 else seconds
        call(step, rows, number, rate)

    Step.__call__ = timed
    nmt.training.meter.time = nmt.training.loop.time = SimpleNamespace(monotonic=lambda: now[0])
    signal_at(0, stop, signal.SIGTERM)


def half_precision():
    """fp16 and a real loss scaler, on the CPU."""
    hardware = Hardware(torch.device("cpu"), "CPU", "fp16", modern=False, graphs=False)
    nmt.training.start.find_hardware = lambda settings: hardware


def slow_preparation():
    Tokeniser.train = lambda *_: time.sleep(600)


def file_size_limit(size):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def obey_permissions():
    """Root writes to read-only folders, unless it gives up its capabilities."""
    if os.geteuid() == 0:
        header, nothing = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(header, nothing) == 0


def gpu_memory_cap(size):
    torch.cuda.set_per_process_memory_fraction(size / torch.cuda.mem_get_info()[1])
