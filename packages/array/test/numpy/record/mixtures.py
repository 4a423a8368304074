"""Seeded mixtures of operations, dtypes, shapes and views, which find what no list thought of."""

import math

from cases import case
from terms import after, cu, fused
from values import *

# Around the sizes of vectors, warps, tiles and blocks.
LENGTHS = [1, 2, 3, 4, 5, 8, 15, 16, 17, 31, 32, 33, 64, 100, 127, 128, 129, 256, 257, 1000, 1024, 1025, 4096, 4099]


def random_shape(draw, max_size):
    while True:
        shape = [
            draw.choice([draw.choice(LENGTHS), draw.randint(1, 6), draw.randint(1, max_size)])
            for _ in range(draw.randint(1, 4))
        ]
        if max_size // 100 < math.prod(shape) <= max_size:
            return shape


def random_view(draw, dtype, shape, name, may_repeat=True):
    """An input, and a view of it with this shape."""
    order = draw.sample(range(len(shape)), len(shape)) if draw.random() < 0.4 else list(range(len(shape)))
    # How each axis is cut from a longer one: its length there, and the slice.
    cuts = [
        draw.choice(
            [(n, [])] * 6
            + [(n, [None, None, -1]), (n + 1, [1]), (n + 4, [0, n]), (2 * n, [1, None, 2])]
            + [(1, [])] * may_repeat
        )
        for n in (shape[axis] for axis in order)
    ]
    whole = small(dtype, [length for length, _ in cuts], name)
    view = whole.slice(*(cut for _, cut in cuts)).transpose([order.index(axis) for axis in range(len(shape))])
    return whole, view.broadcastTo(shape) if may_repeat else view


def mixture(draw, max_size):
    shape, dtype = random_shape(draw, max_size), draw.choice(NUMPY_DTYPES)
    x = random_view(draw, dtype, shape, "small")[1]
    y = random_view(draw, draw.choice([dtype, draw.choice(NUMPY_DTYPES)]), shape, "other")[1]
    whole, target = random_view(draw, dtype, shape, "target", may_repeat=False)
    axis = draw.randrange(len(shape))
    axes = draw.sample(range(len(shape)), draw.randint(1, len(shape)))
    # Sums of halves would round, and differently in NumPy.
    wide = {"dtype": "float32"} if dtype == "float16" else {}
    choices = [
        x.add(y),
        cu.where(x.gt(y), x, y),
        after(target.maximum(x, out=target), whole),
        after(target.assign(x), whole),
        x.sum(axis=axes, **wide),
        x.min(axis=axes),
        x.argmax(axis=axis),
        x.cumsum(axis=axis, **wide),
        x.sort(axis=axis),
        x.argsort(axis=axis, descending=True),
        x.topk(draw.randint(1, min(shape[axis], 300)), axis=axis),
        x.take(small("int16", [7], "other"), axis=axis, mode="wrap"),
        x.select(y.gt(2)),
        cu.concatenate([x, y], axis=axis),
    ]
    case(draw.choice(choices))


def random_formula(draw, depth):
    """A function of three arrays and a number, made of operations that are exact."""
    if depth == 0:
        place = draw.randrange(3)
        return lambda *args: args[place]
    name = draw.choice("add sub mul floorDiv mod maximum lt logicalOr astype where".split())
    left, right = random_formula(draw, depth - 1), random_formula(draw, draw.randrange(depth))
    right = draw.choice([right, right, lambda *args: args[3], lambda *args: 2])
    if name == "astype":
        dtype = draw.choice(["bool", "float16", "float32", "float64"])
        return lambda *args: left(*args).astype(dtype)
    if name == "where":
        return lambda *args: cu.where(args[0].gt(0), left(*args), right(*args))
    return lambda *args: getattr(left(*args), name)(right(*args))


def fusion(draw, max_size):
    shape = random_shape(draw, max_size)
    shapes = [shape, shape[draw.randrange(len(shape)) :], [draw.choice([1, length]) for length in shape]]
    dtypes = draw.choices([dtype for dtype in NUMPY_DTYPES if dtype not in COMPLEX], k=3)
    arrays = [random_view(draw, *each)[1] for each in zip(dtypes, shapes, ["small", "other", "target"])]
    first, second = random_formula(draw, 3), random_formula(draw, 2)
    closing, axis = draw.choice(["max", "argmin", "any"]), draw.choice([{}, {"axis": -1}, {"axis": 0}])
    function = draw.choice(
        [
            first,
            lambda *args: [first(*args), second(*args)],
            lambda *args: [second(*args), getattr(first(*args), closing)(**axis)],
        ]
    )
    case(fused(function, *arrays, draw.choice([3, 0.5, True])), any_zero=True)


def record():
    draw = draws("mixtures")
    for _ in range(400):
        mixture(draw, 30000)
    for _ in range(100):
        fusion(draw, 200)
