"""Creation, views and assignment."""

import itertools

from cases import case
from terms import BigInt, after, cu
from values import *


def creation():
    for dtype in NUMPY_DTYPES:
        x = small(dtype, [2, 3]).T
        for term in [cu.zeros([2, 3], dtype), cu.ones(5, dtype), cu.full([3], 7, dtype), cu.eye(3, dtype)]:
            case(term)
        for term in [cu.zerosLike(x), cu.onesLike(x), cu.fullLike(x, 2), cu.array([[0, 1], [100, 3]], dtype)]:
            case(term)
        case(cu.arange(2, 23, 3, dtype))
        case(cu.linspace(0, 10, 5, dtype))
    for shape in [[], [0], [3, 0], [-1]]:
        for term in [cu.zeros(shape), cu.ones(shape, "int8"), cu.full(shape, 0.5)]:
            case(term)
    for value in [True, 0.1, -0.0, nan, BigInt(-(2**63)), 1 - 2j]:
        case(cu.full([2], value))
        case(cu.array(value))
        case(cu.array([[value], [value]]))
    for nested in [[], [[], []], [[0.5], [1, 2]], [0.5, [1]], [True, 0.5], [0.5, 1j]]:
        case(cu.array(nested))
    for dtype in ["float16", "float32"]:
        case(cu.array([0.1, 65519.5, 1e-7, 1 + 2.0**-11 + 2.0**-40, -inf, nan], dtype))
    for value, dtype in [(128, "int8"), (-1, "uint32"), (nan, "int32"), (1j, "float32"), (BigInt(2**64 - 1), "uint64")]:
        case(cu.array([value], dtype))

    for args in [[5], [0], [-3], [2, 7], [7, 2], [7, 2, -2], [0, 1, 0.1], [1, 1.3, 0.1], [-0.5, 3], [0.1, 50, 0.7]]:
        case(cu.arange(*args))
    case(cu.arange(0.1, 50, 0.7, "float32"))
    case(cu.arange(BigInt(2**60), BigInt(2**60 + 9), BigInt(2), "int64"))
    case(cu.arange(20011, "int32"))
    for (start, stop), count in itertools.product([(0, 1), (-3.3, 0.7), (5, 5), (9, -1e-3)], [0, 1, 2, 50, -1]):
        case(cu.linspace(start, stop, count))
        case(cu.linspace(start, stop, count, "float32", endpoint=False))
    case(cu.linspace(-5, 5, 8, "int32"))
    for n, columns, offset in itertools.product([0, 3], [0, 2, 5], [0, 1, -2, 7]):
        case(cu.eye(n, "float32", columns=columns, offset=offset))


def slices():
    bounds = [None, -9, -3, 0, 2, 7, 9]
    for index in itertools.product(bounds, bounds, [None, 3, -1, -2]):
        case(small("int32", [7]).slice(list(index)))
    x = small("int16", [3, 4, 5])
    for indices in [
        [], [1], [-3], [3], [-4], [1, 2, 3], [1, 2, 3, 0], [[], 1], ["...", -1], [0, "...", [1, 4]], [None],
        [[], None, [None, None, -1]], ["...", None], [1, 2, 3, "..."], ["...", 0, "..."], [[0, 2, 0]], [[2, 1], 0],
    ]:  # fmt: skip
        case(x.slice(*indices))


def reshaping():
    for x in [*views("float32"), *degenerate("float32"), small("int8", [2, 1, 3, 4])]:
        for shape in [[24], [-1], [2, -1], [2, 2, 3, 2], [1, 4, 1, 6], [], [0, 5], [5, 5], [-1, -1], [-1, 0]]:
            case(x.reshape(shape))
        for term in [x.ravel(), x.T, x.transpose(), x.flip(), x.squeeze(), x.copy(), x.slice("...")]:
            case(term)
        for axis in [0, 1, -1, 2, -3]:
            # NumPy lets axis 0 of a 0-d array pass in some of these.
            if getattr(x, "shape", None) != ():
                for term in [x.flip(axis), x.squeeze(axis), x.swapAxes(0, axis), x.expandDims(axis)]:
                    case(term)
        for shape in [[2, 4, 6], [4, 6], [6], [3, 0], []]:
            case(x.broadcastTo(shape))
    for axes in [*itertools.permutations(range(3)), [-1, 0, 1], [0, 0, 1], [0, 1], [0, 1, 3]]:
        case(small("float32", [3, 4, 5]).transpose(list(axes)))
        case(small("int16", [35, 3, 70]).transpose(list(axes)).copy())
    for dtype, shape in itertools.product(DTYPES, [[67, 131], [128, 64]]):
        case(scattered(dtype, shape).T.copy())
    for source, target in itertools.product(["uint8", "int32", "float32", "complex64"], NUMPY_DTYPES[1:]):
        case(small(source, [2, 4]).view(target))
    for x, target in itertools.product([*views("int32")[:6], *degenerate("int32")], ["float32", "int16", "int64"]):
        # One view starts at an odd element, and a device cannot load a wider type from there.
        if "slice" not in x.source or target != "int64":
            case(x.view(target))


def assignment():
    x = small("float32", [4, 6], "other")
    for value in [*views("float32"), small("int8", [6]), small("float64", []), small("float32", [4]), 2.5, True]:
        case(after(x.assign(value), x))
    case(after(x.slice(0).assign(small("float32", [1, 1, 6])), x))
    case(after(x.slice(0).broadcastTo([2, 6]).assign(1), x))
    for dtype in NUMPY_DTYPES:
        y = small(dtype, [9, 13])
        case(after(y.slice([1, None, 2], [11, 0, -2]).fill(1), y))
        case(after(y.slice([2, 6], [3, 9]).assign(small("uint8", [4, 6], "other")), y))
    for value in [0, small("float32", [6])]:
        for mask in [small("bool", [4, 6]), small("bool", [4, 1]), small("bool", [5])]:
            case(after(x.assign(value, where=mask), x))
    for value in [300, -129, 2.7, nan]:
        y = small("int8", [3])
        case(after(y.fill(value), y))

    line, square = small("int32", [5003]), small("int32", [70, 70])
    for whole, target, source in [
        (line, line.slice([1]), line.slice([0, -1])),
        (line, line.slice([0, -1]), line.slice([1])),
        (line, line, line.flip()),
        (line, line.slice([0, 5002, 2]), line.slice([0, 2501])),
        (square, square, square.T),
        (square, square, square.slice([], 3)),
        (square, square, square),
    ]:
        case(after(target.assign(source), whole))
    # A reshape that needs no copy is a view.
    for view in [x.reshape([2, 12]), x.T.reshape([2, 3, 4]), x.T.reshape([24]), x.slice([], [0, 4]).reshape([4, 2, 2])]:
        case(after(view.slice(1).fill(50), x))


def record():
    for topic in [creation, slices, reshaping, assignment]:
        topic()
