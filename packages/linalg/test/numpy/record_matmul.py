"""Records NumPy's matrix products in matmul.br. Run it with `npm run record:numpy`."""

import pathlib
import sys
import warnings

import numpy as np

here = pathlib.Path(__file__).parent
sys.path.append(str(here / "../../../array/test/numpy/record"))

from cases import case
from packing import save
from terms import apply, source_of
from values import COMPLEX, DTYPES, FLOATS, scattered, small, views


def product(topic, a, b, ulps=0, **options):
    source = f"matmul({source_of(a)}, {source_of(b)}, {source_of(options)})"
    case(apply(topic, source, lambda a, b, options: np.matmul(a, b, **options), a, b, options), ulps)


def operands(left, right, a="float32", b="float32"):
    return small(a, left, "left"), small(b, right, "right")


warnings.simplefilter("ignore")
shapes = [[], [0], [1], [3], [0, 3], [3, 0], [1, 3], [3, 1], [3, 3], [2, 3, 3], [0, 3, 3], [4, 1, 1, 3], [4, 1, 3, 2]]
for left in shapes:
    for right in shapes:
        product("shapes", *operands(left, right))
for left, right in [([2, 5, 7], [7, 9]), ([9, 1, 7], [7, 9]), ([3, 1, 9, 7], [2, 7, 9]), ([9, 0], [0, 9])]:
    product("shapes", *operands(left, right))

for a, b in zip(views("float32", "left"), views("float32", "right")[::-1]):
    product("views", a, b.T)
    product("views", a.T, b)
    product("views", a.slice([], 1), b)
    product("views", a, b.slice(2))

# Whole numbers wrap, and floats round.
for dtype in DTYPES:
    product("types", scattered(dtype, [9, 13]), scattered(dtype, [13, 10]), ulps=4 if dtype in FLOATS + COMPLEX else 0)
mixtures = [("int8", "uint8"), ("bool", "float16"), ("int32", "float32"), ("float16", "bfloat16"), ("float64", "complex64")]
for a, b in mixtures:
    product("types", *operands([2, 3], [3, 2], a, b))
product("types", *operands([2, 0], [0, 2], "int8", "float32"))
for a in ["bool", "int8", "float64", "complex64"]:
    for dtype in ["uint8", "int32", "float32"]:
        product("types", *operands([2, 3], [3, 2], a, a), dtype=dtype)

for a in DTYPES:
    for b in DTYPES:
        product("promotion", *operands([0, 3], [3, 2], a, b))

save(here / "matmul.br")
