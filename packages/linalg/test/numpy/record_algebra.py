"""Records NumPy's solvers, contractions and spectrum helpers in algebra.br. Run it with `npm run record:numpy`."""

import pathlib
import sys
import warnings

import numpy as np
import scipy.linalg
from numpy import linalg

here = pathlib.Path(__file__).parent
sys.path.append(str(here / "../../../array/test/numpy/record"))

from cases import case, given
from packing import save
from terms import apply, source_of
from values import small, views


def lstsq(a, b, rtol=None):
    x, _, rank, s = linalg.lstsq(a, b, rtol)
    # NumPy gives residuals only for a tall matrix of full rank.
    residuals = (abs(b - a @ x) ** 2).sum(0).astype(s.dtype)
    return {"solution": x, "residuals": residuals, "rank": np.int32(rank), "singularValues": s}


def qr(a, mode="reduced"):
    return {"r": linalg.qr(a, "r")} if mode == "r" else dict(zip("qr", linalg.qr(a, mode)))


def over_axes(function):
    return lambda x, axis=None, n=None, norm=None: function(x, n, axis, norm)


MEANINGS = {
    "solve": linalg.solve,
    "solveTriangular": lambda a, b, upper=False, unitDiagonal=False: scipy.linalg.solve_triangular(
        a, b, lower=not upper, unit_diagonal=unitDiagonal
    ),
    "inv": linalg.inv,
    "det": linalg.det,
    "slogdet": lambda a: dict(zip(["sign", "logAbsDet"], linalg.slogdet(a))),
    "cholesky": linalg.cholesky,
    "qr": qr,
    "eigvalsh": lambda a, upper=False: linalg.eigvalsh(a, "U" if upper else "L"),
    "eigh": lambda a: dict(zip(["eigenvalues", "eigenvectors"], linalg.eigh(a))),
    "svdvals": linalg.svdvals,
    "svd": lambda a, fullMatrices=True: dict(zip(["u", "s", "vh"], linalg.svd(a, fullMatrices))),
    "lstsq": lstsq,
    "pinv": lambda a, rtol=None: linalg.pinv(a, rtol=rtol),
    "matrixRank": lambda a, rtol=None: np.asarray(linalg.matrix_rank(a, rtol=rtol), "int32"),
    "matrixPower": linalg.matrix_power,
    "matrixTranspose": linalg.matrix_transpose,
    "matrixNorm": lambda a, keepDims=False, ord="fro": linalg.matrix_norm(a, keepdims=keepDims, ord=ord),
    "vectorNorm": lambda x, axis=None, keepDims=False, ord=2: linalg.vector_norm(
        x, axis=tuple(axis) if isinstance(axis, list) else axis, keepdims=keepDims, ord=ord
    ),
    "einsum": np.einsum,
    "fftshift": lambda x, axis=None: np.fft.fftshift(x, axis),
    "ifftshift": lambda x, axis=None: np.fft.ifftshift(x, axis),
    "fftfreq": lambda n, d=1, dtype="float64": np.fft.fftfreq(n, d).astype(dtype),
    "rfftfreq": lambda n, d=1, dtype="float64": np.fft.rfftfreq(n, d).astype(dtype),
    **{name: getattr(linalg, name) for name in ["cross", "diagonal", "outer", "tensordot", "trace", "vecdot"]},
    **{name: getattr(np.fft, name) for name in ["hfft", "ihfft"]},
    **{name: over_axes(getattr(np.fft, name)) for name in ["fftn", "ifftn", "rfftn", "irfftn"]},
}


def record(name, *args, **options):
    def evaluate(values, settings):
        result = MEANINGS[name](*values, **settings)
        return result if isinstance(result, dict) else np.asarray(result)

    source = ", ".join(map(source_of, [*args, *([options] if options else [])]))
    case(apply(name, f"{name}({source})", evaluate, args, options))


def noise(dtype, *shape, shift=0):
    """Values with no ties. `shift` is added to the diagonal."""
    rng = np.random.default_rng([1, *shape])
    values = rng.uniform(-1, 1, shape) + (1j * rng.uniform(-1, 1, shape) if "complex" in dtype else 0)
    values = values + shift * np.eye(*shape[-2:]) if shift else values
    return given(f"noise_{'x'.join(map(str, shape))}_{shift}", dtype, values)


warnings.simplefilter("ignore")
f32, f64, c64, c128 = "float32", "float64", "complex64", "complex128"

for dtype, order in [(f32, 4), (f64, 3), (c64, 3), (c128, 2)]:
    a, definite = noise(dtype, 2, order, order), noise(dtype, 2, order, order, shift=5)
    record("solve", a, noise(dtype, 2, order, 3))
    for name in ["inv", "det", "slogdet", "qr", "svdvals", "pinv"]:
        record(name, a)
    for upper in [False, True]:
        record("cholesky", definite, upper=upper)
        record("eigvalsh", a, upper=upper)
    record("lstsq", noise(dtype, 3 * order, order), noise(dtype, 3 * order))

square, tall, wide = noise(f64, 3, 3), noise(f64, 5, 3), noise(f64, 3, 5)
for a, b in [([3, 3], [3]), ([2, 3, 3], [3]), ([3, 3], [2, 3, 2]), ([2, 1, 3, 3], [3, 3, 1]), ([1, 1], [1])]:
    record("solve", noise(f64, *a), noise(f64, *b))
for a, b in [([3, 3], [2]), ([3, 3], [2, 3]), ([3, 2], [3]), ([3], [3]), ([2, 3, 3], [3, 3, 1]), ([3, 3], [])]:
    record("solve", noise(f64, *a), noise(f64, *b))
record("solve", noise(f32, 3, 3), noise(c64, 3))
record("solve", small("int8", [3, 3]), noise(f32, 3))
for upper in [False, True]:
    for unit in [False, True]:
        record("solveTriangular", noise(c128, 3, 3), noise(c128, 3, 2), upper=upper, unitDiagonal=unit)
for a in [tall, wide]:
    for mode in ["reduced", "complete", "r"]:
        record("qr", a, mode=mode)
    for name in ["svdvals", "pinv", "matrixRank"]:
        record(name, a)
    record("lstsq", a, noise(f64, a.shape[0], 2))
record("qr", tall, mode="thin")

# Strided, tied, singular and non-finite matrices.
for x in views(f32):
    for name in ["svdvals", "matrixRank"]:
        record(name, x)
    record("eigvalsh", x.slice([], [1, 5]))
for x in views(f32)[:6]:
    for name in ["inv", "det", "qr"]:
        record(name, x.slice([], [1, 5]))
special = {
    "zero": np.zeros((3, 3)),
    "exchange": np.eye(3)[::-1],
    "ones": np.ones((3, 3)),
    "tied": [[1, 2, 0], [-1, 1, 1], [1, 0, 3]],
    "repeated": [[0.3, 0.7, 4.9], [0.1, 0.2, 0.6], [0.3, 0.7, 4.9]],
}
for key, values in special.items():
    a = given(key, f64, values)
    for name in ["eigvalsh", "svdvals", "pinv", "matrixRank", "cholesky"]:
        record(name, a)
    record("lstsq", a, noise(f64, 3))
    if key != "repeated":
        for name in ["inv", "det", "slogdet"]:
            record(name, a)
with_nan = given("nan", f64, [[1, 2, 3], [np.nan, 1, 2], [4, 0, 1]])
for name in ["det", "svdvals"]:
    record(name, with_nan)
record("solve", with_nan, noise(f64, 3))
record("det", given("extreme", f32, np.diag([1e30, 1e30, 1e-30, 1e-30])))
graded = given("graded", f64, [np.diag([1, 0.1, 0.01])] * 2)
for rtol in [0.05, given("rtol", f64, [0.5, 0.001])]:
    record("pinv", graded, rtol=rtol)
    record("matrixRank", graded, rtol=rtol)
record("lstsq", graded.slice(0), noise(f64, 3), rtol=0.05)

for shape in [[0, 0], [0, 3, 3], [2, 0, 0], [3, 0], [0, 3], [3]]:
    a = noise(f64, *shape)
    for name in ["inv", "det", "slogdet", "cholesky", "qr", "eigh", "svd", "svdvals", "pinv"]:
        record(name, a)
    record("svd", a, fullMatrices=False)
    record("qr", a, mode="complete")
record("solve", square, noise(f64, 3, 0))
record("lstsq", noise(f64, 0, 3), noise(f64, 0))
record("lstsq", noise(f64, 3, 0), noise(f64, 3))
record("lstsq", tall, noise(f64, 5, 0))

# The rest of the linalg extension.
whole, cube = small("int32", [2, 3, 3]), small(f32, [2, 3, 4])
for exponent in [0, 1, 2, 5]:
    record("matrixPower", whole, exponent)
record("matrixPower", given("tied", "int32", special["tied"]), -2)
record("matrixPower", tall, 2)
record("matrixPower", square, 0.5)
record("matrixTranspose", cube)
for offset in [0, 1, -2, 4, -7]:
    record("diagonal", cube.flip(), offset=offset)
    record("trace", whole, offset=offset)
record("trace", whole, dtype=f32)
for ord in ["fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf, 3]:
    record("matrixNorm", noise(f64, 2, 3, 3), ord=ord, keepDims=ord in [1, 2])
for options in [{}, {"ord": 1}, {"axis": [0, 2], "ord": np.inf, "keepDims": True}, {"axis": 1, "ord": 0}, {"axis": [2, 1]}]:
    record("vectorNorm", cube, **options)
record("vectorNorm", small("int32", []))
record("outer", small(c64, [3]), small("int8", [2]))
record("outer", square, square)
for a, b, axis in [([2, 3], [3], -1), ([3, 4], [2, 3, 1], -2), ([3, 2], [3, 2], 0), ([2, 3], [2, 1], -1), ([2, 0], [0], -1)]:
    for name in ["vecdot", "cross"]:
        record(name, noise(c64, *a), small(c64, b), axis=axis)
record("vecdot", small("int8", [2, 3]), small("int8", [3]))
for b, axes in [([3, 4, 2], 2), ([4], 1), ([2], 0), ([4, 5, 2], [[2, 0], [0, -1]]), ([2, 3], [1, 1]), ([4, 3], 2), ([4], 2)]:
    record("tensordot", cube, small(f32, b), axes=axes)
record("tensordot", small(f32, [2, 0]), small(f64, [0, 3]), axes=1)

for subscripts, *shapes in [
    ["ij,jk->ik", [2, 3], [3, 4]],
    ["kj, jB", [2, 3], [3, 4]],
    ["ji", [2, 3]],
    ["ij->ij", [2, 3]],
    ["ii", [3, 3]],
    ["iji->ji", [3, 2, 3]],
    ["ij->", [2, 3]],
    ["i,i", [5], [5]],
    ["i,j", [2], [3]],
    [",ij", [], [2, 3]],
    ["ij,ij->j", [2, 3], [2, 3]],
    ["ij,jk->k", [2, 3], [3, 4]],
    ["ij,jk", [2, 1], [3, 4]],
    ["ij,jk", [2, 0], [0, 4]],
    ["ij,jk", [0, 3], [3, 4]],
    ["...ij,...jk", [2, 1, 2, 3], [3, 3, 4]],
    ["i...j,j->...i", [2, 3, 4], [4]],
    ["bhqd,bhkd->bqhk", [2, 2, 3, 4], [2, 2, 5, 4]],
    ["ij,kl,jk,l->i", [2, 3], [4, 5], [3, 4], [5]],
    ["bi,bj,bij->b", [2, 3], [2, 4], [2, 3, 4]],
    ["ij,jk", [2, 3], [4, 4]],
    ["ii", [1, 3]],
    ["ij", [2, 3], [2, 3]],
    ["ijk", [2, 3]],
    ["i", [2, 3]],
    ["ij->k", [2, 3]],
    ["ij->ii", [2, 3]],
    ["...i->i", [2, 3]],
    ["i1", [2, 3]],
    ["i..j", [2, 3]],
    ["ij->i->j", [2, 3]],
]:
    record("einsum", subscripts, *(small(f32, shape) for shape in shapes))
for left, right in [("int8", "int8"), ("bool", "bool"), ("int32", c64)]:
    record("einsum", "ij,jk->k", small(left, [2, 3]), small(right, [3, 4]))
record("einsum", "ij,kj", views(f32)[4], views(f32)[7])

# The rest of the fft extension.
for name in ["fftn", "ifftn", "rfftn", "irfftn"]:
    x = small(f32 if name == "rfftn" else c64, [3, 4])
    for options in [{}, {"axis": [0], "norm": "ortho"}, {"n": [6]}]:
        record(name, x, **options)
for options in [{}, {"n": 5, "norm": "forward"}, {"axis": 0, "norm": "ortho"}, {"norm": "none"}]:
    record("hfft", small(c64, [3, 4]), **options)
    record("ihfft", small(f32, [3, 4]), **options)
record("ihfft", small(c64, [3, 4]))
for name in ["fftfreq", "rfftfreq"]:
    for n, options in [(1, {}), (6, {}), (7, {"d": 0.1}), (4, {"dtype": f32}), (2.5, {})]:
        record(name, n, **options)
for name in ["fftshift", "ifftshift"]:
    for x, options in [(small(c64, [3, 4, 5]), {}), (cube.flip(), {"axis": 1}), (cube, {"axis": [0, -1]}), (small(f32, [0, 3]), {})]:
        record(name, x, **options)

save(here / "algebra.br")
