"""Faults that suit any op and need no compile: they change the buffers after the call that is to be checked."""

import dataclasses

import numpy as np

from mdriver.core.tensor import Role
from mdriver.host_ref.lib.reference import Window
from tests.support.injections import wrap


def spoil(change):
    """`change(memory, device, tensor)` is applied to every tensor."""

    @wrap("mdriver.harness.bench.Bench.prepare")
    def prepare(original, bench, plan, solver):
        call = original(bench, plan, solver)

        def collect():
            call.collect_results()
            for tensor in bench.memory.tensors.values():
                change(bench.memory, bench.context.device, tensor)

        return dataclasses.replace(call, collect=collect)


def halve_the_largest_result(memory, device, tensor):
    if tensor.role is Role.OUTPUT:
        values = memory.read(tensor.name, whole := Window(0, (1, tensor.extent)))
        place = np.nanargmax(abs(values.astype(float)))
        values[0, place] = float(values[0, place]) / 2
        memory.write(tensor.name, whole, values)


def leave_the_last_result_unwritten(memory, device, tensor):
    if tensor.role is Role.OUTPUT:
        size = tensor.dtype.size
        device.queue_set(memory.addresses[tensor.name] + tensor.size - size, tensor.dtype.poison, size)


def write_past_each_result(memory, device, tensor):
    if tensor.role is Role.OUTPUT:
        device.queue_set(memory.addresses[tensor.name] + tensor.size, 0, 1)


def change_each_input(memory, device, tensor):
    if tensor.role is Role.INPUT:
        device.queue_set(memory.addresses[tensor.name], tensor.dtype.poison, tensor.dtype.size)
