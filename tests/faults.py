"""Faults to put into a rank. Each is a prelude for `ranks.Ranks`, and so changes only that process."""

import ctypes
import os
import resource
import signal
import sys
import time
from types import SimpleNamespace

import psutil
import torch

import nmt.training.run
from nmt.model.layers import EncoderLayer
from nmt.model.transformer import Transformer
from nmt.text.tokenizer import Tokenizer
from nmt.training.fast.step import FastStep
from nmt.training.hardware import Hardware
from nmt.training.interrupts import InterruptWatcher
from nmt.training.updater import Updater
from nmt.translation.engine import Engine


def _before_updates(action):
    """Calls `action(updater, the update's number)` before each update."""
    run = Updater.run

    def wrapped(updater, update, step, learning_rate):
        action(updater, step)
        return run(updater, update, step, learning_rate)

    Updater.run = wrapped


def _around_micro_steps(rank, wrapper):
    """Calls `wrapper(fast step, update's number, batch, go on)` in place of each fast micro-step on one rank."""
    micro_step, now = FastStep._forward_and_backward, [0]
    if int(os.environ.get("RANK", 0)) == rank:
        _before_updates(lambda updater, step: now.append(step))
        FastStep._forward_and_backward = lambda step, *batch: wrapper(
            step, now[-1], batch, lambda: micro_step(step, *batch)
        )


def out_of_memory_in_a_layer(rank, most_tokens, backward=False):
    """For either step: the decoder fails on a large micro-batch, going forward or halfway back."""
    decode = Transformer.decode

    def fail(*_):
        raise torch.OutOfMemoryError("out of memory")

    def failing(model, x, *rest, **options):
        if model.training and x.shape[0] * x.shape[1] > most_tokens:
            x.register_hook(fail) if backward else fail()
        return decode(model, x, *rest, **options)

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
    del FastStep._all_reduce_gradients


def late(rank):
    """One rank's time runs out while it is looking for the data."""
    if int(os.environ["RANK"]) == rank:
        nmt.training.setup.fill_cache = lambda *_: time.sleep(600)
        InterruptWatcher.out_of_time = True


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
    def send(updater, step):
        if (updater.distributed.rank, step) == (rank, update):
            os.kill(os.getpid(), number)

    _before_updates(send)


def steady_clock(stop, seconds=1):
    """An update takes `seconds` on the loop's clock, and the first takes five. A signal comes during update `stop`."""
    now = [1.0]

    def tick(updater, step):
        now[0] += 5 if step == 1 else seconds

    _before_updates(tick)
    nmt.training.logs.metrics.time = nmt.training.trainer.time = SimpleNamespace(monotonic=lambda: now[0])
    signal_at(0, stop, signal.SIGTERM)


def half_precision():
    """fp16 and a real loss scaler, on the CPU."""
    hardware = Hardware(torch.device("cpu"), "CPU", "fp16", modern=False, graphs=False)
    nmt.training.run.find_hardware = lambda settings: hardware


def hole_in_the_heap(size):
    """The first update leaves `size` bytes that are free, but still resident."""
    _around_micro_steps(0, lambda step, number, batch, go_on: (torch.ones(size // 4 * (number == 1)), go_on()))


def slow_preparation():
    Tokenizer.train = lambda *_: time.sleep(600)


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


def die_before_the_model_arrives():
    """Between the two renames that put a new `model/` in the place of an old one."""

    def watch(event, arguments):
        if event == "os.rename" and str(arguments[1]).endswith("/model"):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


def interrupt_the_tokenizer():
    """Ctrl-C comes while SentencePiece is reading its sentences."""
    train = Tokenizer.train

    def interrupted(sentences):
        yield next(iter(sentences))
        signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    Tokenizer.train = lambda sentences, *rest: train(interrupted(sentences), *rest)


def address_space_limit(extra):
    size = psutil.Process().memory_info().vms + extra
    resource.setrlimit(resource.RLIMIT_AS, (size, size))


def hang_up_at(update):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests themselves may run under nohup
    signal_at(1, update, signal.SIGHUP)


def obey_permissions_in(folder):
    os.chdir(folder)
    obey_permissions()


def die_in_job(operations, folder):
    """Small parts; and a kill at one of this process's operations on the job's files."""
    Engine.lines_at_once = 10
    left = [operations]

    def watch(event, arguments):
        if event in ("open", "os.rename", "os.remove", "os.mkdir") and folder in str(arguments[0]):
            left[0] -= 1
            if left[0] < 0:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


def signal_the_command_at(update, number):
    """To the process that has started the ranks. Rank 0 waits until it has been passed on."""

    def send(updater, step):
        if (updater.distributed.rank, step) == (0, update):
            os.kill(os.getppid(), number)
            time.sleep(0.5)

    _before_updates(send)


def layer_drop():
    """Each rank skips the encoder's layers at random."""
    forward = EncoderLayer.forward
    EncoderLayer.forward = lambda layer, x, mask: (
        x if layer.training and torch.rand(()) < 0.5 else forward(layer, x, mask)
    )
