"""The peers' side of a benchmark that is a list of cases. src/cases has ours, and describes the job and the reports.

PyTorch makes every peer's inputs and checksums, and DLPack hands them over, so that both are written once.
"""

import importlib
import json
import math
import sys
import time
from types import SimpleNamespace

import torch

from measure import measure_calls

job = SimpleNamespace(**json.loads(sys.argv[-1]))
device = "cpu" if job.cpuPeers else "cuda"
synchronize = (lambda: None) if job.cpuPeers else torch.cuda.synchronize

views = {
    "transposed": lambda x: x.T,
    "everyOther": lambda x: x[..., ::2],
    "unaligned": lambda x: x[..., 1:],
    "channelsLast": lambda x: x.swapaxes(1, 2).swapaxes(2, 3),
}

preparations = {
    "sorted": lambda x: x.sort().values,
    "dominant": lambda x: x + torch.eye(x.shape[-1], dtype=x.dtype, device=device) * x.shape[-1],
}


class Torch:
    """Eager PyTorch. The other peers override what they do in another way."""

    xp = torch
    cast = staticmethod(lambda x, dtype: x.to(dtype))
    assign = staticmethod(lambda target, value: target.copy_(value))
    arange = staticmethod(lambda length: torch.arange(length, device=device))
    take_along_rows = staticmethod(lambda x, indices: x.gather(-1, indices))
    adopt = export = staticmethod(lambda x: x)
    wait = staticmethod(synchronize)

    def begin(self, inputs):
        """Gets ready for a case with these inputs, and says whether the peer has their dtypes."""
        return True

    def bind(self, body, arrays, written):
        """A function of no arguments that runs the case once. The first `written` arrays are written in place."""
        return lambda: body(*arrays)


class Compiled(Torch):
    def bind(self, body, arrays, written):
        return super().bind(torch.compile(body, dynamic=False), arrays, written)


class CuPy(Torch):
    def __init__(self):
        self.xp = xp = importlib.import_module("numpy" if job.cpuPeers else "cupy")
        self.adopt = xp.from_dlpack
        self.export = lambda x: torch.from_dlpack(xp.asarray(x))
        if not job.cpuPeers:
            self.wait = xp.cuda.Device().synchronize

    def begin(self, inputs):
        return all(each["dtype"] != "bfloat16" for each in inputs)


class Jax(Torch):
    def __init__(self):
        import jax

        # Left to choose, JAX would fall back to the CPU with only a warning.
        jax.config.update("jax_platforms", device)
        self.jax, self.xp, self.last = jax, jax.numpy, None
        self.cast = lambda x, dtype: x.astype(dtype)
        self.assign = lambda target, value: value
        self.arange = jax.numpy.arange
        self.take_along_rows = lambda x, indices: jax.numpy.take_along_axis(x, indices, axis=-1)
        self.export = torch.from_dlpack

    def adopt(self, tensor):
        # JAX's indices are int32, and it can donate only memory of its own.
        tensor = tensor.int() if tensor.dtype == torch.int64 else tensor
        return self.xp.from_dlpack(tensor).copy().block_until_ready()

    def wait(self):
        last, self.last = self.last, None
        self.jax.block_until_ready(last)

    def begin(self, inputs):
        # JAX keeps its default 32-bit types, unless an input is float64.
        self.jax.config.update("jax_enable_x64", any(each["dtype"] == "float64" for each in inputs))
        return True

    def bind(self, body, arrays, written):
        compiled = self.jax.jit(body, donate_argnums=tuple(range(written)))

        def call():
            self.last = results = compiled(*arrays)
            if written:
                arrays[:written] = results[:written]
            return results

        return call


def load_peer(name):
    return {"torch": Torch, "compile": Compiled, "cupy": CuPy, "jax": Jax}[name]()


def noise(size, seed, low, high):
    start = seed * 1_000_003
    bits = torch.arange(start, start + size, device=device)
    for factor in 0x9E3779B1, 0x85EBCA77:
        bits = bits * factor & 0xFFFFFFFF
        bits ^= bits >> 15
    return (bits >> 8).double() * ((high - low) / 2**24) + low


def normal_noise(size, seed):
    return (noise(size, seed, 1, 0).log() * -2).sqrt() * noise(size, seed + 1, 0, 2 * math.pi).cos()


def make_input(peer, position, dtype, shape, low, high, std=None, preparation=None, view=None, **_):
    size, dtype = math.prod(shape), getattr(torch, dtype)
    seed = 2 * position + 1
    values = (normal_noise(size, seed) * std).clip(low, high) if std else noise(size, seed, low, high)
    if dtype.is_complex:
        values = torch.complex(values, noise(size, seed + 1, low, high))
    elif not dtype.is_floating_point:
        values = values.floor()
    tensor = values.to(dtype).reshape(shape)
    if preparation:
        tensor = preparations[preparation](tensor)
    synchronize()
    array = peer.adopt(tensor)
    return views[view](array) if view else array


def as_json(numbers):
    return [each if math.isfinite(each) else None for each in numbers]


def checksum(result):
    parts = torch.stack([result.real, result.imag]) if result.is_complex() else result
    values = parts.double().ravel()
    element_bytes = result.element_size() if parts.is_floating_point() else 0
    sums = values.norm().item(), (values * noise(len(values), 0, -1, 1)).sum().item()
    return [result.numel(), element_bytes, *as_json(sums)]


def sample_elements(result, count):
    positions = torch.arange(count, device=device) * (result.numel() - 1) // (count - 1)
    return as_json(result.ravel()[positions].double().tolist())


def measure_case(peer, body, inputs):
    if body is None or not peer.begin(inputs):
        return {}
    arrays = [make_input(peer, position, **each) for position, each in enumerate(inputs)]
    call = peer.bind(body, arrays, sum(each.get("isWritten", False) for each in inputs))
    peer.wait()
    start = time.perf_counter()
    results = call()
    peer.wait()
    first_call = (time.perf_counter() - start) * 1e6
    results = results if isinstance(results, tuple) else (results,)
    checksums = [number for result in results for number in checksum(peer.export(result))]
    del results

    count = math.ceil(1000 * job.sampleMs / min(measure_calls(2, call, 1, peer.wait)))
    if count > 200:
        count = math.ceil(1000 * job.sampleMs / min(measure_calls(1, call, count, peer.wait)))
    times = measure_calls(job.samples, call, count, peer.wait)
    return {"time": times, "firstCall": [first_call], "checksums": checksums}


def report(**fields):
    print(json.dumps(fields), flush=True)


def describe_error(error):
    return f"{type(error).__name__}: {error}"[:500]


def measure_cases(peer, body_of):
    """Measures the job's cases, and reports each as it ends. `body_of` gives None for one that the peer lacks."""
    # Every contender first runs this program, so that no case pays for starting the runtime and its compiler.
    peer.bind(lambda x: peer.xp.cos(x * 3).sum(), [make_input(peer, 0, "float32", [1000], -1, 1)], 0)()
    peer.wait()
    for case in job.cases:
        name = case["name"]
        report(name=name)
        try:
            report(name=name, samples=measure_case(peer, body_of(name), case["inputs"]))
        except Exception as error:
            report(name=name, error=describe_error(error))
            # After a fault this raises too, and the runner starts a new process for the other cases.
            synchronize()
