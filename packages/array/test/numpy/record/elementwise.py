"""Elementwise operations, casts and fusion."""

import itertools

import numpy as np

from cases import case, given
from meanings import BINARY, UNARY
from terms import BigInt, after, cu, fused
from values import *

TRANSCENDENTAL = "exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh".split()
# How far a real result may be from the true one. The operations that are not here are exact.
ULPS = {**dict.fromkeys([*TRANSCENDENTAL, "atan2", "hypot", "angle"], 2), "tan": 4, "pow": 4, "rpow": 4}
# The same for complex operands, in ulps of the result's larger part.
COMPLEX_ULPS = {
    **dict.fromkeys(["abs", "angle", "mul", "square"], 2),
    **dict.fromkeys(["div", "rdiv", "reciprocal", "sign", "sqrt"], 4),
    **dict.fromkeys(TRANSCENDENTAL, 8),
    # These are exp(y log x), in NumPy too, so the error of the logarithm is multiplied by y.
    **dict.fromkeys(["pow", "rpow", "exp2"], 32),
}
POWERS = ["pow", "rpow"]
# Which of 0 and -0 these give depends on the processor.
ZERO_IS_OPEN = ["minimum", "maximum"]
MIXED = [
    ("bool", "int8"), ("int8", "uint8"), ("uint32", "int32"), ("int64", "uint64"), ("uint64", "int8"),
    ("int16", "float16"), ("float16", "bfloat16"), ("float32", "int64"), ("float64", "float32"),
    ("complex64", "float64"), ("uint8", "complex64"),
]  # fmt: skip


def check(name, x, *others, dtypes):
    is_complex = any(dtype in COMPLEX for dtype in dtypes)
    ulps = (COMPLEX_ULPS if is_complex else ULPS).get(name, 0)
    any_zero = name in ZERO_IS_OPEN or (is_complex and name in POWERS)
    case(getattr(x, name)(*others), ulps, any_zero)


def sweep(dtype):
    """Numbers of every size, and those where rounding and range reduction go wrong."""
    least, _, most = limits(dtype)
    draw = draws(dtype)
    anywhere = [draw.choice([-1, 1]) * 2 ** draw.uniform(np.log2(least), np.log2(most) - 1) for _ in range(16)]
    ordinary = [draw.uniform(-1, 1) for _ in range(12)] + [draw.uniform(-12, 12) for _ in range(12)]
    hard = [1.5, 2.5, -0.5, 0.999, 1.001, -1e-5, np.pi, np.pi / 2, 355, 88.7, -103, 709.7, -744, 710.3, 2**23 + 1, 1e22]
    return specials(dtype) + anywhere + ordinary + hard


def unary():
    for dtype, name in itertools.product(DTYPES, UNARY):
        x = given("sweep", dtype, sweep(dtype)) if dtype in FLOATS else special(dtype)
        if dtype in COMPLEX and name in COMPLEX_ULPS and name not in ["abs", "angle"]:
            x = given("moderate", dtype, moderate_complex()[1:] + [-30 + 3j, 0.6 - 0.8j, 1e-4 + 2e-5j])
            # NumPy takes it for log(1 + z), and so has no true value near 0.
            x = x.slice([0, -1]) if name == "log1p" else x
        if name == "reciprocal" and dtype in ["bool", *INTEGERS]:
            # NumPy casts 1.0 / 0 to the integer.
            x = given("nonzero", dtype, [value for value in specials(dtype) if value])
        check(name, x, dtypes=[dtype])

    for dtype in COMPLEX:
        cuts = [(2, 0.0), (-2, 0.0), (0.0, 2), (0.0, -2)]
        on_cuts = given("cuts", dtype, [complex(a * s, b * s) for a, b in cuts for s in [1, -1]] + [0j])
        _, normal, most = limits(dtype)
        extreme = given(
            "extreme", dtype, [complex(most / 2, -most / 4), complex(-normal, 2 * normal), complex(most**0.6, 1)]
        )
        for name in ["sqrt", "log", "asin", "acos", "atan"]:
            check(name, on_cuts, dtypes=[dtype])
            check(name, extreme, dtypes=[dtype])
        for name in ["abs", "sign"]:
            check(name, extreme, dtypes=[dtype])

        parts = [0.0, -0.0, 1, -2, inf, -inf, nan]
        grid = [complex(re, im) for re, im in itertools.product(parts, parts) if not np.isfinite([re, im]).all()]
        for name in "sqrt exp log sin cos tan asin acos atan sinh cosh tanh".split():
            # C leaves many of these signs open.
            result = getattr(given("not_finite", dtype, grid), name)()
            for part in [result.real(), result.imag()]:
                case(part.abs(), COMPLEX_ULPS[name])


def operands(name, first, second):
    count = None if first == second else 45
    if any(dtype in COMPLEX for dtype in (first, second)) and name in COMPLEX_ULPS:
        moderate = lambda dtype: moderate_complex()[1:9] if dtype in COMPLEX else [1] if dtype == "bool" else [1, 2, 3]
        return pairs("moderate", first, second, moderate)
    if name in POWERS and first not in FLOATS and second not in FLOATS:
        # NumPy refuses a negative power of an integer, which a device cannot know in time.
        at = POWERS.index(name)
        return pairs(name, first, second, keep=lambda *pair: pair[1 - at] >= 0, count=count)
    return pairs("special", first, second, count=count)


def binary():
    for name in BINARY:
        # Empty arrays show the result's type, or the refusal, without a kernel.
        for first, second in itertools.product(DTYPES, DTYPES):
            case(getattr(small(first, [0]), name)(small(second, [0])))
        every_pair = name in ["add", "lt"]
        for first, second in itertools.product(DTYPES, DTYPES) if every_pair else [*zip(DTYPES, DTYPES), *MIXED]:
            if name != "ldexp":
                check(name, *operands(name, first, second), dtypes=[first, second])

    exponents = lambda dtype: [0, 1, -1, 15, -24, 127, -149, -150, 300, 1023, -1074, 2100, -(2**31), 2**31 - 1]
    for dtype, power in itertools.product([*FLOATS, "int16"], ["int32", "int64"]):
        case(special(dtype).expandDims(1).ldexp(given("exponent", power, exponents(power))))
    for dtype in COMPLEX:
        case(given("moderate_base", dtype, moderate_complex()).div(given("zero", dtype, 0j)))
        _, normal, most = limits(dtype)
        large = given("large", dtype, [complex(most / 4, most / 8), complex(normal * 4, -normal)])
        check("div", large, large.mul(1j), dtypes=[dtype])


def scalars():
    weak = [True, 3, -2, 300, BigInt(2**40), BigInt(2**63), BigInt(-(2**63)), 0.5, nan, inf, 2 - 1j]
    for name, dtype in itertools.product(BINARY, DTYPES):
        for scalar in weak:
            is_int = type(scalar) in (int, BigInt)
            # NumPy finds a negative power of an integer only in its loop, which an empty array does not run.
            is_unseen = name == "pow" and dtype not in FLOATS + COMPLEX and is_int and scalar < 0
            # As the manual says, logic takes any number, where NumPy wants one that int64 holds.
            is_ours = name.startswith("logical") and is_int and scalar >= 2**63
            # And ldexp takes an int32, where NumPy lets a bool have an int64.
            is_ours |= name == "ldexp" and dtype == "bool" and type(scalar) is BigInt
            if not is_unseen and not is_ours:
                case(getattr(small(dtype, [0]), name)(scalar))
        if dtype not in COMPLEX or name not in COMPLEX_ULPS:
            x = given("exponent_of_power", dtype, [0, 1, 2, 5]) if name == "rpow" else special(dtype)
            check(name, x, 3, dtypes=[dtype])
    for name, dtype, scalar in itertools.product(["add", "eq", "lt"], DTYPES, weak):
        # float32 would not round these as bfloat16 does.
        if dtype != "bfloat16" or scalar != 300:
            check(name, special(dtype), scalar, dtypes=[dtype])
    for dtype in ["float16", "float32", "float64"]:
        # The scalar is rounded to the array's type first.
        for name in ["mul", "eq", "rdiv"]:
            check(name, special(dtype), 0.1, dtypes=[dtype])
        # JavaScript's -0 is a whole number, and so an int, but a float keeps its sign.
        check("div", special(dtype), -0.0, dtypes=[dtype])
        for power in [2, -1, 0, 1.5]:
            check("pow", special(dtype), power, dtypes=[dtype])
    for dtype in INTEGERS:
        for name, scalar in itertools.product(["floorDiv", "mod", "fmod", "div", "leftShift", "pow"], [0, -1]):
            check(name, special(dtype), scalar, dtypes=[dtype])


def choices():
    for dtype in DTYPES:
        a, b = pairs("special", dtype, dtype)
        mask = small("bool", a.shape)
        case(cu.where(mask, a, b))
        case(cu.where(a, 1, b))
        case(cu.where(mask, a, 0.5))
        if dtype not in COMPLEX:
            case(a.clip(b, b.flip()), any_zero=True)
            case(special(dtype).clip(1, 5))
    x = special("float32")
    for low, high in [(None, 2), (-1, None), (5, 1), (nan, 1), (0.5, inf)]:
        case(x.clip(low, high), any_zero=True)
    case(special("uint8").clip(-5, 300))
    case(special("int32").clip(0.5, 2.5))
    for first, second in MIXED:
        a, b = pairs("special", first, second, count=45)
        case(cu.where(small("bool", a.shape), a, b))
    for a, b in [(0.5, 2), (True, False), (1j, 0.5)]:
        case(cu.where(small("bool", [7]), a, b))
    for dtype in FLOATS:
        case(cu.complex(*pairs("special", dtype, dtype)))


def casts():
    for source, target in itertools.product(DTYPES, DTYPES):
        values = sweep(source) if source in FLOATS else specials(source)
        if source in FLOATS + COMPLEX and target in INTEGERS:
            # C leaves open what becomes of NaN, and of a number that the integer cannot hold.
            info = np.iinfo(target)
            held = given("sweep" if source in FLOATS else "special", source, values).values.tolist()
            fits = [value for value in held if info.min - 1 < value.real < info.max + 1]
            case(given(f"within_{target}", source, fits).astype(target))
        else:
            case(given("sweep" if source in FLOATS else "special", source, values).astype(target))
    # Rounding these to float32 first would make ties of them.
    near_ties = [1 + 2.0**-11 + 2.0**-40, 1 + 2.0**-8 + 2.0**-40, 2.0**-25 + 2.0**-60, 65520 - 2.0**-20]
    for target in ["float16", "bfloat16"]:
        case(given("near_ties", "float64", near_ties).astype(target))
    case(given("near_ties", "int64", [2**60 + 2**36 + 1, -(2**60) - 2**36 - 1, 2**53 + 1]).astype("float32"))


def layouts():
    for dtype in ["uint8", "float16", "float32", "int64", "complex128"]:
        for a, b in itertools.product(views(dtype), views(dtype, "other")[:: 1 if dtype == "float32" else 4]):
            case(a.sub(b))
    shapes = [[], [1], [5], [4, 1], [4, 5], [3, 1, 1], [3, 4, 5], [0], [4, 0], [2, 1, 2, 1, 2, 1, 1]]
    for first, second in itertools.product(shapes, shapes):
        case(small("int32", first).sub(small("int32", second, "other")))
    for dtype, shape in itertools.product(["int8", "float32", "float64"], [[20011], [67, 300], [130, 128]]):
        x = scattered(dtype, shape)
        for other in [x, x.flip(), x.slice(0), x.slice("...", [0, 1]), scattered(dtype, shape[::-1]).T]:
            case(x.add(other))
    for x in degenerate("float32") + degenerate("int16"):
        for name in UNARY:
            if name != "reciprocal" or x.dtype == "float32":
                check(name, x, dtypes=[x.dtype])
        for name in BINARY:
            check(name, x, x.abs(), dtypes=[x.dtype]) if name != "rpow" else check(name, x.abs(), x, dtypes=[x.dtype])
        for term in [x.clip(0, 1), cu.where(x, x, 2), x.astype("complex64"), x.copy(), after(x.fill(3), x)]:
            case(term)


def outs():
    for source, target in itertools.product(NUMPY_DTYPES, NUMPY_DTYPES):
        case(small(source, [0]).add(small(source, [0]), out=small(target, [0], "other")))
    for source, target in [("int64", "int8"), ("float64", "float16"), ("uint8", "float32"), ("bool", "complex64")]:
        a, b = pairs("special", source, source)
        case(a.add(b, out=small(target, a.shape, "other")))
    for out in views("float32", "other"):
        case(small("float32", [4, 6]).mul(2, out=out))
    for shape in [[6], [2, 4, 6], [4, 1]]:
        case(small("float32", [4, 6]).neg(out=small("float32", shape, "other")))
    x = small("int32", [70, 70])
    for a, b, out in [
        (x, x, x),
        (x, x.T, x),
        (x, x.slice(0), x),
        (x.slice([1]), 1, x.slice([0, -1])),
        (x, 1, x.flip()),
    ]:
        case(after(a.add(b, out=out), x))


def fusion():
    formulas = [
        lambda a, b, c: a.mul(2).add(b.mul(c)).sub(1),
        lambda a, b, c: cu.where(a.gt(b), a.div(4), c.neg()),
        lambda a, b, c: [a.add(b), a.lt(c), b.astype("float64").mul(0.25)],
        lambda a, b, c: {"step": a.sub(b), "total": a.mul(c).sum()},
        lambda a, b, c: a.maximum(b).mul(c).max(axis=1),
    ]
    for formula, dtype in itertools.product(formulas, ["uint8", "int32", "float16", "float32", "complex64"]):
        case(fused(formula, small(dtype, [4, 6]), small(dtype, [6]), small(dtype, [6, 4], "other").T), any_zero=True)
    for dtype in ["int8", "uint16", "float16", "float32", "float64"]:
        # Each step wraps or rounds as it would alone.
        a, b = pairs("special", dtype, dtype)
        case(fused(lambda a, b: a.add(b).floorDiv(3).sub(a), a, b))
        for scalar in [3, 0.5]:
            case(fused(lambda a, b: a.mul(b), a, scalar))
    for x in degenerate("float32"):
        case(fused(lambda a: [a.add(1), a.square().sum()], x))


def record():
    for topic in [unary, binary, scalars, choices, casts, layouts, outs, fusion]:
        topic()
