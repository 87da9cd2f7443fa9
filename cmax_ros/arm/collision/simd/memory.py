"""Raw memory in kernels: tables inside a byte array, and calls through an address.

A *handle* is an array of bytes that begins with 64-bit words. Word 0 is a kernel's address, and
the others give the byte offset and the number of rows of each table.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.np.arrayobj import populate_array

from cmax_ros.arm.collision.simd.tracing import LONG, intrinsic

_DOUBLES = types.CPointer(types.float64)
# Of the kernel that a handle names: (handle, doubles, doubles, a double, an integer) → an integer.
_SIGNATURE = types.int64(
    types.CPointer(types.uint8), _DOUBLES, _DOUBLES, types.float64, types.int64
)


def _word(builder: ir.IRBuilder, handle: Any, index: int) -> Any:
    words = builder.bitcast(handle, LONG.as_pointer())
    return builder.load(builder.gep(words, [LONG(index)]))


def table_reader(record: np.dtype, word: int) -> Any:
    """Make the function by which kernels get, from a handle's address, the table at `word`."""
    size = LONG(record.itemsize)
    kind = types.Array(numba.from_dtype(record), 1, "C")

    def view(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        start = builder.gep(values[0], [_word(builder, values[0], word)])
        data = builder.bitcast(start, array.data.type)
        populate_array(array, data, [_word(builder, values[0], word + 1)], [size], size, None)
        return array._getvalue()

    return intrinsic(lambda typing_context, handle: (kind(handle), view))


@intrinsic
def address(typing_context: Any, array: Any) -> Any:
    """Return a pointer to a contiguous array's first element."""

    def data(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return (types.CPointer(array.dtype)(array), data) if array.layout == "C" else None


def entry_point(function: Any) -> int:
    """Compile the kernel `function`, or load it, and return its address for a handle's word 0."""
    compiled = function.get_compile_result(_SIGNATURE)
    return int(types.CompileResultWAP(compiled).__wrapper_address__())


@intrinsic
def call_entry_point(
    typing_context: Any, handle: Any, a: Any, b: Any, number: Any, integer: Any
) -> Any:
    """Call a handle's kernel by its address, which spares each caller compiling it again."""

    def call(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(LONG, [value.type for value in values])
        target = builder.inttoptr(_word(builder, values[0], 0), kind.as_pointer())
        return builder.call(target, values)

    return _SIGNATURE, call
