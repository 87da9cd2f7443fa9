"""Operations on lanes, and the decorators for kernels that use them."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from cmax_ros.arm.collision.simd.tracing import (
    DOUBLE,
    FLOAT,
    LONG,
    VECTOR,
    WIDTH,
    Function,
    Lanes,
    Value,
    alike,
    intrinsic,
    traced,
)
from cmax_ros.compiled import borrowing


def inner(function: Function) -> Function:
    """Compile a function that only kernels call. It may take lanes, and may not allocate."""
    return borrowing(function, from_python=False)


@traced
def spread(number: Lanes) -> Lanes:
    """Return `number` in every lane."""
    return Value(number.builder, number.widened(VECTOR))


@traced
def double(number: Lanes) -> Lanes:
    """Return a single number in double precision."""
    return Value(number.builder, number.widened(DOUBLE))


@traced
def lane_numbers(first: Lanes) -> Lanes:
    """Return first, first + 1, ... first + 7."""
    return spread(first) + Value(first.builder, VECTOR([float(k) for k in range(WIDTH)]))


@traced
def lane(lanes: Lanes, index: Any) -> Any:
    """Return one lane, as a double; of a tuple, that lane of each member."""
    if isinstance(lanes, tuple):
        return tuple(lane(member, index) for member in lanes)
    return double(Value(lanes.builder, lanes.builder.extract_element(lanes.value, index.value)))


@traced
def with_lane(lanes: Lanes, index: Any, number: Any) -> Lanes:
    """Return `lanes` with lane `index` set to `number`."""
    builder = lanes.builder
    return Value(builder, builder.insert_element(lanes.value, number.widened(FLOAT), index.value))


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
    """Return `then` in each lane in which a < b, and `otherwise` in the rest."""
    builder, a, b, then, otherwise = alike(a, b, then, otherwise)
    return Value(builder, builder.select(builder.fcmp_ordered("<", a, b), then, otherwise))


@traced
def minimum(a: Lanes, b: Lanes) -> Lanes:
    return if_below(a, b, a, b)


@traced
def maximum(a: Lanes, b: Lanes) -> Lanes:
    return if_below(b, a, a, b)


@traced
def below(a: Lanes, b: Lanes) -> Any:
    """Return an integer with one bit set for each lane in which a < b."""
    builder, a, b = alike(a, b)
    bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(WIDTH))
    return Value(builder, builder.zext(bits, LONG))


@traced
def lowest_bit(bits: Any) -> Any:
    """Return the position of the lowest set bit."""
    return Value(bits.builder, bits.builder.cttz(bits.value, ir.IntType(1)(1)))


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
    return lowest_bit(Value(builder, builder.not_(below(least(lanes), lanes).value)))


@intrinsic
def floats(typing_context: Any, pointer: Any) -> Any:
    """View a run of lanes as the floats in them."""

    def cast(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], FLOAT.as_pointer())

    return types.CPointer(types.float32)(pointer), cast


@intrinsic(prefer_literal=True)
def stack(typing_context: Any, example: Any, count: Any) -> Any:
    """Return unset room for a constant `count` of values like `example`, until the caller ends."""
    kind = types.unliteral(example)

    def allocate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        with builder.goto_entry_block():
            return builder.alloca(context.get_data_type(kind), size=count.literal_value)

    return types.CPointer(kind)(example, count), allocate
