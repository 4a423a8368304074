"""Linear algebra in CuPy or in PyTorch: the cases of src/solvers/cases.ts, by the part of each name before its colon.

Arguments: "cupy" or "torch", and the job as JSON.
"""

import importlib
import sys

from cases import device, job, load_peer, measure_cases

peer = load_peer(sys.argv[1])
xp, linalg, fft = peer.xp, peer.xp.linalg, peer.xp.fft
is_torch = sys.argv[1] == "torch"
if is_torch:
    xp.set_float32_matmul_precision("highest")


def either(cupy, torch):
    return torch if is_torch else cupy


in_double = either({}, {"device": device, "dtype": xp.float64})


def solve_lower(a, b):
    if is_torch:
        return linalg.solve_triangular(a, b, upper=False)
    scipy = importlib.import_module("scipy.linalg" if job.cpuPeers else "cupyx.scipy.linalg")
    return scipy.solve_triangular(a, b, lower=True)


cases = {
    "solve": linalg.solve,
    "solveTriangular": solve_lower,
    "inv": linalg.inv,
    "det": linalg.det,
    "slogdet": lambda a: linalg.slogdet(a)[1],
    "cholesky": linalg.cholesky,
    "qr": lambda a: linalg.qr(a)[0],
    # PyTorch's fails on the batch of 100,000, so CuPy is the only peer there.
    "eigh": lambda a: linalg.eigh(a)[0],
    "eigvalsh": linalg.eigvalsh,
    "svd": lambda a: linalg.svd(a)[1],
    "svdvals": either(lambda a: linalg.svd(a, compute_uv=False), lambda a: linalg.svdvals(a)),
    "pinv": linalg.pinv,
    "matrixRank": linalg.matrix_rank,
    # PyTorch's only method on a GPU assumes full rank, and finds no singular values.
    "lstsq": either(lambda a, b: linalg.lstsq(a, b, rcond=None)[0], lambda a, b: linalg.lstsq(a, b, driver="gels")[0]),
    "matrixPower": lambda a: linalg.matrix_power(a, 5),
    "matrixNorm": lambda a: linalg.norm(a, 1),
    "vectorNorm": linalg.norm,
    "trace": xp.trace,
    "tensordot": lambda a, b: xp.tensordot(a, b, ([0], [1])),
    "outer": lambda a: xp.outer(a, a),
    "cross": either(xp.cross, lambda a, b: linalg.cross(a, b)),
    "einsum": lambda q, k: xp.einsum("bqhd,bkhd->bhqk", q, k),
    **{name: getattr(fft, name) for name in ["fftn", "ifftn", "rfftn", "irfftn", "hfft", "fftshift", "ifftshift"]},
    # PyTorch only marks a result as conjugated.
    "ihfft": either(fft.ihfft, lambda x: fft.ihfft(x).resolve_conj()),
    "fftfreq": lambda x: fft.fftfreq(len(x), **in_double),
    "rfftfreq": lambda x: fft.rfftfreq(len(x), **in_double),
}

measure_cases(peer, lambda name: cases[name.split(":")[0]])
