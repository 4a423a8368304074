"""Arrays as .npy files and as text."""

import io
import itertools

import numpy as np

from cases import case, given
from meanings import file_of
from terms import apply
from values import *


def saved(x):
    return apply("save", f"(await saved({x.source}))", file_of, x)


def loaded(name, array, version=None):
    file = given(f"file_{name}", "uint8", file_of(array, version))
    return apply("load", f"(await loaded({file.source}))", lambda data: np.load(io.BytesIO(data.tobytes())), file)


def printed(x):
    return apply("inspect", f"inspect({x.source})", repr, x)


def files():
    for dtype in NUMPY_DTYPES:
        case(saved(special(dtype)))
        array = np.resize(special(dtype).values, (2, 3, 4))
        for order, endian in itertools.product("CF", ["little", "big"]):
            stored = np.asarray(array, array.dtype.newbyteorder(endian), order)
            case(loaded(f"{dtype}_{order}_{endian}", stored))
    shaped = [small("int16", shape) for shape in [[1, 5], [1000, 0], *([1] * ndim for ndim in range(12, 18)), [1] * 32]]
    for x in [*views("float32"), *degenerate("float32"), *shaped]:
        case(saved(x))
        case(saved(x.T))
    for i, (x, version) in enumerate(itertools.product(degenerate("int64") + shaped[:2], [(1, 0), (2, 0), (3, 0)])):
        case(loaded(f"shape_{i}", np.resize(x.values, x.shape), version))


def text():
    for dtype in NUMPY_DTYPES:
        for x in [special(dtype), small(dtype, [2, 3]), scattered(dtype, [30]), scattered(dtype, [40, 50])]:
            case(printed(x))
        for x in degenerate(dtype):
            case(printed(x))
    shapes = [[1000], [1001], [2, 2, 3], [2, 1, 2, 2], [3, 400], [400, 3], [7, 6, 30], [6, 200], [2, 40], [1] * 32]
    for x in [*views("int32"), *(small("float32", shape) for shape in shapes), small("int64", [50, 40]).T.flip(0)]:
        case(printed(x))
    for length in range(14, 26):
        case(printed(small("int16", [length])))
    lists = [
        [1, nan], [nan, inf], [-inf, 0.25], [nan], [0.0, -0.0], [0.1, 0.25, 100], [0.001, 1], [0.0001, 0.001], [1e-5],
        [999, 1000], [999999], [1e6], [99999999], [1e8], [1 / 3, 200 / 3], [1e-10, 0.123], [1e100, 1], [1e-5, nan],
        [0.999999999, 2], [9.999999999e20], [2.0**-9, 2.0**-10], [0.1, 1 / 3, 1e4], [2.0**-14, 2.0**15],
    ]  # fmt: skip
    for (i, values), dtype in itertools.product(enumerate(lists), ["float16", "float32", "float64"]):
        case(printed(given(f"printed_{i}", dtype, values)))
        if dtype == "float32":
            case(printed(given(f"printed_{i}", "complex64", [complex(*pair) for pair in zip(values, values[::-1])])))


def record():
    files()
    text()
