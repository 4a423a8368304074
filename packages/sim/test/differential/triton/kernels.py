"""Kernels as Triton's users write them. `python3 kernels.py` remakes kernels.ptx.br, and needs Triton and Node but no GPU."""

import json
import pathlib
import re
import subprocess

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def product(a, b, c, m, n, k, B_IS_TRANSPOSED: tl.constexpr, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    sums = tl.zeros((TILE, TILE), c.dtype.element_ty)
    for start in range(0, k, DEPTH):
        across = start + tl.arange(0, DEPTH)[None, :]
        down = start + tl.arange(0, DEPTH)[:, None]
        left = tl.load(a + rows * k + across, (rows < m) & (across < k), 0.0)
        places = columns * k + down if B_IS_TRANSPOSED else down * n + columns
        right = tl.load(b + places, (down < k) & (columns < n), 0.0)
        sums = tl.dot(left, right, sums, out_dtype=c.dtype.element_ty)
    tl.store(c + rows * n + columns, sums, (rows < m) & (columns < n))


@triton.jit
def described_product(a, b, c, m, n, k, TILE: tl.constexpr, DEPTH: tl.constexpr, SPECIALIZES: tl.constexpr):
    left = tl.make_tensor_descriptor(a, [m, k], [k, 1], [TILE, DEPTH])
    right = tl.make_tensor_descriptor(b, [n, k], [k, 1], [TILE, DEPTH])
    result = tl.make_tensor_descriptor(c, [m, n], [n, 1], [TILE, TILE])
    row, column = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    sums = tl.zeros((TILE, TILE), tl.float32)
    for step in tl.range(tl.cdiv(k, DEPTH), warp_specialize=SPECIALIZES):
        sums = tl.dot(left.load([row, step * DEPTH]), right.load([column, step * DEPTH]).T, sums)
    result.store([row, column], sums)


@triton.jit
def attention(queries, keys, values, result, length, TILE: tl.constexpr, WIDTH: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    features = tl.arange(0, WIDTH)[None, :]
    q = tl.load(queries + rows * WIDTH + features, rows < length, 0.0)
    top = tl.full((TILE,), -1e30, tl.float32)
    total = tl.zeros((TILE,), tl.float32)
    sums = tl.zeros((TILE, WIDTH), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * TILE, TILE):
        others = start + tl.arange(0, TILE)
        places, exists = others[:, None] * WIDTH + features, others[:, None] < length
        scores = tl.dot(q, tl.load(keys + places, exists, 0.0).T) * WIDTH**-0.5
        scores = tl.where(others[None, :] <= rows, scores, -1e30)
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, shrink = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        total = total * shrink + tl.sum(weights, 1)
        sums = tl.dot(weights.to(tl.float16), tl.load(values + places, exists, 0.0), sums * shrink[:, None])
        top = new_top
    tl.store(result + rows * WIDTH + features, sums / total[:, None], rows < length)


def build(kernel, architecture, types, constants, warps=4):
    signature = {name: "constexpr" if name in constants else "i32" for name in kernel.arg_names}
    signature.update(zip(kernel.arg_names, (f"*{name}" for name in types)))
    aligned = {(at,): [["tt.divisibility", 16]] for at, name in enumerate(kernel.arg_names) if name not in constants}
    source = ASTSource(kernel, signature, constants, aligned)
    compiled = triton.compile(source, GPUTarget("cuda", architecture, 32), {"num_warps": warps, "num_stages": 3, "ptx_version": 87})
    ptx = compiled.asm["ptx"]
    # Only debuggers read the rest, which also names this machine's folders.
    ptx = re.sub(r"^\s*\.loc\s.*\n|\s*//.*", "", ptx[: re.search(r"^\s*\.file\s", ptx, re.M).start()], flags=re.M)
    about = compiled.metadata
    return {
        "kernel": about.name,
        "architecture": architecture,
        "types": types,
        "constants": constants,
        "threads": 32 * about.num_warps,
        "sharedBytes": about.shared,
        "scratchBytes": about.global_scratch_size,
        "ptx": ptx,
    }


def builds():
    for architecture in (80, 90):
        forms = [("fp16", "fp32", 0), ("fp16", "fp16", 1), ("bf16", "fp32", 1), ("fp32", "fp32", 1), ("i8", "i32", 1), ("fp64", "fp64", 0)]
        for factor, total, is_transposed in forms + [("fp8e4nv", "fp32", 1)] * (architecture == 90):
            constants = {"B_IS_TRANSPOSED": is_transposed, "TILE": 64, "DEPTH": 32}
            yield build(product, architecture, [factor, factor, total], constants)
        yield build(product, architecture, ["bf16", "bf16", "fp32"], {"B_IS_TRANSPOSED": 0, "TILE": 128, "DEPTH": 64}, warps=8)
        yield build(attention, architecture, ["fp16"] * 3 + ["fp32"], {"TILE": 64, "WIDTH": 64})
    for specializes, tile in ((False, 64), (True, 128)):
        yield build(described_product, 90, ["fp16", "fp16", "fp32"], {"TILE": tile, "DEPTH": 64, "SPECIALIZES": specializes})


if __name__ == "__main__":
    archive = {"generated": f"From kernels.py by Triton {triton.__version__}. Do not edit.", "builds": list(builds())}
    compress = "process.stdout.write(zlib.brotliCompressSync(fs.readFileSync(0)))"
    packed = subprocess.run(["node", "-e", compress], input=json.dumps(archive).encode(), capture_output=True, check=True)
    pathlib.Path(__file__).with_name("kernels.ptx.br").write_bytes(packed.stdout)
