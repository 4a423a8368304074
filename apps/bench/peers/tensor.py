"""The server of PyTorch and Triton for src/tensor, whose protocol.ts describes the job, the requests and the replies.

The last argument is the job as JSON. With "--fill-cache" before it, this only compiles Triton's kernels into Triton's cache.
"""

import functools
import json
import multiprocessing
import sys

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from cases import Torch, checksum, describe_error, job, make_input, report, sample_elements, synchronize, views
from measure import measure_calls

# Halves are summed in float32, as ours are. The only case of float32 is that of TF32.
torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
torch.backends.cuda.matmul.allow_tf32 = True

cases = {case["name"]: case for case in job.cases}
compilers = []


def start_compilers():
    """Forks a process for each of Triton's configurations and each dtype. That has to come before CUDA starts."""
    products = [case["inputs"] for case in job.cases if "Triton" in case["contenders"]]
    if not products:
        return
    import triton_matmul

    def placeholder(dtype, shape, view=None, **_):
        tensor = torch.empty(shape, dtype=getattr(torch, dtype), device="meta")
        return views[view](tensor) if view else tensor

    for dtype in {a["dtype"] for a, _ in products}:
        pairs = [(placeholder(**a), placeholder(**b)) for a, b in products if a["dtype"] == dtype]
        for config in triton_matmul.configs:
            arguments = job.architecture, config, pairs
            compilers.append(multiprocessing.get_context("fork").Process(target=triton_matmul.fill_cache, args=arguments))
            compilers[-1].start()


def await_compilers():
    for compiler in compilers:
        compiler.join()


def attention(backend, causal, q, k, v):
    with sdpa_kernel(backend):
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=q.shape[1] != k.shape[1])


bodies = {
    ("product", "PyTorch"): torch.matmul,
    ("int8 product", "PyTorch"): torch._int_mm,
    ("GELU", "PyTorch"): lambda x, w, bias: F.gelu(x @ w + bias),
    # Here cuBLAS adds the bias.
    ("GELU", "F.linear"): lambda x, w, bias: F.gelu(F.linear(x, w.T, bias)),
    **{
        (work, who): functools.partial(attention, backend, work == "causal attention")
        for work in ("attention", "causal attention")
        for who, backend in (("FlashAttention", SDPBackend.FLASH_ATTENTION), ("cuDNN", SDPBackend.CUDNN_ATTENTION))
    },
}


@functools.cache
def inputs_of(name):
    return [make_input(Torch, position, **each) for position, each in enumerate(cases[name]["inputs"])]


@functools.cache
def candidates_of(name, who):
    """The contender's ways to do the case, as functions of no arguments. Each has been called once."""
    if who == "Triton":
        import triton_matmul

        await_compilers()
        ways = [functools.partial(triton_matmul.matmul, config) for config in triton_matmul.configs]
    else:
        ways = [bodies[cases[name]["work"], who]]
    candidates = [functools.partial(way, *inputs_of(name)) for way in ways]
    for call in candidates:
        call()
    return candidates


def batch_of(call, calls):
    """A function that enqueues the calls, and returns the last one's result."""

    def call_all():
        for _ in range(calls - 1):
            call()
        return call()

    if job.eager or job.cpuPeers:
        return call_all
    # Not `torch.cuda.graph`, which would empty the allocator's cache for each graph.
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    try:
        result = call_all()
    finally:
        graph.capture_end()

    def replay():
        graph.replay()
        return result

    return replay


def microseconds_of(batch, batches):
    if job.cpuPeers:
        return batches * measure_calls(1, batch, batches, synchronize)[0]
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    batch()
    start.record()
    for _ in range(batches):
        batch()
    end.record()
    synchronize()
    return 1000 * start.elapsed_time(end)


@functools.cache
def fastest_batch(name, who, calls):
    """Tunes by the benchmark's own measure. `triton.autotune` would take over 0.1 s for each configuration and case."""
    batches = [batch_of(call, calls) for call in candidates_of(name, who)]
    return min(batches, key=lambda batch: microseconds_of(batch, 2)) if len(batches) > 1 else batches[0]


def answer(action, name, who, calls=None, batches=None):
    if action == "prepare":
        candidates_of(name, who)
        return {}
    batch = fastest_batch(name, who, calls)
    if action == "time":
        return {"time": [microseconds_of(batch, batches) / (batches * calls)]}
    batch().fill_(-9999)
    result = batch()
    return {"checksums": checksum(result), "elements": sample_elements(result, job.elements)}


def is_broken():
    try:
        synchronize()
        return False
    except Exception:
        return True


def serve():
    try:
        start_compilers()
    except ImportError as error:
        print(f"Going on without Triton: {error}", file=sys.stderr)
    if not job.cpuPeers:
        # The default stream cannot be captured.
        torch.cuda.set_stream(torch.cuda.Stream())
    report(name="PyTorch")
    for line in sys.stdin:
        request = json.loads(line)
        try:
            samples = answer(**request)
            synchronize()
            report(name=request["name"], samples=samples)
        except Exception as error:
            report(name=request["name"], error=describe_error(error), isFatal=is_broken())


if sys.argv[1] == "--fill-cache":
    start_compilers()
    await_compilers()
    sys.exit(1 if any(compiler.exitcode for compiler in compilers) else 0)
serve()
