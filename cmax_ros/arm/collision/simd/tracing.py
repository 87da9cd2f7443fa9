"""Teach numba *lanes*: eight float32 values that one instruction works on together.

`traced` functions are plain arithmetic on lanes, floats and tuples of them. They run once, while
their caller compiles, and leave their instructions in its place: no call, and no compile of their
own. A record's array field arrives as nested tuples, with any last axis of eight as lanes.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

WIDTH = 8
intrinsic: Any = extending.intrinsic  # whose stubs do not know that it drops an argument
Lanes = Any  # eight floats or, where the sense allows, one
Function = TypeVar("Function", bound=Callable[..., Any])

FLOAT = ir.FloatType()
DOUBLE = ir.DoubleType()
INT = ir.IntType(32)
LONG = ir.IntType(64)
VECTOR = ir.VectorType(FLOAT, WIDTH)
_FAST = ("contract", "nnan", "nsz")


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


LANES = _LanesType()
_TYPES = {VECTOR: LANES, FLOAT: types.float32, DOUBLE: types.float64, LONG: types.int64}
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def _binary(instruction: str, swapped: bool = False) -> Callable[..., "Value"]:
    def emit(self: "Value", other: Any) -> "Value":
        builder, *operands = alike(other, self) if swapped else alike(self, other)
        return Value(builder, getattr(builder, instruction)(*operands, flags=_FAST))

    return emit


class Value:
    """A number inside a traced function."""

    def __init__(self, builder: ir.IRBuilder, value: Any) -> None:
        self.builder = builder
        self.value = value

    __add__ = _binary("fadd")
    __radd__ = _binary("fadd", swapped=True)
    __sub__ = _binary("fsub")
    __rsub__ = _binary("fsub", swapped=True)
    __mul__ = _binary("fmul")
    __rmul__ = _binary("fmul", swapped=True)
    __truediv__ = _binary("fdiv")

    def call(self, name: str) -> "Value":
        """Apply the LLVM intrinsic `name`, such as sqrt."""
        kind = self.value.type
        suffix = {VECTOR: "v8f32", FLOAT: "f32", DOUBLE: "f64"}[kind]
        function = cgutils.get_or_insert_function(
            self.builder.module, ir.FunctionType(kind, [kind]), f"llvm.{name}.{suffix}"
        )
        return Value(self.builder, self.builder.call(function, [self.value]))

    def shuffled(self, order: list[int]) -> "Value":
        """Return the lanes in `order`."""
        mask = ir.Constant(ir.VectorType(INT, WIDTH), order)
        return Value(self.builder, self.builder.shuffle_vector(self.value, self.value, mask))

    def widened(self, kind: Any) -> Any:
        """Return the raw value as the LLVM type `kind`."""
        builder = self.builder
        value = self.value
        if value.type == kind:
            return value
        if kind == VECTOR:
            first = builder.insert_element(kind(ir.Undefined), self.widened(FLOAT), INT(0))
            return Value(builder, first).shuffled([0] * WIDTH).value
        if isinstance(value.type, ir.IntType):
            return builder.sitofp(value, kind)
        return builder.fpext(value, kind) if kind == DOUBLE else builder.fptrunc(value, kind)


def alike(*numbers: Any) -> tuple[Any, ...]:
    """Return the builder, then `numbers` as values of the widest type among them."""
    values = [number for number in numbers if isinstance(number, Value)]
    kinds = [value.value.type for value in values]
    kind = next(kind for kind in (VECTOR, DOUBLE, FLOAT) if kind in kinds)
    builder = values[0].builder
    wrapped = [n if isinstance(n, Value) else Value(builder, DOUBLE(n)) for n in numbers]
    return builder, *(value.widened(kind) for value in wrapped)


def _enter(context: Any, builder: ir.IRBuilder, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Tuple | types.UniTuple):
        items = zip(kind.types, cgutils.unpack_tuple(builder, value, len(kind)), strict=True)
        return tuple(_enter(context, builder, *item) for item in items)
    if isinstance(kind, types.NestedArray):
        return _load(builder, context.make_array(kind)(context, builder, value).data, kind.shape)
    return Value(builder, value)


def _load(builder: ir.IRBuilder, pointer: Any, shape: tuple[int, ...]) -> Any:
    if shape in ((), (WIDTH,)):
        typed = builder.bitcast(pointer, (VECTOR if shape else FLOAT).as_pointer())
        return Value(builder, builder.load(typed, align=4))
    stride = shape[1] if len(shape) > 1 else 1
    rows = (builder.gep(pointer, [INT(row * stride)]) for row in range(shape[0]))
    return tuple(_load(builder, row, shape[1:]) for row in rows)


def _type_of(result: Any) -> Any:
    if isinstance(result, tuple):
        return types.Tuple([_type_of(item) for item in result])
    return _TYPES[result.value.type]


def _leave(context: Any, builder: ir.IRBuilder, result: Any) -> Any:
    if isinstance(result, tuple):
        items = [_leave(context, builder, item) for item in result]
        return context.make_tuple(builder, _type_of(result), items)
    return result.value


def _register(function: Callable[..., Any], *patterns: tuple[Any, ...]) -> None:
    """Teach numba `function`, for the argument types in `patterns` or else for any."""
    results: dict[tuple[Any, ...], Any] = {}

    def trace(context: Any, builder: ir.IRBuilder, kinds: Any, values: Any) -> Any:
        arguments = zip(kinds, values, strict=True)
        return function(*(_enter(context, builder, *argument) for argument in arguments))

    def generic(template: Any, kinds: tuple[Any, ...], keywords: Any) -> Any:
        kinds = tuple(types.unliteral(kind) for kind in kinds)
        if patterns and LANES not in kinds:
            return None
        if kinds not in results:  # trace into a scrap function, to see what comes out
            context = cpu_target.target_context
            signature = ir.FunctionType(ir.VoidType(), [context.get_value_type(k) for k in kinds])
            scrap = ir.Function(ir.Module(), signature, "scrap")
            builder = ir.IRBuilder(scrap.append_basic_block())
            results[kinds] = _type_of(trace(context, builder, kinds, scrap.args))
        return results[kinds](*kinds)

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        return _leave(context, builder, trace(context, builder, signature.args, values))

    template = type("Traced", (AbstractTemplate,), {"key": function, "generic": generic})
    infer_global(function, types.Function(template))
    for pattern in patterns or [(types.VarArg(types.Any),)]:
        lower_builtin(function, *pattern)(lower)


for _operator in (operator.add, operator.sub, operator.mul, operator.truediv):
    _register(_operator, (LANES, LANES), (LANES, types.Number), (types.Number, LANES))


def traced(function: Function) -> Function:
    """Let kernels and other traced functions call `function`, which must not branch."""
    _register(function)
    return function
