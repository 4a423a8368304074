"""A matrix product in Triton, as its users write one: a block for each tile of the result, in groups that share operands."""

from types import SimpleNamespace

import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

configs = [
    {"BLOCK_M": m, "BLOCK_N": n, "BLOCK_K": k, "num_warps": warps, "num_stages": stages}
    for m, n, k, warps, stages in [
        (128, 256, 64, 8, 3),
        (128, 128, 64, 4, 3),
        (128, 64, 32, 4, 4),
        (64, 128, 64, 4, 4),
        (64, 64, 128, 4, 4),
        (64, 32, 128, 4, 5),
        (16, 64, 256, 4, 4),
    ]
]


@triton.jit
def kernel(
    a, b, c, M, N, K, stride_am, stride_ak, stride_bk, stride_bn,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, GROUP_M: tl.constexpr,
):  # fmt: skip
    tile, matrix = tl.program_id(0), tl.program_id(1)
    tiles_in_group = GROUP_M * tl.cdiv(N, BLOCK_N)
    first_m = tile // tiles_in_group * GROUP_M
    group_m = tl.minimum(tl.cdiv(M, BLOCK_M) - first_m, GROUP_M)
    rows = (first_m + tile % tiles_in_group % group_m) * BLOCK_M + tl.arange(0, BLOCK_M)
    columns = tile % tiles_in_group // group_m * BLOCK_N + tl.arange(0, BLOCK_N)
    terms = tl.arange(0, BLOCK_K)

    # Rows and columns past the edge wrap around, so that only the terms need a mask.
    a_tile = a + matrix * M * K + (rows % M)[:, None] * stride_am + terms[None, :] * stride_ak
    b_tile = b + matrix * K * N + terms[:, None] * stride_bk + (columns % N)[None, :] * stride_bn
    sums = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for step in range(0, tl.cdiv(K, BLOCK_K)):
        remaining = K - step * BLOCK_K
        left = tl.load(a_tile, mask=terms[None, :] < remaining, other=0.0)
        right = tl.load(b_tile, mask=terms[:, None] < remaining, other=0.0)
        sums = tl.dot(left, right, sums)
        a_tile += BLOCK_K * stride_ak
        b_tile += BLOCK_K * stride_bk

    c_tile = c + matrix * M * N + rows[:, None] * N + columns[None, :]
    tl.store(c_tile, sums.to(c.dtype.element_ty), mask=(rows[:, None] < M) & (columns[None, :] < N))


def matmul(config, a, b, only_compile=False):
    """`a @ b`, of two matrices with any strides, or of two contiguous stacks of them."""
    *batch, m, k = a.shape
    n = b.shape[-1]
    c = torch.empty((*batch, m, n), dtype=a.dtype, device=a.device)
    grid = (triton.cdiv(m, config["BLOCK_M"]) * triton.cdiv(n, config["BLOCK_N"]), batch[0] if batch else 1)
    kernel.run(a, b, c, m, n, k, *a.stride()[-2:], *b.stride()[-2:], GROUP_M=8, **config, grid=grid, warmup=only_compile)
    return c


def fill_cache(architecture, config, pairs):
    """Compiles the kernel for each pair of meta tensors. It needs no GPU, and leaves this process unable to launch."""
    target = GPUTarget("cuda", architecture, 32)
    driver = SimpleNamespace(get_current_target=lambda: target, get_current_device=lambda: 0, get_current_stream=lambda _: 0)
    triton.runtime.driver.set_active(driver)
    for a, b in pairs:
        matmul(config, a, b, only_compile=True)
