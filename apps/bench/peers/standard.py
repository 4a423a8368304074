"""The cases of src/standard/cases.ts in CuPy or in PyTorch, by the part of each name before its colon.

Arguments: "cupy" or "torch", and the job as JSON. Where PyTorch has no such function, it has what its users write instead.
"""

import importlib
import math
import sys

from cases import device, job, load_peer, measure_cases

peer = load_peer(sys.argv[1])
xp = peer.xp


def counts_for(x):
    return [index % 4 for index in range(len(x))]


def common():
    return {
        "positive": lambda x: x * 1,
        "asinh": xp.arcsinh,
        "acosh": xp.arccosh,
        "atanh": xp.arctanh,
        **{name: getattr(xp, name.lower()) for name in ["signBit", "copySign", "nextAfter", "logAddExp"]},
        **{name: getattr(xp, name) for name in ["tril", "triu", "diff"]},
        "isClose": lambda x, y: xp.isclose(x, y, atol=0.5),
        "roll": lambda x: xp.roll(x, (3, 5), (0, 1)),
        "tile": lambda x: xp.tile(x, (2, 2)),
        "countNonzero": xp.count_nonzero,
        "cumulativeProd": lambda x: x.cumprod(-1),
        "nanSum": lambda x: xp.nansum(x, -1),
        "nanMean": lambda x: xp.nanmean(x, -1),
    }


def of_cupy():
    signal = importlib.import_module("scipy.signal" if job.cpuPeers else "cupyx.scipy.signal")
    return {
        "allClose": lambda x, y: xp.allclose(x, y, atol=3),
        "repeat": lambda x: x.repeat(3, -1),
        "repeat rows unevenly": lambda x: x.repeat(counts_for(x), 0),
        "pad": lambda x: xp.pad(x, 2),
        "pad by reflection": lambda x: xp.pad(x, 2, "reflect"),
        "meshgrid": lambda x, y: tuple(xp.meshgrid(x, y)),
        "vecdot": lambda x: (x * x).sum(-1),
        "cumulativeSum": lambda x: xp.pad(x.cumsum(-1), ((0, 0), (1, 0))),
        "nanProd": lambda x: xp.nanprod(x, -1),
        "nanVar": xp.nanvar,
        "nanStd": lambda x: xp.nanstd(x, -1),
        "nanMin": xp.nanmin,
        "nanMax": lambda x: xp.nanmax(x, -1),
        "nanArgmin": xp.nanargmin,
        "nanArgmax": lambda x: xp.nanargmax(x, -1),
        "nanCumsum": lambda x: xp.nancumsum(x, -1),
        "nanCumprod": lambda x: xp.nancumprod(x, -1),
        "convolve": xp.convolve,
        "convolve2d": lambda x, taps: signal.convolve2d(x, taps, "same"),
    }


def of_torch():
    functional = xp.nn.functional
    # True float32, as ours is.
    xp.backends.cudnn.allow_tf32 = False

    def filled(x, value):
        return x.nan_to_num(value, math.inf, -math.inf)

    def variance(x):
        return (x - x.nanmean(-1, keepdim=True)).square().nanmean(-1)

    def repeat_rows(x):
        counts = counts_for(x)
        return x.repeat_interleave(xp.tensor(counts, device=device), 0, output_size=sum(counts))

    return {
        # allclose would wait for the device.
        "allClose": lambda x, y: xp.isclose(x, y, atol=3).all(),
        "repeat": lambda x: x.repeat_interleave(3, -1),
        "repeat rows unevenly": repeat_rows,
        "pad": lambda x: functional.pad(x, (2,) * 4),
        "pad by reflection": lambda x: functional.pad(x[None], (2,) * 4, "reflect")[0],
        "meshgrid": lambda x, y: tuple(grid.contiguous() for grid in xp.meshgrid(x, y, indexing="xy")),
        "vecdot": lambda x: xp.linalg.vecdot(x, x),
        "cumulativeSum": lambda x: functional.pad(x.cumsum(-1), (1, 0)),
        "nanProd": lambda x: filled(x, 1).prod(-1),
        "nanVar": variance,
        "nanStd": lambda x: variance(x).sqrt(),
        "nanMin": lambda x: filled(x, math.inf).min(),
        "nanMax": lambda x: filled(x, -math.inf).amax(-1),
        "nanArgmin": lambda x: filled(x, math.inf).argmin(),
        "nanArgmax": lambda x: filled(x, -math.inf).argmax(-1),
        "nanCumsum": lambda x: filled(x, 0).cumsum(-1),
        "nanCumprod": lambda x: filled(x, 1).cumprod(-1),
        "convolve": lambda x, taps: functional.conv1d(x[None], taps.flip(0)[None, None], padding=len(taps) - 1)[0],
        "convolve2d": lambda x, taps: functional.conv2d(x[None], taps.flip(0, 1)[None, None], padding="same")[0],
    }


operations = {**common(), **(of_torch() if sys.argv[1] == "torch" else of_cupy())}

measure_cases(peer, lambda name: operations[name.split(":")[0]])
