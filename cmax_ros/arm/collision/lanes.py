"""Eight float32 values that numba treats as one number, so that each operation is one instruction.

`traced` functions are plain arithmetic on lanes, floats and tuples of them. They run once, while
their caller compiles, and leave their instructions in its place: no call, and no compile of their
own. A record's array field arrives as nested tuples, with any last axis of eight as lanes.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from cmax_ros.compiled import kernel

WIDTH = 8
Lanes = Any  # eight floats or, where the sense allows, one
Function = TypeVar("Function", bound=Callable[..., Any])

_FLOAT, _DOUBLE, _INT, _LONG = ir.FloatType(), ir.DoubleType(), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_FLOAT, WIDTH)
_FAST = ("contract", "nnan", "nsz")


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


LANES = _LanesType()
_TYPES = {_VECTOR: LANES, _FLOAT: types.float32, _DOUBLE: types.float64, _LONG: types.int64}
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _binary(instruction: str, swapped: bool = False) -> Callable[..., "_Value"]:
    def emit(self: "_Value", other: Any) -> "_Value":
        builder, *operands = _alike(other, self) if swapped else _alike(self, other)
        return _Value(builder, getattr(builder, instruction)(*operands, flags=_FAST))

    return emit


class _Value:
    """A number inside a traced function."""

    def __init__(self, builder: ir.IRBuilder, value: Any) -> None:
        self.builder, self.value = builder, value

    __add__, __radd__ = _binary("fadd"), _binary("fadd", swapped=True)
    __sub__, __rsub__ = _binary("fsub"), _binary("fsub", swapped=True)
    __mul__, __rmul__ = _binary("fmul"), _binary("fmul", swapped=True)
    __truediv__ = _binary("fdiv")

    def call(self, name: str) -> "_Value":
        kind = self.value.type
        suffix = {_VECTOR: "v8f32", _FLOAT: "f32", _DOUBLE: "f64"}[kind]
        function = cgutils.get_or_insert_function(
            self.builder.module, ir.FunctionType(kind, [kind]), f"llvm.{name}.{suffix}"
        )
        return _Value(self.builder, self.builder.call(function, [self.value]))

    def shuffled(self, order: list[int]) -> "_Value":
        mask = ir.Constant(ir.VectorType(_INT, WIDTH), order)
        return _Value(self.builder, self.builder.shuffle_vector(self.value, self.value, mask))

    def widened(self, kind: Any) -> Any:
        builder, value = self.builder, self.value
        if value.type == kind:
            return value
        if kind == _VECTOR:
            first = builder.insert_element(kind(ir.Undefined), self.widened(_FLOAT), _INT(0))
            return _Value(builder, first).shuffled([0] * WIDTH).value
        if isinstance(value.type, ir.IntType):
            return builder.sitofp(value, kind)
        return builder.fpext(value, kind) if kind == _DOUBLE else builder.fptrunc(value, kind)


def _alike(*numbers: Any) -> tuple[Any, ...]:
    """Return the builder, then `numbers` as values of the widest type among them."""
    values = [number for number in numbers if isinstance(number, _Value)]
    kinds = [value.value.type for value in values]
    kind = next(kind for kind in (_VECTOR, _DOUBLE, _FLOAT) if kind in kinds)
    builder = values[0].builder
    wrapped = [n if isinstance(n, _Value) else _Value(builder, _DOUBLE(n)) for n in numbers]
    return builder, *(value.widened(kind) for value in wrapped)


def _enter(context: Any, builder: ir.IRBuilder, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        items = zip(kind, cgutils.unpack_tuple(builder, value, len(kind)), strict=True)
        return tuple(_enter(context, builder, *item) for item in items)
    if isinstance(kind, types.NestedArray):
        return _load(builder, context.make_array(kind)(context, builder, value).data, kind.shape)
    return _Value(builder, value)


def _load(builder: ir.IRBuilder, pointer: Any, shape: tuple[int, ...]) -> Any:
    if shape in ((), (WIDTH,)):
        typed = builder.bitcast(pointer, (_VECTOR if shape else _FLOAT).as_pointer())
        return _Value(builder, builder.load(typed, align=4))
    stride = shape[1] if len(shape) > 1 else 1
    rows = (builder.gep(pointer, [_INT(row * stride)]) for row in range(shape[0]))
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


def borrowing(function: Function) -> Function:
    """Compile a kernel that makes and returns no array, and so need count no references."""
    return kernel(function, _nrt=False, no_cfunc_wrapper=True)


def inner(function: Function) -> Function:
    """Compile a function that only kernels call. It may take lanes, and may not allocate."""
    return kernel(function, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)


@traced
def spread(number: Lanes) -> Lanes:
    """Return `number` in every lane."""
    return _Value(number.builder, number.widened(_VECTOR))


@traced
def double(number: Lanes) -> Lanes:
    return _Value(number.builder, number.widened(_DOUBLE))


@traced
def lane_numbers(first: Lanes) -> Lanes:
    """Return first, first + 1, ... first + 7."""
    return spread(first) + _Value(first.builder, _VECTOR([float(k) for k in range(WIDTH)]))


@traced
def lane(lanes: Lanes, index: Any) -> Any:
    """Return one lane, as a double; of a tuple, that lane of each member."""
    if isinstance(lanes, tuple):
        return tuple(lane(member, index) for member in lanes)
    return double(_Value(lanes.builder, lanes.builder.extract_element(lanes.value, index.value)))


@traced
def with_lane(lanes: Lanes, index: Any, number: Any) -> Lanes:
    builder = lanes.builder
    return _Value(builder, builder.insert_element(lanes.value, number.widened(_FLOAT), index.value))


@traced
def sqrt(number: Lanes) -> Lanes:
    return number.call("sqrt")


@traced
def magnitude(number: Lanes) -> Lanes:
    return number.call("fabs")


@traced
def rounded(number: Lanes) -> Lanes:
    return number.call("rint")


@traced
def if_below(a: Lanes, b: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    builder, a, b, then, otherwise = _alike(a, b, then, otherwise)
    return _Value(builder, builder.select(builder.fcmp_ordered("<", a, b), then, otherwise))


@traced
def minimum(a: Lanes, b: Lanes) -> Lanes:
    return if_below(a, b, a, b)


@traced
def maximum(a: Lanes, b: Lanes) -> Lanes:
    return if_below(b, a, a, b)


@traced
def below(a: Lanes, b: Lanes) -> Any:
    """Return an integer with one bit set for each lane in which a < b."""
    builder, a, b = _alike(a, b)
    bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(WIDTH))
    return _Value(builder, builder.zext(bits, _LONG))


@traced
def lowest_bit(bits: Any) -> Any:
    """Return the position of the lowest set bit."""
    return _Value(bits.builder, bits.builder.cttz(bits.value, ir.IntType(1)(1)))


def _across(combine: Callable[[Lanes, Lanes], Lanes], lanes: Lanes) -> Lanes:
    for distance in (1, 2, 4):
        lanes = combine(lanes, lanes.shuffled([k ^ distance for k in range(WIDTH)]))
    return lanes


@traced
def least(lanes: Lanes) -> Lanes:
    """Return the smallest lane, in every lane."""
    return _across(minimum, lanes)


@traced
def greatest(lanes: Lanes) -> Lanes:
    """Return the largest lane, in every lane."""
    return _across(maximum, lanes)


@traced
def least_lane(lanes: Lanes) -> Any:
    """Return the index of the first smallest lane."""
    builder = lanes.builder
    return lowest_bit(_Value(builder, builder.not_(below(least(lanes), lanes).value)))


@intrinsic
def floats(typing_context: Any, pointer: Any) -> Any:
    """View a run of lanes as the floats in them."""

    def cast(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], _FLOAT.as_pointer())

    return types.CPointer(types.float32)(pointer), cast


@intrinsic(prefer_literal=True)
def stack(typing_context: Any, example: Any, count: Any) -> Any:
    """Return unset room for a constant `count` of values like `example`, until the caller ends."""
    kind = types.unliteral(example)

    def allocate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        with builder.goto_entry_block():
            return builder.alloca(context.get_data_type(kind), size=count.literal_value)

    return types.CPointer(kind)(example, count), allocate
