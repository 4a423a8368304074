"""The recording: inputs, and for each case its source and what NumPy made of it."""

import hashlib
import json

import numpy as np

from meanings import Bfloat16
from terms import Input, inputs_of

# An exact result that is longer than this is kept as a digest.
DIGEST_BYTES = 4096

inputs = {}
cases = {}
offsets = {}
blob = bytearray()


def given(name, dtype, values, shape=None):
    """The input called `name_dtype`."""
    values = round_to_bfloat16(np.asarray(values, np.float64)) if dtype == "bfloat16" else np.asarray(values, dtype)
    made = Input(f"{name}_{dtype}", dtype, values.ravel(), values.shape if shape is None else tuple(shape))
    entry = {"dtype": dtype, "shape": made.shape, "bytes": store(bytes_of(made.values, dtype))}
    assert inputs.setdefault(made.source, entry) == entry, f"{made.source} names two inputs"
    return made


def case(term, ulps=0, any_zero=False):
    """
    Records what NumPy gives for `term`, or that it refuses.

    With `ulps`, a float result may be that far from the true one, which NumPy works out in long double, since its own
    float32 and float64 functions differ between processors. With `any_zero`, the sign of a zero does not count.
    """
    used = inputs_of(term)
    dtypes = {found.dtype for found in used.values()}
    entry = {"operation": term.operation, "source": term.source}
    # bfloat16 promotes as float16 does, except that the two together make float32. Its values come from float32.
    as_half = "bfloat16" in dtypes and "float16" not in dtypes and "'float16'" not in term.source
    try:
        typed = evaluate(
            term, used, lambda x, found: x.astype("float16") if as_half and found.dtype == "bfloat16" else x
        )
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        cases[term.source] = {**entry, "refusal": type(error).__name__}
        return
    valued = evaluate(term, used, lambda x, _: x) if as_half else typed
    if ulps and np.asarray(typed).dtype.kind in "fc":
        valued = evaluate(term, used, lambda x, _: widened(x, np.asarray(valued).dtype))
    leeway = {**({"ulps": ulps} if ulps else {}), **({"anyZero": True} if any_zero else {})}
    cases[term.source] = {**entry, "result": encode(typed, valued, as_half, leeway)}


def evaluate(term, used, convert):
    arrays = {name: convert(np.resize(found.values, found.shape), found) for name, found in used.items()}
    return term.evaluate(lambda found: arrays[found.source])


def widened(x, result):
    """`x` as the operation sees it, in long double."""
    if x.dtype.kind in "biu":
        x = x.astype(np.promote_types(x.dtype, result).type(0).real.dtype)
    return x.astype(np.clongdouble if x.dtype.kind == "c" else np.longdouble)


def encode(typed, valued, as_half, leeway):
    if isinstance(typed, str):
        return {"text": typed}
    if isinstance(typed, (list, tuple, dict)):
        keys = typed.keys() if isinstance(typed, dict) else range(len(typed))
        return {"parts": {key: encode(typed[key], valued[key], as_half, leeway) for key in keys}}
    if isinstance(typed, Bfloat16) or (as_half and typed.dtype == np.float16):
        dtype, values = "bfloat16", round_to_bfloat16(getattr(valued, "values", valued))
    else:
        dtype, values = typed.dtype.name, np.asarray(valued).astype(typed.dtype.name)
    data = bytes_of(values, dtype)
    entry = {"dtype": dtype, "shape": values.shape}
    if len(data) > DIGEST_BYTES and not leeway and not np.isnan(values).any():
        return {**entry, "sha256": hashlib.sha256(data).hexdigest()}
    return {**entry, "bytes": store(data), **(leeway if values.dtype.kind in "fc" else {})}


def round_to_bfloat16(values):
    """The nearest bfloat16, or the even one of two, as float32."""
    values = np.asarray(values, np.longdouble)
    unit = np.ldexp(np.longdouble(1), np.maximum(np.frexp(values)[1] - 8, -133))
    return np.asarray(np.rint(values / unit) * unit).astype(np.float32)


def bytes_of(values, dtype):
    values = np.ascontiguousarray(values)
    return (values.view(np.uint32) >> 16).astype(np.uint16).tobytes() if dtype == "bfloat16" else values.tobytes()


def store(data):
    """Where `data` starts in the blob, and its length."""
    if data not in offsets:
        offsets[data] = len(blob)
        blob.extend(data)
    return [offsets[data], len(data)]


def recording():
    """One line of JSON, and then the blob."""
    index = {"generated": f"by `npm run record:numpy`, from NumPy {np.__version__}", "inputs": inputs}
    return json.dumps({**index, "cases": list(cases.values())}, separators=(",", ":")).encode() + b"\n" + blob
