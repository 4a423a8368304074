"""What each name of @cu/array means in NumPy."""

import io

import numpy as np

UNARY = {
    "neg": np.negative, "abs": np.absolute, "sign": np.sign, "square": np.square, "reciprocal": np.reciprocal,
    "logicalNot": np.logical_not, "bitwiseNot": np.invert, "ceil": np.ceil, "floor": np.floor, "trunc": np.trunc,
    "round": np.round, "exp": np.exp, "exp2": np.exp2, "expm1": np.expm1, "log": np.log, "log2": np.log2,
    "log10": np.log10, "log1p": np.log1p, "sqrt": np.sqrt, "sin": np.sin, "cos": np.cos, "tan": np.tan,
    "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "sinh": np.sinh, "cosh": np.cosh, "tanh": np.tanh,
    "frexp": np.frexp, "modf": np.modf, "isNaN": np.isnan, "isInf": np.isinf, "isFinite": np.isfinite,
    "real": np.real, "imag": np.imag, "conj": np.conjugate, "angle": np.angle,
}  # fmt: skip

BINARY = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.true_divide, "floorDiv": np.floor_divide,
    "mod": np.remainder, "pow": np.power, "minimum": np.minimum, "maximum": np.maximum, "eq": np.equal,
    "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal,
    "logicalAnd": np.logical_and, "logicalOr": np.logical_or, "logicalXor": np.logical_xor,
    "bitwiseAnd": np.bitwise_and, "bitwiseOr": np.bitwise_or, "bitwiseXor": np.bitwise_xor,
    "leftShift": np.left_shift, "rightShift": np.right_shift, "atan2": np.arctan2, "hypot": np.hypot,
    "fmod": np.fmod, "ldexp": np.ldexp,
    "rsub": lambda x, y: np.subtract(y, x), "rdiv": lambda x, y: np.true_divide(y, x),
    "rpow": lambda x, y: np.power(y, x),
}  # fmt: skip

REDUCTIONS = ["sum", "prod", "mean", "min", "max", "any", "all", "var", "std", "argmin", "argmax"]


def over_axes(function):
    """`function`, with our spelling of its options."""

    def meaning(x, axis=None, keepDims=False, **options):
        return function(x, axis=axes(axis), keepdims=keepDims, **options)

    return meaning


def axes(axis):
    return tuple(axis) if isinstance(axis, list) else axis


def positions(function):
    return lambda x, dtype="int64", **options: over_axes(function)(x, **options).astype(dtype)


def sliced(x, *indices):
    spelt = [slice(*(i + [None] * 3)[:3]) if isinstance(i, list) else ... if i == "..." else i for i in indices]
    # The closing ellipsis keeps a single element a view.
    return x[tuple(spelt if ... in spelt else [*spelt, ...])]


def assign(x, value, where=None):
    if where is None:
        x[...] = np.copy(value) if isinstance(value, np.ndarray) else value
    else:
        np.copyto(x, value, where=where, casting="unsafe")


def astype(x, dtype):
    return Bfloat16(x.real.astype(np.float64)) if dtype == "bfloat16" else x.astype(dtype)


class Bfloat16:
    """Numbers that are yet to be rounded to bfloat16."""

    def __init__(self, values):
        self.values = values


def argsort(x, axis=-1, descending=False, dtype="int64"):
    if not descending:
        return np.argsort(x, axis, kind="stable").astype(dtype)
    # Equal items keep their order, so it is the mirror image of the ascending order of the mirror image.
    return (x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)).astype(dtype)


def sort(x, axis=-1, descending=False):
    if descending:
        return np.flip(np.sort(np.flip(x, axis), axis, kind="stable"), axis)
    return np.sort(x, axis, kind="stable")


def topk(x, k, axis=-1, smallest=False, dtype="int64"):
    indices = np.take(argsort(x, axis, not smallest), np.arange(k), axis)
    return {"values": np.take_along_axis(x, indices, axis), "indices": indices.astype(dtype)}


def arange(*args):
    dtype = args[-1] if isinstance(args[-1], str) else "float64"
    return np.arange(*(arg for arg in args if not isinstance(arg, str)), dtype=dtype)


def complex_of(re, im):
    result = np.empty(np.broadcast_shapes(np.shape(re), np.shape(im)), np.result_type(re, im, np.complex64))
    result.real, result.imag = re, im
    return result


def file_of(x, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, x, version)
    return np.frombuffer(file.getvalue(), np.uint8)


MEANINGS = {
    **UNARY,
    **BINARY,
    **{name: over_axes(getattr(np, name)) for name in REDUCTIONS},
    **{name: getattr(np, name) for name in ["clip", "where", "dot", "cumsum", "cumprod", "take", "put", "nonzero"]},
    **{name: getattr(np, name) for name in ["concatenate", "stack", "reshape", "ravel", "transpose", "copy"]},
    **{name: getattr(np, name) for name in ["array", "empty", "zeros", "ones", "full"]},
    **{f"{name}Like": getattr(np, f"{name}_like") for name in ["zeros", "ones", "full"]},
    "argmin": positions(np.argmin),
    "argmax": positions(np.argmax),
    "norm": over_axes(np.linalg.norm),
    "arange": arange,
    "linspace": lambda start, stop, count, dtype=None, **options: np.linspace(
        start, stop, count, dtype=dtype, **options
    ),
    "eye": lambda n, dtype=float, columns=None, offset=0: np.eye(n, columns, offset, dtype),
    "complex": complex_of,
    "astype": astype,
    "assign": assign,
    "fill": assign,
    "slice": sliced,
    "swapAxes": np.swapaxes,
    "broadcastTo": np.broadcast_to,
    "flip": lambda x, axis=None: np.flip(x, axes(axis)),
    "squeeze": lambda x, axis=None: np.squeeze(x, axes(axis)),
    "expandDims": np.expand_dims,
    "view": lambda x, dtype: x.view(dtype),
    "takeAlongAxis": np.take_along_axis,
    "select": lambda x, mask: x[mask],
    "sort": sort,
    "argsort": argsort,
    "topk": topk,
}

PROPERTIES = {"T": np.transpose}
AWAITED = {"select", "nonzero"}
