"""Faults to put into a rank. Each is a prelude for `ranks.Ranks`, and so changes only that process."""

import ctypes
import os
import resource
import signal
import time
from types import SimpleNamespace

import torch

import nmt.training.start
from nmt.model.transformer import Transformer
from nmt.text.tokeniser import Tokeniser
from nmt.training.fast_step import FastStep
from nmt.training.hardware import Hardware
from nmt.training.step import Step
from nmt.training.stopping import Stopper


def _around_micro_steps(rank, wrapper):
    """Calls `wrapper(step, update's number, batch, go on)` in place of each fast micro-step on one rank."""
    call, micro_step, now = Step.__call__, FastStep._forward_and_backward, [0]

    def counting(step, update, number, rate):
        now.append(number)
        call(step, update, number, rate)

    if int(os.environ.get("RANK", 0)) == rank:
        Step.__call__ = counting
        FastStep._forward_and_backward = lambda step, *batch: wrapper(
            step, now[-1], batch, lambda: micro_step(step, *batch)
        )


def out_of_memory_in_a_layer(rank, most_tokens, backward=False):
    """For either step: the decoder fails on a large micro-batch, going forward or halfway back."""
    decode = Transformer.decode

    def fail(*_):
        raise torch.OutOfMemoryError("out of memory")

    def failing(model, x, *rest):
        if model.training and x.shape[0] * x.shape[1] > most_tokens:
            x.register_hook(fail) if backward else fail()
        return decode(model, x, *rest)

    if int(os.environ["RANK"]) == rank:
        Transformer.decode = failing


def crash(rank, update):
    """One rank meets a bug. Leaving the process group then blocks, as it does under NCCL."""

    def wrapper(step, number, batch, go_on):
        if number == update:
            raise ZeroDivisionError("a planted bug")
        go_on()

    torch.distributed.destroy_process_group = lambda *_: time.sleep(600)
    _around_micro_steps(rank, wrapper)


def no_exchange_of_our_own():
    """Only DDP can then bring the ranks' gradients together."""
    del FastStep.exchange


def late(rank):
    """One rank's time runs out while it is looking for the data."""
    if int(os.environ["RANK"]) == rank:
        nmt.training.origin.fill_cache = lambda *_: time.sleep(600)
        Stopper.out_of_time = True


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


def hole_in_the_heap(size):
    """The first update leaves `size` bytes that are free, but still resident."""
    _around_micro_steps(0, lambda step, number, batch, go_on: (torch.ones(size // 4 * (number == 1)), go_on()))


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
