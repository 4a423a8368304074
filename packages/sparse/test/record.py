"""Writes the files in recorded/, with SciPy."""

from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

folder = Path(__file__).parent / "recorded"
folder.mkdir(exist_ok=True)
rng = np.random.default_rng(1)

dense = np.array([[1, 0, 2, 0, 0, 3], [0, 0, 0, 0, 0, 0], [0, 4, 0, 0, 5, 0], [6, 0, 0, 7, 0, 0]], "float32")
for name in "csr", "csc", "coo", "dia":
    sparse.save_npz(folder / f"{name}.npz", sparse.csr_array(dense).asformat(name), compressed=name != "csc")
sparse.save_npz(folder / "bsr.npz", sparse.bsr_matrix(dense, blocksize=(2, 3)))
untidy = ([3, 1, 1, 1, 5, 4, 7, 6], [5, 2, 0, 2, 4, 1, 3, 0], [0, 4, 4, 6, 8])
sparse.save_npz(folder / "untidy.npz", sparse.csr_matrix(untidy, shape=dense.shape, dtype="float32"))
sparse.save_npz(folder / "empty.npz", sparse.csr_array((3, 2)))
sparse.save_npz(folder / "cube.npz", sparse.coo_array(np.ones((2, 2, 2))))

cases = {}


def values(dtype, *shape):
    whole = rng.integers(-4, 5, shape)
    if dtype == "bool":
        return whole > 0
    return (whole + 1j * rng.integers(-4, 5, shape) if "complex" in dtype else whole).astype(dtype)


for dtype in "bool", "int8", "int64", "float32", "float64", "complex64":
    rows, columns, data = rng.integers(0, 6, 30), rng.integers(0, 5, 30), values(dtype, 30)
    if dtype == "float64":
        data[:2] = np.nan, np.inf
    a = sparse.coo_array((data, (rows, columns)), shape=(7, 5)).tocsr()
    x = values(dtype, 5, 3)
    case = dict(rows=rows, columns=columns, values=data, x=x, product=a @ x, dense=a.toarray(), diagonal=a.diagonal())
    for prefix, each in ("", a), ("T.", a.T.tocsr()):
        case |= {prefix + name: getattr(each, name) for name in ("data", "indices", "indptr")}
    cases |= {f"{dtype} {name}": array for name, array in case.items()}

line = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(6, 6))
poisson = sparse.kronsum(line, line).toarray()
weights = np.logspace(0, 2, 36)
twist = 0.2j * (np.eye(36, k=1) - np.eye(36, k=-1))
systems = {"poisson": poisson, "hermitian": poisson + twist, "scaled": weights[:, None] * poisson * weights}
for name, a in systems.items():
    b, steps = rng.standard_normal(36).astype(a.dtype), []
    x, _ = cg(a, b, rtol=1e-6, M=np.diag(1 / a.diagonal()) if name == "scaled" else None, callback=steps.append)
    cases |= {f"{name} a": a, f"{name} b": b, f"{name} x": x, f"{name} iterations": len(steps)}

np.savez_compressed(folder / "cases.npz", **cases)
