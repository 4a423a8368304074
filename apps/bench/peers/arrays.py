"""Arrays in CuPy or in PyTorch.

Arguments: "cupy" or "torch", and the workload as JSON. Prints each figure's samples as JSON.
"""

import json
import sys
import time
from types import SimpleNamespace

import numpy as np

from measure import measure_calls

work = SimpleNamespace(**json.loads(sys.argv[2]))


def formula(x, y, z):
    return 2 * x + y * z - 1


def cupy():
    import cupy as cp

    generator = cp.random.default_rng(1)

    def add_scaled(target, scale, vector):
        target += scale * vector

    return SimpleNamespace(
        xp=cp,
        upload=cp.asarray,
        wait=cp.cuda.Device().synchronize,
        # The faster of its two ways is the one that is timed.
        uniforms=[
            lambda shape: generator.random(shape, dtype=cp.float32),
            lambda shape: cp.random.random(shape, dtype=cp.float32),
        ],
        fused=cp.fuse(formula),
        packed=lambda x: x.copy(order="C"),
        add_scaled=add_scaled,
        turn=lambda p, r, scale: cp.add(r, scale * p, out=p),
        combine=lambda p, left, right: 2 * p - left - right,
    )


def pytorch():
    import torch

    return SimpleNamespace(
        xp=torch,
        upload=lambda host: torch.from_numpy(host).cuda(),
        wait=torch.cuda.synchronize,
        uniforms=[lambda shape: torch.rand(shape, device="cuda")],
        fused=formula,
        packed=lambda x: x.contiguous(),
        add_scaled=lambda target, scale, vector: target.addcmul_(scale, vector),
        turn=lambda p, r, scale: torch.addcmul(r, scale, p, out=p),
        combine=lambda p, left, right: (2 * p).sub_(left).sub_(right),
    )


peer = {"cupy": cupy, "torch": pytorch}[sys.argv[1]]()
xp = peer.xp


def once(operation):
    peer.wait()
    start = time.perf_counter()
    operation()
    peer.wait()
    return [(time.perf_counter() - start) * 1e6]


def timed(operation, count=work.repeats):
    return measure_calls(work.samples, operation, count, peer.wait)


def first_uses():
    x = peer.upload(np.ones((work.smallLength, work.smallLength), np.float32))
    return {"firstAdd": once(lambda: x + x), "firstExp": once(lambda: xp.exp(x)), "firstSum": once(lambda: x.sum(0))}


def small_work():
    x, y = (peer.uniforms[0](work.smallLength) for _ in range(2))
    r = 2 * peer.uniforms[0](work.unknowns) - 1
    padded = peer.upload(np.zeros(work.unknowns + 2, np.float32))
    left, p, right = padded[:-2], padded[1:-1], padded[2:]
    p[:] = r
    solution, rr = xp.zeros_like(r), xp.dot(r, r)

    def step():
        nonlocal rr
        ap = peer.combine(p, left, right)
        alpha = rr / xp.dot(p, ap)
        peer.add_scaled(solution, alpha, p)
        peer.add_scaled(r, -alpha, ap)
        before, rr = rr, xp.dot(r, r)
        peer.turn(p, r, rr / before)

    return {"small": timed(lambda: x + y, work.smallRepeats), "gradientStep": timed(step, work.gradientSteps)}


def large_work():
    shape = (work.side, work.side)
    x, y, z = (peer.uniforms[0](shape) for _ in range(3))
    row, transposed, flat = y[-1], x.T, x.ravel()
    keys = flat[: work.sortLength]
    return {
        "add": timed(lambda: x + y),
        "addRow": timed(lambda: x + row),
        "sum": timed(lambda: x.sum()),
        "sumAxis0": timed(lambda: x.sum(0)),
        "sumAxis1": timed(lambda: x.sum(1)),
        "uniform": min((timed(lambda: uniform(shape)) for uniform in peer.uniforms), key=np.median),
        "fused": timed(lambda: peer.fused(x, y, z)),
        "transposed": timed(lambda: peer.packed(transposed)),
        "cumsum": timed(lambda: flat.cumsum(0)),
        "sort": timed(lambda: xp.sort(keys)),
    }


print(json.dumps({**first_uses(), **small_work(), **large_work()}))
