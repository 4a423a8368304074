"""Records NumPy's transforms in fft.br. Run it with `npm run record:numpy`."""

import pathlib
import sys
import warnings

import numpy as np

here = pathlib.Path(__file__).parent
sys.path.append(str(here / "../../../array/test/numpy/record"))

from cases import case, given
from packing import save
from terms import apply, source_of
from values import DTYPES, small, views

CALLS = ["fft", "ifft", "rfft", "irfft"]


def transform(name, x, **options):
    """Records a call. Lists for `axis` or `n` mean NumPy's function of several axes."""

    def evaluate(x):
        axis, n, norm = (options.get(key) for key in ["axis", "n", "norm"])
        if isinstance(axis, list) or isinstance(n, list):
            return getattr(np.fft, f"{name}n")(x, n, axis, norm)
        result = getattr(np.fft, name)(x, n, -1 if axis is None else axis, norm)
        # Alone among the transforms, NumPy's irfft rounds back to float16.
        return result.astype("float32") if result.dtype == "float16" else result

    # With `ulps`, the values are worked out in long double.
    case(apply(name, f"{name}({source_of(x)}, {source_of(options)})", evaluate, x), ulps=1)


def signal(name, shape, double=False):
    real, complex = ("float64", "complex128") if double else ("float32", "complex64")
    return small(real if name == "rfft" else complex, shape)


warnings.simplefilter("ignore")
for name in CALLS:
    for dtype in DTYPES:
        transform(name, small(dtype, [2, 6]))
    for length in [1, 2, 3, 4, 5, 7, 8, 9, 11, 13, 16, 22, 30, 49, 97, 131]:
        for double in [False, True]:
            transform(name, signal(name, [2, length], double), n=length)
    for norm in ["backward", "ortho", "forward"]:
        transform(name, signal(name, [3, 5]), norm=norm)
        transform(name, signal(name, [3, 5], True), norm=norm, axis=[0, 1], n=[4, 7])
    for x in views("float32" if name == "rfft" else "complex64"):
        for axis in [0, 1, [0, 1]]:
            transform(name, x, axis=axis)
    for axis in [0, 1, -1, [1], [0, 2], [2, 0], [1, 0], [1, 2], [0, 1, 2], [2, 0, 1]]:
        transform(name, signal(name, [3, 4, 5]), axis=axis)
    for axis, n in [(0, 1), (0, 2), (1, 3), (1, 11), (2, 8), (2, 9), ([2, 0], [3, 5]), ([0, 1], [-1, 1]), ([0, 2], [1, -1])]:
        transform(name, signal(name, [3, 4, 5]), axis=axis, n=n)
    transform(name, signal(name, [3, 4, 5]), n=[2, 6])
    transform(name, signal(name, [1, 1, 1]), n=[1, 1, 1])
    for axis in [[0, 1, 2, 3], [0, 1, 2, 3, 4], [4, 1, 3, 0]]:
        transform(name, signal(name, [2, 3, 2, 2, 3]), axis=axis)

    for shape in [[], [0], [1], [0, 4], [4, 0], [2, 0, 4]]:
        transform(name, signal(name, shape))
    # NumPy's irfft of no frequencies reads memory that it never wrote.
    if name != "irfft":
        transform(name, signal(name, [2, 0]), n=4)
    for options in [{"n": 0}, {"n": -1}, {"n": 2.5}, {"axis": 2}, {"axis": -3}, {"norm": "none"}, {"n": [1, 2, 3]}]:
        transform(name, signal(name, [3, 5]), **options)
    transform(name, signal(name, [3, 5]), axis=[0, 1], n=[4])

for value in [1e30, np.nan]:
    ignored = given(f"ignored_{value:.0e}".replace("+", ""), "complex64", [complex(1, value), 2 - 1j, complex(3, value)])
    transform("irfft", ignored)

save(here / "fft.br")
