"""Sorting, indexing and joining."""

import itertools

from cases import case, given
from terms import after, cu
from values import *


def sorting():
    for dtype, descending in itertools.product(DTYPES, [False, True]):
        x = given("twice", dtype, specials(dtype) + specials(dtype)[::-1])
        case(x.sort(descending=descending))
        case(x.argsort(descending=descending))
        case(x.topk(3, smallest=not descending))
        case(scattered(dtype, [9001]).sort(descending=descending))
    for dtype, length in [*((dtype, 9) for dtype in FLOATS + COMPLEX), ("float32", 3001)]:
        x = with_nan(dtype, length)
        for term in [x.sort(), x.argsort(), x.topk(2), x.topk(2, smallest=True)]:
            case(term)
    operands = [*views("float32"), *degenerate("float32")[1:], small("int16", [3, 4, 5])]
    operands += [small("float32", shape) for shape in [[20011], [3, 5003], [300, 67]]]
    for x, axis in itertools.product(operands, [0, -1, 1, 3]):
        case(x.sort(axis=axis))
        case(x.argsort(axis=axis, dtype="int32"))
        case(x.topk(2, axis=axis))
    case(small("float32", []).sort())
    for k in [0, 1, 100, 3000, 9001, 9002]:
        case(scattered("float32", [9001]).topk(k))


def taking():
    within = [[0, -1, 3], [3, 2, -4]]
    for dtype in DTYPES:
        x = special(dtype)
        case(x.take([1, 0, -1, 1]))
        case(after(x.put([0, -1], x.slice([1, None, -1])), x))
        case(x.select(small("bool", x.shape)))
        case(x.nonzero())
    for dtype in INTEGERS:
        indices = given("indices", dtype, within if dtype in SIGNED else [[0, 1, 3]])
        # NumPy will not cast uint64 to its index type.
        if dtype != "uint64":
            case(small("float32", [4, 6]).take(indices, axis=0))
    indices, wild = given("indices", "int32", within), given("wild", "int64", [-25, -7, -1, 0, 6, 24, 1000])
    for x, axis in itertools.product(views("int16"), [{}, {"axis": 0}, {"axis": -1}]):
        case(x.take(indices, **axis))
        for mode in ["wrap", "clip"]:
            case(x.take(wild, mode=mode, **axis))
    x = small("float32", [4, 6])
    for chosen in [[24], [-25], [], small("int32", [0]), given("index", "int32", 2), small("float32", [2])]:
        case(x.take(chosen))
    case(x.take([0], axis=2))

    for view, axis in itertools.product(views("float32"), [0, 1]):
        case(view.takeAlongAxis(x.argsort(axis=axis), axis=axis))
        case(view.takeAlongAxis(x.argmax(axis=axis, keepDims=True), axis=axis))
    for shape, axis in [([1, 3], 1), ([2, 1], 0), ([3, 3], 1), ([3], 1), ([4, 0], 1)]:
        case(x.takeAlongAxis(given(f"along_{'x'.join(map(str, shape))}", "int64", [2, -1, 0], shape), axis=axis))

    places = given("places", "int32", [5, 0, -1, 11, 7])
    for values in [1.5, small("float32", [5], "other"), small("float32", [2], "other"), small("int8", [3, 3], "other")]:
        for target in [x, x.T, x.slice([None, None, -2])]:
            case(after(target.put(places, values), x))
    for mode in ["wrap", "clip"]:
        case(after(x.put(given("beyond", "int64", [-3, 4, 30]), small("float32", [3], "other"), mode=mode), x))
    case(after(x.put([24], 1), x))
    case(after(x.put([1, 1, 2, 1], small("float32", [4], "other")), x))
    case(after(x.slice(0).broadcastTo([2, 6]).put([0], 1), x))


def masking():
    for x, mask in itertools.product(views("float32"), [*views("bool")[:3], small("bool", [4]), small("bool", [6])]):
        case(x.select(mask))
    for x in [*views("int8"), small("float32", [3, 4, 5]), small("int8", [130, 131])]:
        case(x.nonzero())
    x = small("float32", [20011])
    for limit in [-10, 0, 10]:
        case(x.select(x.gt(limit)))
    for x in degenerate("float32"):
        for term in [x.select(x.gt(-10)), x.nonzero(), x.take([0]), x.take([]), after(x.put([0], 1), x)]:
            case(term)
        for axis in [0, 1]:
            case(cu.concatenate([x, x], axis=axis))
            case(cu.stack([x, x], axis=axis))
            case(x.takeAlongAxis(cu.zerosLike(x, "int32"), axis=axis))


def joining():
    for first, second in itertools.product(DTYPES, DTYPES):
        if first == second or {first, second} & {"int8", "float32"}:
            case(cu.concatenate([special(first), special(second)]))
    for axis in [0, 1, -1, 2, -3, 3]:
        case(cu.concatenate(views("float32"), axis=axis))
        case(cu.stack(views("int8"), axis=axis))
    for shapes, axis in itertools.product([[[2, 3], [4, 3]], [[2, 3], [3]], [[2, 0], [2, 3]], [[2, 3]], []], [0, 1]):
        arrays = [small("int32", shape) for shape in shapes]
        case(cu.concatenate(arrays, axis=axis))
        case(cu.stack(arrays, axis=axis))
    case(cu.concatenate([small("uint8", [length]) for length in range(70)]))
    case(cu.concatenate([small("int8", [2]), small("uint8", [2]), small("float16", [2])]))


def record():
    for topic in [sorting, taking, masking, joining]:
        topic()
