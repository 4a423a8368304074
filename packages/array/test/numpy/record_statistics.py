"""Records NumPy's and SciPy's answers for stores by index, statistics, searches and Sobol points, in statistics.br.

Run it with `npm run record:numpy`. statistics.test.ts replays the cases.
"""

import itertools
import json
import pathlib
import subprocess
import warnings

import numpy as np
from scipy.stats import qmc

warnings.simplefilter("ignore")
nan, inf = np.nan, np.inf
cases = []


class Term:
    """An array, and the JavaScript that makes it."""

    def __init__(self, source, value):
        self.source, self.value = source, value

    @property
    def T(self):
        return Term(f"{self.source}.T", self.value.T)

    def flip(self):
        return Term(f"{self.source}.flip()", np.flip(self.value))


def js(value):
    if isinstance(value, Term):
        return value.source
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key}: {js(each)}" for key, each in value.items()) + " }"
    return json.dumps(value)


def plain(value):
    return value.value if isinstance(value, Term) else value


def given(items, dtype="float32"):
    return Term(f"cu.array({js(items)}, '{dtype}')", np.array(items, dtype))


def mixed(shape, dtype="float32", modulus=11, offset=-5, scale=1):
    """Values in no order, with ties. statistics.test.ts has the same function."""
    index = np.arange(np.prod(shape), dtype="int64")
    values = ((index * index * 31 + index * 7919 + index // 3) % modulus + offset) * scale
    return Term(f"mixed({js(shape)}, '{dtype}', {modulus}, {offset}, {scale})", values.reshape(shape).astype(dtype))


def pairs(re, im):
    value = np.empty(re.value.shape, np.result_type(re.value, 1j))
    value.real, value.imag = re.value, im.value
    return Term(f"cu.complex({re.source}, {im.source})", value)


def encode(value):
    value = np.asarray(value)
    parts = np.stack([value.real, value.imag], -1) if value.dtype.kind == "c" else value
    items = [str(each) if abs(each) > 2**53 and value.dtype.kind in "iu" else each for each in parts.ravel().tolist()]
    items = [json.dumps(each) if isinstance(each, float) and not np.isfinite(each) else each for each in items]
    return {"dtype": value.dtype.name, "shape": value.shape, "items": items}


def case(x, method, args, options, expected, ulps=0):
    source = f"{js(x) if x else 'cu'}.{method}({', '.join(map(js, [*args, options]))})"
    named = expected if isinstance(expected, dict) else {"": expected}
    cases.append({"method": method, "source": source, "ulps": ulps, "results": {k: encode(v) for k, v in named.items()}})


def store(x, method, indices, values, ulps=0, **options):
    result, where, axis = x.value.copy(), np.asarray(plain(indices)), options.get("axis")
    target = result
    if method == "putAlongAxis":
        key = list(np.indices(result.shape, sparse=True))
        key[axis] = where
    elif axis is None:
        target, key = result.reshape(-1), [where]
    else:
        key = [slice(None)] * (axis % result.ndim) + [where]
    combine = {"add": np.add, "min": np.minimum, "max": np.maximum}.get(options.get("combine"))
    if not combine:
        target[tuple(key)] = plain(values)
    elif result.dtype.kind == "f":
        # NumPy rounds after each addition, and we only once.
        wide = target.astype(np.longdouble)
        combine.at(wide, tuple(key), plain(values))
        target[...] = wide
    else:
        combine.at(target, tuple(key), plain(values))
    case(x, method, [indices, values], options, result, ulps)


def stores():
    rows = given([[2, -1], [0, 2]], "int32")
    for options in [{}, {"combine": "add"}, {"combine": "min"}, {"combine": "max"}]:
        store(mixed([3, 4]), "put", rows, mixed([2, 2, 4], modulus=13), axis=0, **options)
        store(mixed([2, 4, 3]).T, "put", rows.T, mixed([3, 1, 2, 1], modulus=13), axis=1, **options)
        store(mixed([3, 90]), "put", [7, 88, 7], mixed([3, 3], modulus=13).T, axis=-1, **options)
        store(mixed([3, 4]), "put", mixed([0], "int32"), 1, axis=0, **options)
        for length, axis in itertools.product([5, 70], [0, 1]):
            along = mixed([2, 4], "int32", 5, -2)
            x, along = (mixed([2, length]), along) if axis else (mixed([2, length]).T, along.T)
            store(x, "putAlongAxis", along, mixed(list(along.value.shape), modulus=13), axis=axis, **options)
        store(mixed([3, 4]), "putAlongAxis", given([[1, 1]], "int32"), [7, -8], axis=1, **options)
    for dtype, combine in itertools.product(["bool", "uint8", "int16", "int64", "float16", "float64"], ["add", "min", "max"]):
        offset = 0 if dtype in ["bool", "uint8"] else -100
        modulus = 2 if dtype == "bool" else 201
        values = mixed([20], dtype, modulus, offset)
        store(mixed([2, 4], dtype, modulus, offset).T, "put", mixed([20], "int32", 7, 0), values, combine=combine)
    where = given([0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5], "int32")
    for dtype, combine in itertools.product(["float32", "float64"], ["add", "min", "max"]):
        tiny = float(np.finfo(dtype).smallest_subnormal)
        values = given([1, nan, inf, 2, -inf, inf, -inf, -inf, tiny, 2 * tiny, 3e38], dtype)
        store(given([1, 1, 1, 1, 0, nan, 7], dtype), "put", where, values, combine=combine)
    for dtype, groups in itertools.product(["float32", "float64"], [1, 37, 20011]):
        size = max(groups // 2, 9001)
        where, values = mixed([size], "int32", min(groups, 97), 0), mixed([size], dtype, 10007, -3000, 0.1)
        store(mixed([groups], dtype, 1, 0), "put", where, values, ulps=1, combine="add")
    for dtype in ["float32", "float64"]:
        x, values = pairs(mixed([3], dtype), mixed([3], dtype, 7)), pairs(mixed([9], dtype), mixed([9], dtype, 5))
        store(x, "put", mixed([9], "int32", 2, 0), values, combine="add")


def counts():
    long = mixed([20011], "int32", 301, 0)
    for x, length in [(long, 310), (mixed([9001], "int32", 1, 4), 5), (mixed([5, 7], "uint8", 9, 0).T, 70000), (given([True, False, True], "bool"), 2), (mixed([0], "int32"), 3)]:
        flat, weights = x.value.ravel(), mixed(list(x.value.shape), modulus=101, scale=0.1)
        case(x, "bincount", [length], {}, np.bincount(flat, minlength=length))
        sums = np.bincount(flat, weights.value.ravel(), length).astype("float64")
        case(x, "bincount", [length], {"weights": weights}, sums, 2)

    def histogram(x, ulps=0, **options):
        totals, edges = np.histogram(x.value, **{key: plain(each) for key, each in options.items()})
        case(x, "histogram", [], options, {"counts": totals, "edges": edges}, ulps)

    for dtype in ["float32", "float64"]:
        tenths, odd = mixed([3001], dtype, 1009, -300, 0.1), given([nan, inf, -inf, 0, 1, 0.5, 2], dtype)
        histogram(tenths)
        histogram(tenths, bins=500, range=[-10, 40])
        histogram(tenths, bins=[-20.5, 0, 0, 0.3, 70.8])
        histogram(mixed([301], dtype, 101, 10**6, 0.125), bins=37)
        histogram(odd, bins=2, range=[0, 1])
        histogram(odd, bins=given([-inf, 0.5, inf], dtype))
    histogram(mixed([9001], modulus=1), bins=256)
    histogram(mixed([0]), bins=3)
    histogram(mixed([7, 9], "uint8", 200, 0).T, bins=7)
    histogram(mixed([7, 9]).T, bins=4, range=[-2, 4], weights=mixed([9, 7], modulus=13))
    histogram(mixed([63]), bins=[0.0, 1, 5], weights=mixed([63], "int64", 13))
    histogram(mixed([63]), 2, bins=4, density=True)


def quantiles():
    def quantile(x, q=None, **options):
        names = {"keepDims": "keepdims"}
        theirs = {names.get(key, key): tuple(each) if isinstance(each, list) else each for key, each in options.items()}
        dtype = x.value.dtype if x.value.dtype.kind == "f" else "float64"
        wide = x.value.astype("float64")
        if q is None:
            case(x, "median", [], options, np.median(wide, **theirs).astype(dtype))
        else:
            case(x, "quantile", [q], options, np.quantile(wide, q, **theirs).astype(dtype), 1)

    cube = mixed([3, 4, 5], modulus=23).T
    for options in [{}, {"axis": 0}, {"axis": -1, "keepDims": True}, {"axis": [0, 2]}]:
        quantile(cube, **options)
        quantile(cube, [[0, 0.3], [0.75, 1]], **options)
    for method in ["lower", "higher", "midpoint", "nearest"]:
        quantile(mixed([5], modulus=101), [0, 0.125, 0.375, 0.4, 1], method=method)
    quantile(given([[1, nan, 3], [inf, 2, inf], [-inf, 1, 0]]), axis=1)
    quantile(given([1, inf]))
    quantile(given(4))
    quantile(mixed([2, 0]), axis=1)
    quantile(mixed([0, 2]), axis=1)
    for dtype, scale in [("float32", 0.1), ("float64", 0.1), ("float16", 0.125), ("int32", 1001), ("int8", 1)]:
        quantile(mixed([6200], dtype, 201 if dtype == "int8" else 10007, -100 if dtype == "int8" else -7000, scale))
    quantile(mixed([6201], "bool", 2, 0))
    quantile(mixed([6200], modulus=1))
    quantile(mixed([8201, 2], "float32", 100003, -50000, 0.1), [0.1234, 0.9001], axis=0)
    quantile(mixed([6200], modulus=1009), [0.1, 0.2, 0.3, 0.4])
    holed = mixed([2, 6200], modulus=1009)
    holed.value[1, 77] = nan
    quantile(Term(f"{holed.source}.put(6277, NaN)", holed.value), axis=1)


def searches():
    table, queries = given([-inf, -1, -0.0, 0, 2, 2, 2, inf, nan, nan]), given([[nan, 2, 0], [-inf, inf, 0.5]]).T
    whole = mixed([301], "int32", 97)
    ordered = Term(f"{whole.source}.sort()", np.sort(whole.value))
    for side in ["left", "right"]:
        for x, values in [(table, queries), (table, 2), (ordered, [-9, 3.5, 40, 1000]), (mixed([0]), queries), (table, mixed([0, 2]))]:
            case(x, "searchSorted", [values], {"side": side}, np.searchsorted(x.value, plain(values), side))
    sorter = Term(f"{whole.source}.argsort()", np.argsort(whole.value))
    case(whole, "searchSorted", [[3, 50]], {"sorter": sorter}, np.searchsorted(whole.value, [3, 50], sorter=sorter.value))
    complexes = pairs(mixed([12], modulus=3), given([0, 1, nan, 0, 1, 1, 0, nan, 2, 2, 0, 1]))
    for (x, values), invert in itertools.product([(queries, table.flip()), (whole, [3, 4.5, 90]), (queries, []), (complexes, complexes)], [False, True]):
        case(x, "isIn", [values], {"invert": invert}, np.isin(x.value, plain(values), invert=invert))

    x = given([[nan, -inf, 0, 0.3], [1, 2.5, 4, 9]], "float64").T
    for xp, fp in [([0, 1, 1, 4], [2, -1, 7, 0.1]), ([0, 1, 4], [inf, inf, 1]), (mixed([2], "int32", 11, 0), given([1, 5]))]:
        for options in [{}, {"left": -3, "right": 8}]:
            case(x, "interp", [xp, fp], options, np.interp(x.value, plain(xp), plain(fp), **options))
    case(mixed([9]), "interp", [[1], [3]], {"left": 0}, np.interp(mixed([9]).value, [1], [3], left=0).astype("float32"))

    everything = {"index": True, "inverse": True, "counts": True}
    for x, equal in [(table.flip(), True), (table, False), (mixed([7, 9], "int8").T, True), (mixed([6301], "int16", 97), True), (mixed([0, 2]), True), (given(3), True), (mixed([5], "bool", 2, 0), True), (complexes, False)]:
        found = np.unique(x.value, True, True, True, equal_nan=equal)
        case(x, "uniqueSync", [], {**everything, "equalNaN": equal}, dict(zip(["values", *everything], found)))
    case(whole, "uniqueSync", [], {}, {"values": np.unique(whole.value)})


def sobol():
    for count, dimensions, start in [(33, 5, 0), (2, 1024, 100_003), (3, 40, 2**24 - 2), (0, 3, 0)]:
        engine = qmc.Sobol(dimensions, scramble=False, bits=30)
        points = (engine.fast_forward(start) if start else engine).random(count)
        case(None, "sobol", [[count, dimensions], "float64"], {"start": start}, points)


for topic in [stores, counts, quantiles, searches, sobol]:
    topic()

recording = json.dumps({"generated": f"by record_statistics.py, with NumPy {np.__version__}", "cases": cases})
compress = "process.stdin.pipe(zlib.createBrotliCompress()).pipe(process.stdout)"
packed = subprocess.run(["node", "-e", compress], input=recording.encode(), stdout=subprocess.PIPE, check=True).stdout
(pathlib.Path(__file__).parent / "statistics.br").write_bytes(packed)
print(f"Recorded {len(cases)} cases in {len(packed)} bytes.")
