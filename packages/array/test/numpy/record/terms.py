"""Expressions in the API of @cu/array, which can be both printed as JavaScript and worked out by NumPy."""

import json

from meanings import AWAITED, MEANINGS, PROPERTIES


class Term:
    """`x.add(1).sum(axis=0)` on a term is the term whose source is `x.add(1).sum({ axis: 0 })`."""

    def __init__(self, source, evaluate, parts=(), operation=None):
        self.source = source
        self.evaluate = evaluate  # Is given a function from each Input to the ndarray that stands for it.
        self.parts = parts
        self.operation = operation

    def __getattr__(self, name):
        if name in PROPERTIES:
            return apply(name, f"{self.source}.{name}", PROPERTIES[name], self)
        return lambda *args, **options: call(f"{self.source}.{name}", name, (self,), args, options)


class Input(Term):
    """An array that the case is given. It has `values`, repeated to fill `shape`; bfloat16 is held as float32."""

    def __init__(self, name, dtype, values, shape):
        super().__init__(name, lambda load: load(self))
        self.dtype, self.values, self.shape = dtype, values, shape


class BigInt(int):
    """An int that JavaScript is given as a bigint."""


class Functions:
    """`cu.zeros(...)` and the rest."""

    def __getattr__(self, name):
        return lambda *args, **options: call(f"cu.{name}", name, (), args, options)


cu = Functions()


def call(callee, name, subject, args, options):
    listed = ", ".join(source_of(arg) for arg in (*args, *([options] if options else [])))
    source = f"(await {callee}({listed}))" if name in AWAITED else f"{callee}({listed})"
    return apply(name, source, lambda args, options: MEANINGS[name](*args, **options), [*subject, *args], options)


def apply(operation, source, function, *parts):
    """The term with this source whose value is `function` of the values of `parts`."""
    return Term(source, lambda load: function(*value_of(parts, load)), parts, operation)


def after(change, array):
    """`array`, once `change` has written to it."""
    return apply(change.operation, f"({change.source}, {array.source})", lambda _, result: result, change, array)


def fused(function, *args):
    """`function` of `args`, by way of `cu.fuse`."""
    names = "abcd"[: len(args)]
    body = source_of(function(*(Term(name, None) for name in names)))
    source = f"cu.fuse(({', '.join(names)}) => ({body}))({', '.join(map(source_of, args))})"
    return apply("fuse", source, lambda result: result, function(*args))


def value_of(part, load):
    if isinstance(part, Term):
        return part.evaluate(load)
    if isinstance(part, (list, tuple)):
        return [value_of(item, load) for item in part]
    if isinstance(part, dict):
        return {key: value_of(item, load) for key, item in part.items()}
    return int(part) if isinstance(part, BigInt) else part


def inputs_of(part):
    """The inputs that a term uses, by name."""
    if isinstance(part, Input):
        return {part.source: part}
    items = part.parts if isinstance(part, Term) else part.values() if isinstance(part, dict) else part
    if not isinstance(part, (Term, dict, list, tuple)):
        return {}
    return {name: found for item in items for name, found in inputs_of(item).items()}


def source_of(part):
    if isinstance(part, Term):
        return part.source
    if isinstance(part, (list, tuple)):
        return f"[{', '.join(map(source_of, part))}]"
    if isinstance(part, dict):
        return f"{{ {', '.join(f'{key}: {source_of(item)}' for key, item in part.items())} }}"
    if isinstance(part, complex):
        return source_of({"re": part.real, "im": part.imag})
    if isinstance(part, BigInt):
        return f"{int(part)}n"
    return f"'{part}'" if isinstance(part, str) else json.dumps(part)
