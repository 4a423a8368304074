"""Single operations in CuPy or in PyTorch: those of src/operations/cases.ts, by the part of each name before its colon.

Arguments: "cupy" or "torch", and the job as JSON. One that writes an input in place returns it.
"""

import operator
import sys

from cases import device, load_peer, measure_cases

peer = load_peer(sys.argv[1])
xp = peer.xp
is_torch = sys.argv[1] == "torch"
if is_torch:
    # True float32, and halves summed in float32, as ours are.
    xp.set_float32_matmul_precision("highest")
    xp.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
else:
    rng = xp.random.default_rng(1)


def either(cupy, torch):
    return torch if is_torch else cupy


placement = either({}, {"device": device})

operations = {
    "add": operator.add,
    "add in place": operator.iadd,
    "scale": lambda x: x * 2.5,
    "mul": operator.mul,
    "div": operator.truediv,
    "floorDiv": operator.floordiv,
    "mod": operator.mod,
    "pow(3)": lambda x: x**3,
    "pow": operator.pow,
    "exp": xp.exp,
    "log": xp.log,
    "sin": xp.sin,
    "tanh": xp.tanh,
    "sqrt": xp.sqrt,
    "atan2": xp.arctan2,
    "abs": abs,
    "clip": lambda x: x.clip(-0.5, 0.5),
    "less": operator.lt,
    "and": operator.and_,
    "where": xp.where,
    "to float16": either(lambda x: x.astype(xp.float16), lambda x: x.half()),
    "to float32": either(lambda x: x.astype(xp.float32), lambda x: x.float()),
    "copy": either(lambda x: x.copy(order="C"), lambda x: x.clone(memory_format=xp.contiguous_format)),
    "fill": either(lambda x: x.fill(1.5) or x, lambda x: x.fill_(1.5)),
    "zeros": xp.zeros_like,
    "arange": lambda x: xp.arange(len(x), dtype=x.dtype, **placement),
    "normal": either(lambda x: rng.standard_normal(len(x), dtype=xp.float32), lambda x: xp.randn_like(x)),
    "integers": either(lambda x: rng.integers(0, 1000, len(x), dtype=xp.int32), lambda x: xp.randint_like(x, 1000)),
    "sum": lambda x: x.sum(),
    "sum columns": lambda x: x.sum(0),
    "sum rows": lambda x: x.sum(-1),
    "mean of channels": lambda x: x.mean((0, 2, 3)),
    "var of rows": either(lambda x: x.var(-1), lambda x: x.var(-1, correction=0)),
    "std of columns": either(lambda x: x.std(0), lambda x: x.std(0, correction=0)),
    "max": lambda x: x.max(),
    "argmax": lambda x: x.argmax(),
    "argmax of rows": lambda x: x.argmax(-1),
    "any": lambda x: x.any(),
    "norm": xp.linalg.norm,
    "dot": xp.dot,
    "cumsum rows": lambda x: x.cumsum(-1),
    "cumsum columns": lambda x: x.cumsum(0),
    "sort": either(xp.sort, lambda x: x.sort().values),
    "argsort": either(lambda x: xp.argsort(x, kind="stable"), lambda x: x.argsort(stable=True)),
    "top 10": either(None, lambda x: x.topk(10).values),
    "take rows": either(lambda x, rows: x.take(rows, 0), lambda x, rows: x.index_select(0, rows)),
    "take columns": either(lambda x, columns: x.take(columns, 1), lambda x, columns: x.index_select(1, columns)),
    "take along rows": either(lambda x, at: xp.take_along_axis(x, at, -1), lambda x, at: x.gather(-1, at)),
    "put": either(lambda x, at, value: x.put(at, value) or x, lambda x, at, value: x.index_put_((at,), value)),
    "select": operator.getitem,
    "nonzero": either(xp.nonzero, lambda mask: mask.nonzero(as_tuple=True)),
    "concatenate": lambda *arrays: xp.concatenate(arrays),
    "concatenate columns": lambda *arrays: xp.concatenate(arrays, 1),
    "stack": lambda *arrays: xp.stack(arrays),
    "matmul": operator.matmul,
    "dot of matrix and vector": operator.matmul,
    "XᵀX": lambda x: x.T @ x,
    "fft": xp.fft.fft,
    "fft2": xp.fft.fft2,
    "rfft": xp.fft.rfft,
}

measure_cases(peer, lambda name: operations[name.split(":")[0]])
