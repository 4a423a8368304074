"""Records in standard.br what NumPy and SciPy give for the composed functions. Run it with `npm run record:numpy`."""

import itertools
import pathlib
import sys
import warnings

import numpy as np
from scipy import signal

here = pathlib.Path(__file__).parent
sys.path.append(str(here / "record"))

from cases import case, given
from elementwise import sweep
from meanings import MEANINGS, axes, over_axes, positions
from packing import save
from terms import cu
from values import *

SKIPPING = ["Sum", "Prod", "Mean", "Var", "Std", "Min", "Max"]
SOME = ["bool", "int8", "uint32", "int64", "float16", "float32", "float64", "complex64"]


def batched(function, rank):
    def meaning(x, taps, mode="full"):
        one = lambda item: function(item, taps, mode).astype(np.result_type(x, taps))
        if x.ndim < rank or taps.ndim != rank or 0 in x.shape[-rank:] + taps.shape:
            raise ValueError
        first = one(np.zeros(x.shape[-rank:], x.dtype))
        result = np.empty(x.shape[:-rank] + first.shape, first.dtype)
        for index in np.ndindex(x.shape[:-rank]):
            result[index] = one(x[index])
        return result

    return meaning


def running(function):
    return lambda x, includeInitial=False, **options: function(x, include_initial=includeInitial, **options)


def close(function):
    return lambda x, y, equalNaN=False, **options: np.asarray(function(x, y, equal_nan=equalNaN, **options))


MEANINGS.update({
    "positive": np.positive, "asinh": np.arcsinh, "acosh": np.arccosh, "atanh": np.arctanh, "signBit": np.signbit,
    "copySign": np.copysign, "nextAfter": np.nextafter, "logAddExp": np.logaddexp,
    "moveAxis": np.moveaxis, "matrixTranspose": np.matrix_transpose, "split": np.split, "unstack": np.unstack,
    "broadcastArrays": lambda arrays: np.broadcast_arrays(*arrays),
    "meshgrid": lambda arrays, **options: np.meshgrid(*arrays, **options),
    "roll": lambda x, shift, axis=None: np.roll(x, shift, axes(axis)),
    "tril": lambda x, offset=0: np.tril(x, offset), "triu": lambda x, offset=0: np.triu(x, offset),
    "repeat": lambda x, counts, axis=None, total=None: np.repeat(x, counts, axis), "tile": np.tile,
    "pad": lambda x, widths, mode="constant", value=None: np.pad(x, widths, mode, **({} if value is None else {"constant_values": value})),
    "countNonzero": over_axes(lambda x, **options: np.asarray(np.count_nonzero(x, **options))),
    "cumulativeSum": running(np.cumulative_sum), "cumulativeProd": running(np.cumulative_prod),
    "diff": np.diff, "vecdot": np.vecdot, "isClose": close(np.isclose), "allClose": close(np.allclose),
    **{f"nan{name}": over_axes(getattr(np, f"nan{name.lower()}")) for name in SKIPPING},
    "nanArgmin": positions(np.nanargmin), "nanArgmax": positions(np.nanargmax),
    "nanCumsum": np.nancumsum, "nanCumprod": np.nancumprod,
    "convolve": batched(np.convolve, 1), "convolve2d": batched(signal.convolve2d, 2),
})  # fmt: skip


def layouts(dtype):
    """Contiguous, transposed, strided, broadcast and empty."""
    return [views(dtype)[at] for at in [0, 1, 4, 6]] + [small(dtype, [3, 0])]


def elementwise():
    for dtype in ["bool", "int8", "int32", "uint64", *FLOATS]:
        x = given("sweep", dtype, sweep(dtype)) if dtype in FLOATS else special(dtype)
        for name in ["asinh", "acosh", "atanh"]:
            case(getattr(x, name)(), 2)
        case(x.positive())
        case(x.signBit())
        a, b = pairs("special", dtype, dtype)
        case(a.copySign(b))
        case(a.logAddExp(b), 4)
        # NumPy has no bfloat16 to step through, and for equal float16s it gives the first, which matters for zeros.
        if dtype != "bfloat16":
            case(a.nextAfter(b), any_zero=dtype == "float16")
    for dtype in COMPLEX:
        cuts = [complex(a * s, b * s) for a, b in [(2, 0.0), (-2, 0.0), (0.0, 2), (0.0, -2), (0.5, 0.0)] for s in [1, -1]]
        _, normal, most = limits(dtype)
        extreme = [complex(most / 2, -most / 4), complex(-normal, 2 * normal), 1e-4 + 2e-5j]
        parts = [0.0, -0.0, 1, -2, inf, -inf, nan]
        grid = [complex(re, im) for re, im in itertools.product(parts, parts) if not np.isfinite([re, im]).all()]
        for name in ["asinh", "acosh", "atanh"]:
            case(getattr(given("hard", dtype, moderate_complex() + cuts + extreme), name)(), 8)
            # C leaves many of these signs open.
            result = getattr(given("not_finite", dtype, grid), name)()
            case(result.real().abs(), 8)
            case(result.imag().abs(), 8)
        x = special(dtype)
        for term in [x.positive(), x.signBit(), x.copySign(1), x.nextAfter(1), x.logAddExp(1)]:
            case(term)


def views_and_grids():
    x = small("int16", [2, 3, 4])
    for source, destination in [(0, -1), (-1, 0), (1, 1), ([0, 1], [2, 0]), ([], []), ([0, 0], [1, 2]), ([0, 1], 2), (3, 0)]:
        case(x.moveAxis(source, destination))
    for y in [x, small("int16", [3]), *layouts("float32")]:
        case(y.matrixTranspose())
        for axis in [0, -1, 3]:
            case(y.unstack(axis=axis))
            for parts in [1, 2, 5, [], [1, 3], [3, 1, 9], [-1]]:
                case(y.split(parts, axis=axis))
    for shapes in [[[3, 1], [4]], [[], [0], [2, 1]], [[2], [3]]]:
        case(cu.broadcastArrays([small(dtype, shape) for dtype, shape in zip(SOME, shapes)]))
    for shapes in [[[3]], [[3], [4]], [[2], [3], [4]], [[0], [2]], [[2, 2], []]]:
        for indexing in ["xy", "ij"]:
            case(cu.meshgrid([small(dtype, shape).flip() for dtype, shape in zip(SOME[3:], shapes)], indexing=indexing))


def rearranging():
    for x in [*layouts("float32"), small("bool", [2, 3, 4]), small("complex64", [5, 2])]:
        for shift in [0, 1, -7, 24]:
            case(x.roll(shift))
        for shift, axis in [(1, 0), (-2, -1), ([1, 2], [0, 1]), (3, [1, 0]), ([1, 2], [1, 1]), ([1, 1], 0), ([1, 2, 3], [0, 1]), (1, 3)]:
            case(x.roll(shift, axis=axis))
        for offset in [0, 1, -2, 100, -(2**20)]:
            case(x.tril(offset=offset))
            case(x.triu(offset=offset))
    case(with_nan("float32", 5).tril())
    for x in [*layouts("int32"), small("complex64", []), small("bool", [3])]:
        for counts in [2, 0, 1, [], [2, 3], [2, 1, 2], [0, 2]]:
            case(x.tile(counts))
        for counts in [3, 1, 0, [2]]:
            case(x.repeat(counts))
            case(x.repeat(counts, axis=0))
    for x, counts in itertools.product(layouts("float32")[:4], [[1, 0, 3, 2], [0, 0, 0, 0], [0, 0, 2, 0], [2, 1]]):
        case(x.repeat(counts, axis=0))
        case(x.repeat(given(f"counts_{'_'.join(map(str, counts))}", "uint8", counts), axis=0, total=sum(counts)))
    for term in [small("bool", [3]).tile(-1), small("bool", [3]).repeat(-1), small("bool", [3]).repeat([1, -1, 2])]:
        case(term)
    counts = small("uint16", [700])
    case(small("int8", [700]).repeat(counts, total=int(np.resize(counts.values, 700).sum())))
    case(small("int8", [2, 3]).repeat(given("two", "int64", 2), axis=1, total=6))


def padding():
    for mode in ["constant", "edge", "reflect", "symmetric", "wrap"]:
        for x in layouts("float32"):
            for widths in [0, 2, [0, 3], [[1, 0], [0, 0]], [[9, 14], [1, 2]]]:
                case(x.pad(widths, mode=mode))
        for length in [1, 2, 3]:
            case(scattered("int16", [length]).pad([8, 11], mode=mode))
        case(small("complex64", [2, 3, 2]).pad(1, mode=mode))
    for dtype, value in [("float16", nan), ("uint8", 7), ("bool", True), ("complex64", 1 - 2j)]:
        case(small(dtype, [2, 3]).pad([[1, 2]], value=value))
    for widths in [-1, 0.5, [1, 2, 3], [[1, 1]] * 3]:
        case(small("int8", [2, 3]).pad(widths))


def totals():
    for x in [*layouts("float32"), *(small(dtype, [4, 6]) for dtype in SOME), with_nan("float64", 6)]:
        for options in [{}, {"axis": 0}, {"axis": [-1], "keepDims": True}]:
            case(x.countNonzero(**options))
        for options in [{}, {"axis": 0}, {"n": 0}, {"n": 3}, {"n": 9}, {"n": -1}, {"axis": 2}, {"prepend": x, "append": x}]:
            case(x.diff(**options))
        for name in ["cumulativeSum", "cumulativeProd"]:
            for options in [{}, {"axis": 0}, {"axis": 0, "includeInitial": True}, {"axis": 2}]:
                case(getattr(x, name)(**options), any_zero=True)
        case(x.cumulativeSum(axis=1, includeInitial=True), any_zero=True)
        for axis in [-1, 0]:
            case(x.vecdot(x.flip(), axis=axis), any_zero=True)
    for shape in [[], [0], [5]]:
        case(small("int8", shape).cumulativeSum(includeInitial=True, dtype="int16"))
        case(small("float64", shape).diff(prepend=0.5, append=small("int8", [])))
    case(small("int8", [2, 3]).diff(prepend=small("int8", [3, 1])))
    for left, right in [([2, 1, 3], [4, 3]), ([3], [2, 3]), ([3], [1]), ([], []), ([2, 3], [4, 3])]:
        case(small("complex64", left).vecdot(small("float64", right, "other")), any_zero=True)


def closeness():
    for dtype in ["int8", "uint64", "float32", "float64", "complex64"]:
        a, b = pairs("special", dtype, dtype)
        for options in [{}, {"equalNaN": True}, {"rtol": 0.5, "atol": 0}, {"rtol": 0, "atol": 1}]:
            case(a.isClose(b, **options))
            case(a.allClose(a, **options))
    near = given("near", "float64", [1 + 9e-6, 1 + 2e-5, 1e-9, 2e-8])
    for other in [1, 0, small("float32", [3, 1]), small("float32", [3])]:
        case(near.isClose(other))
        case(near.allClose(other, atol=20))
    for x in layouts("float16"):
        case(x.isClose(x.flip(), atol=3))
        case(x.allClose(x))


def skipping():
    rows = [[nan, 2, -1, 2, nan], [3, nan, 3, -4, -4], [0.5, 1, 2, 4, nan], [nan, nan, nan, 7, nan]]
    holed = lambda dtype: given("holed", dtype, rows)
    arrays = [*map(holed, FLOATS), holed("float32").T, holed("float32").slice([], [None, None, -1]), small("int16", [4, 5])]
    arrays += [given("mixed", "complex64", [[1j, complex(1, nan), 2], [nan, 3 - 1j, 1 + 1j]]), with_nan("float32", 1031)]
    hard = given("hard_holes", "float32", [[nan, nan, nan], [inf, nan, 1], [-inf, inf, nan], [nan, nan, 5]])
    for x in [*arrays, hard, small("float32", [3, 0])]:
        for options in [{}, {"axis": 0}, {"axis": -1, "keepDims": True}, {"axis": 2}]:
            for name in SKIPPING:
                # The product of a long row overflows at a point that depends on the order.
                if name != "Prod" or x is not arrays[-1]:
                    case(getattr(x, f"nan{name}")(**options), 8 if name in ["Mean", "Var", "Std"] else 0, any_zero=True)
            # A row of only NaNs is found on the device, and has a test of its own.
            if x is not hard or options.get("axis") != -1:
                case(x.nanArgmin(**options))
                case(x.nanArgmax(dtype="int32", **options))
        for ddof in [1, 3]:
            case(x.nanVar(axis=1, ddof=ddof), 8)
        case(x.nanCumsum(), any_zero=True)
        case(x.nanCumprod(axis=0), any_zero=True)
    case(holed("float16").nanSum(dtype="float64"))
    case(given("large_mean", "float32", [4096 + at % 4 if at % 5 else nan for at in range(40)]).nanVar(), 8)


def convolutions():
    def convolve(name, x, taps, modes=("full", "same", "valid")):
        for mode in modes:
            case(getattr(x, name)(taps, mode=mode), any_zero=True)

    taps = lambda shape, dtype="float32": small(dtype, shape, "other")
    for shape, count in [([1], 1), ([7], 3), ([7], 4), ([4], 7), ([3], 6), ([2, 3], 6), ([35, 70], 18), ([2, 2100], 5), ([0, 4], 2), ([0], 2), ([3], 0)]:
        convolve("convolve", small("float32", shape), taps([count]))
    convolve("convolve", small("float32", [600]), taps([259]), ["same"])
    for shape, counts in [([5, 6], [3, 3]), ([5, 6], [2, 4]), ([2, 3], [4, 5]), ([5, 2], [3, 3]), ([2, 35, 67], [3, 2]), ([1, 300], [1, 3]), ([0, 3, 3], [2, 2])]:
        convolve("convolve2d", small("float32", shape), taps(counts))
    convolve("convolve2d", small("float32", [12, 20]), taps([9, 18]), ["same"])
    for x in layouts("float32"):
        convolve("convolve", x, taps([6]).slice([None, None, -2]), ["full"])
        convolve("convolve2d", x, taps([3, 2]).T, ["same"])
    for dtype in ["bool", "int8", "uint64", "float16", "bfloat16", "float64", "complex64", "complex128"]:
        convolve("convolve", small(dtype, [2, 9]), taps([5], dtype), ["full"])
    convolve("convolve", small("complex128", [300]), taps([3], "int16"), ["same"])
    convolve("convolve2d", small("uint8", [4, 5]), taps([3, 3]), ["same"])
    convolve("convolve2d", small("complex128", [17, 5]), taps([2, 3], "complex64"), ["same"])
    # What is not finite reaches only the results that it is multiplied into.
    for length in [9, 2100]:
        convolve("convolve", with_nan("float32", length).slice(1), taps([3]), ["full"])
        convolve("convolve", small("float32", [length]), given("infinite", "float32", [inf, 1, 2]), ["full"])
    convolve("convolve2d", with_nan("float32", 9), taps([2, 3]), ["full"])
    convolve("convolve2d", small("float32", [3, 3]), given("corner", "float32", [[inf, 1], [2, 3]]), ["full"])
    case(scattered("float32", [700]).convolve(scattered("float32", [600]), mode="valid"), 8)


warnings.simplefilter("ignore")
for topic in [elementwise, views_and_grids, rearranging, padding, totals, closeness, skipping, convolutions]:
    topic()
save(here / "standard.br")
