"""Dtypes as C++ names and numbers them."""

from __future__ import annotations

from ..errors import suggest

# The position of a name is its number in `ScalarType`.
EXECUTORCH = (
    *("Byte", "Char", "Short", "Int", "Long", "Half", "Float", "Double"),
    *("ComplexHalf", "ComplexFloat", "ComplexDouble", "Bool", "QInt8", "QUInt8", "QInt32", "BFloat16"),
    *("QUInt4x2", "QUInt2x4", "Bits1x8", "Bits2x4", "Bits4x2", "Bits8", "Bits16"),
    *("Float8_e5m2", "Float8_e4m3fn", "Float8_e5m2fnuz", "Float8_e4m3fnuz", "UInt16", "UInt32", "UInt64"),
)
LIBTORCH = (
    *EXECUTORCH,
    *(f"{kind}{bits}" for kind in ("UInt", "Int") for bits in range(1, 8)),
    *("Float8_e8m0fnu", "Float4_e2m1fn_x2", "BComplex32"),
)
INEXACT = frozenset(
    name for name in LIBTORCH if any(part in name for part in ("Float", "Half", "Double", "Complex"))
)

_PYTHON_NAMES = {
    "uint8": "Byte",
    "int8": "Char",
    "int16": "Short",
    "int32": "Int",
    "int64": "Long",
    "float16": "Half",
    "float32": "Float",
    "float64": "Double",
    "complex32": "ComplexHalf",
    "complex64": "ComplexFloat",
    "complex128": "ComplexDouble",
}


def dtype_fix(name: str) -> str:
    """Say what to write in place of a name that is no `ScalarType`."""
    bare = name[:100].rpartition("::")[2].lower().removeprefix("torch.")
    if meant := _PYTHON_NAMES.get(bare):
        return f"Did you mean '{meant}'?"
    return suggest(bare, LIBTORCH) or "Write the name of a ScalarType, such as Float or Long."
