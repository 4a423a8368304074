"""Reductions and scans."""

import itertools

from cases import case, given
from meanings import REDUCTIONS
from terms import after, cu
from values import *

SCANS = ["cumsum", "cumprod"]
# Sums may be taken in any order. The bounds are for numbers of one sign, or whole ones.
ULPS = {"mean": 2, "var": 8, "std": 8, "norm": 4}
# Each takes another way through the kernels: short and long rows, few and many, and axes on both sides.
LARGE = [[20011], [3, 5003], [5003, 3], [300, 67], [9, 130, 12]]


def check(name, x, ulps=0, **options):
    # Which zero is the least of 0 and -0 depends on the processor, and a complex product's on the order.
    case(getattr(x, name)(**options), ulps or ULPS.get(name, 0), any_zero=name in ["min", "max", "prod", "cumprod"])


def over_dtypes():
    for name, dtype in itertools.product([*REDUCTIONS, "norm", *SCANS], DTYPES):
        is_product = name in ["prod", "cumprod"]
        # Four factors of these stay exact in every float.
        x = given("factors", dtype, [[1, 2, 3, 1], [2, 0, 1, 3], [3, 2, 2, 2]]) if is_product else small(dtype, [5, 9])
        for axis in [{}, {"axis": 0}, {"axis": 1}]:
            check(name, x, **axis)
        if name in ["min", "max", "argmin", "argmax", "any", "all"]:
            check(name, special(dtype))
        if dtype in INTEGERS and name in ["sum", "prod", *SCANS]:
            check(name, scattered(dtype, [40]))
    for name, dtype in itertools.product(["min", "max", "argmin", "argmax", "any", "all", "sum", "cumsum"], DTYPES):
        check(name, cu.stack(list(pairs("special", dtype, dtype))), axis=0)
    for name, (source, target) in itertools.product(
        ["sum", "prod", "mean", *SCANS],
        [("int8", "int8"), ("uint8", "float32"), ("bool", "int32"), ("float16", "float32"), ("float32", "float64")],
    ):
        x = given("operands", source, [[3, 100, 7], [90, 1, 2]])
        case(getattr(x, name)(axis=0, dtype=target))
    for name in ["argmin", "argmax"]:
        check(name, small("float32", [5, 9]), axis=1, dtype="int32")


def over_axes():
    x = small("int32", [3, 4, 5])
    for name in [*REDUCTIONS, *SCANS]:
        # As the manual says, argmin and argmax take a list too, which NumPy refuses.
        lists = [] if name in [*SCANS, "argmin", "argmax"] else [[0, 2], [2, 1], [0, 1, 2], [], [1, -2]]
        for axis in [0, 1, -1, -3, 3, -4, *lists]:
            check(name, x, axis=axis)
        if name not in SCANS:
            check(name, x, keepDims=True)
            check(name, x, axis=1, keepDims=True)
    for name, axis in itertools.product(["sum", "argmax", "var", "cumsum"], [{}, {"axis": 0}, {"axis": 1}]):
        for view in views("float32"):
            check(name, view, **axis)
    for name, dtype in itertools.product([*REDUCTIONS, "norm", *SCANS], ["float32", "int16"]):
        for x, axis in itertools.product(degenerate(dtype), [{}, {"axis": 0}, {"axis": 1}]):
            # Some of NumPy's functions let axis 0 of a 0-d array pass, and others do not.
            if x.shape or not axis:
                check(name, x, **axis)
    for name, ddof in itertools.product(["var", "std"], [1, 5, 6]):
        check(name, small("float64", [5, 9]), axis=0, ddof=ddof)
    for name in ["sum", "max", "mean", "cumsum"]:
        x, out = small("float32", [4, 6]), small("float32", [4, 6] if name == "cumsum" else [6], "other")
        case(after(getattr(x, name)(axis=0, out=out.flip()), out))
        case(getattr(x, name)(axis=0, out=small("float32", [5], "other")))
    case(after(x.cumsum(axis=1, out=x), x))
    case(after(x.sum(axis=0, out=x.slice(1)), x))


def large():
    for shape, dtype in itertools.product(LARGE, ["int8", "float32", "float64"]):
        x = small(dtype, shape)
        for name, axis in itertools.product(["sum", "argmax", "cumsum"], [None, *range(len(shape))]):
            case(getattr(x, name)(**({} if axis is None else {"axis": axis})))
    for dtype in FLOATS + COMPLEX:
        x = scattered(dtype, [20011])
        for name in ["sum", "mean", "var", "std", "norm"]:
            check(name, x, ulps=8)
        case(x.dot(x.flip()), ulps=8)
        check("prod", scattered(dtype, [10]), ulps=8)
    for dtype in ["float32", "float64", "complex64"]:
        check("cumsum", scattered(dtype, [300]), ulps=8)
    # The mean dwarfs the spread, which a sum of squares would lose.
    check("var", given("offset", "float32", [10000 + i % 7 for i in range(21)], [2100]), ulps=64)


def nans():
    names = ["min", "max", "argmin", "argmax", "sum", "mean", "any", "all", "cumsum"]
    for name, dtype in itertools.product(names, FLOATS + COMPLEX):
        check(name, with_nan(dtype, 9), axis=1)
    for name in names[:4]:
        x = with_nan("float32", 3001)
        for term, options in [(x, {"axis": 1}), (x.T.copy(), {"axis": 0}), *((x.slice(row), {}) for row in range(4))]:
            check(name, term, **options)
    for name, values in itertools.product(
        [*REDUCTIONS, "cumsum"],
        {"neg_inf": [-inf] * 3, "inf": [inf, 1, inf], "both": [inf, 1, -inf], "neg_zero": [-0.0] * 3}.items(),
    ):
        check(name, given(values[0], "float32", values[1]))


def products():
    for first, second in itertools.product(DTYPES, DTYPES):
        if first == second or "int8" in (first, second):
            case(small(first, [5]).dot(small(second, [5], "other")))
    shapes = [[], [0], [3], [2, 3], [3, 4], [3, 0], [0, 3], [2, 3, 3]]
    for first, second in itertools.product(shapes, shapes):
        case(small("float32", first).dot(small("float32", second, "other")), any_zero=True)
    for order, dtype in itertools.product([0, 1, 2, 3, -1, 0.5, inf, -inf], ["float32", "int32", "complex128"]):
        x = scattered(dtype, [4, 6]) if dtype != "int32" else small(dtype, [4, 6])
        check("norm", x, ord=order, axis=1, ulps=16)
        check("norm", x.ravel(), ord=order, keepDims=True, ulps=16)
    for order, axis in itertools.product(["fro", 1, -1, inf, -inf], [{}, {"axis": [1, 0]}]):
        check("norm", small("float64", [4, 6]), ord=order, **axis)


def record():
    for topic in [over_dtypes, over_axes, large, nans, products]:
        topic()
