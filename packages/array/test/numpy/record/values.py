"""The inputs that the cases share."""

import random

import numpy as np

from cases import given

SIGNED = ["int8", "int16", "int32", "int64"]
UNSIGNED = ["uint8", "uint16", "uint32", "uint64"]
INTEGERS = SIGNED + UNSIGNED
FLOATS = ["float16", "bfloat16", "float32", "float64"]
COMPLEX = ["complex64", "complex128"]
DTYPES = ["bool", *INTEGERS, *FLOATS, *COMPLEX]
NUMPY_DTYPES = [dtype for dtype in DTYPES if dtype != "bfloat16"]

nan, inf = float("nan"), float("inf")


def draws(name):
    """Python's generator, whose stream is the same in every version."""
    return random.Random(name)


def limits(dtype):
    """The least subnormal, the least normal and the greatest number of a float, or of a complex number's parts."""
    if dtype == "bfloat16":
        return 2.0**-133, 2.0**-126, 2.0**128 - 2.0**120
    info = np.finfo(dtype)
    return float(info.smallest_subnormal), float(info.smallest_normal), float(info.max)


def specials(dtype):
    """The values at which operations go wrong."""
    if dtype == "bool":
        return [False, True]
    if dtype in INTEGERS:
        info = np.iinfo(dtype)
        common = [
            0,
            1,
            2,
            3,
            7,
            info.bits - 1,
            info.bits,
            info.bits + 1,
            100,
            info.max // 2 + 2,
            info.max - 1,
            info.max,
        ]
        return common + ([-1, -2, -7, info.min + 1, info.min] if info.min else [info.max // 3])
    least, normal, most = limits(dtype)
    if dtype in FLOATS:
        return [
            0.0,
            -0.0,
            1,
            -1,
            2,
            -3,
            0.5,
            -2.5,
            0.1,
            7.25,
            1000,
            least,
            -3 * least,
            normal,
            most,
            -most,
            inf,
            -inf,
            nan,
        ]
    return moderate_complex() + [complex(*parts) for parts in [(nan, 1), (1, nan), (inf, 1), (2, -inf), (most, least)]]


def moderate_complex():
    parts = [
        (0, 0),
        (1, 0),
        (-1, 0),
        (0, 1),
        (1, 1),
        (1, -2),
        (-3, 4),
        (0.5, -0.25),
        (-0.1, -7.25),
        (20, 0.3),
        (-0.0, 2),
    ]
    return [complex(*pair) for pair in parts]


def special(dtype):
    return given("special", dtype, specials(dtype))


def pairs(name, first, second, values=specials, keep=lambda a, b: True, count=None):
    """Two inputs that hold each pair of values of the two dtypes, or `count` of the pairs."""
    grid = [(a, b) for a in values(first) for b in values(second) if keep(a, b)]
    if count and len(grid) > count:
        grid = draws(first + second).sample(grid, count)
    left, right = zip(*grid)
    return given(f"{name}_left_of_{second}", first, left), given(f"{name}_right_of_{first}", second, right)


def small(dtype, shape, name="small", period=251):
    """Whole numbers of a few bits, with many ties, whose sums are exact in any order."""
    draw = draws(name)
    count = min(int(np.prod(shape)), period)
    low, high = (0, 1) if dtype == "bool" else (0, 9) if dtype in UNSIGNED else (-9, 9)
    values = [draw.randint(low, high) + (draw.randint(-3, 3) * 1j if dtype in COMPLEX else 0) for _ in range(count)]
    return given(f"{name}_{'x'.join(map(str, shape))}", dtype, values, shape)


def scattered(dtype, shape, period=251):
    """Values that use all their bits. Floats are from 0.5 to 2, so that their sums do not cancel."""
    draw = draws(dtype)
    if dtype in FLOATS + COMPLEX:
        value = lambda: draw.uniform(0.5, 2) + (draw.uniform(0.5, 2) * 1j if dtype in COMPLEX else 0)
    else:
        value = lambda: draw.randint(*((0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)))
    values = [value() for _ in range(min(int(np.prod(shape)), period))]
    return given(f"scattered_{'x'.join(map(str, shape))}", dtype, values, shape)


def with_nan(dtype, length):
    """Four rows, with a NaN first, in the middle, last, and nowhere."""
    rows = np.resize(small(dtype, [length]).values, (4, length))
    rows[0, 0] = rows[1, length // 2] = rows[2, -1] = nan
    return given(f"nan_in_{length}", dtype, rows)


def views(dtype, name="small"):
    """Arrays of shape [4, 6], in each kind of layout."""
    of = lambda *shape: small(dtype, shape, name)
    return [
        of(4, 6),
        of(6, 4).T,
        of(4, 6).flip(),
        of(25).slice([1]).reshape([4, 6]),
        of(9, 13).slice([1, None, 2], [11, 0, -2]),
        of(4, 8).slice([], [1, 7]),
        of(6).broadcastTo([4, 6]),
        of(4, 1).broadcastTo([4, 6]),
    ]


def degenerate(dtype):
    """Arrays of no axes, of no elements, and of one element."""
    return [small(dtype, shape) for shape in [[], [0], [3, 0], [0, 3], [1, 1]]]
