"""ExecuTorch's primitive operators."""

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "neg", "ceil", "round", "trunc")
_LOGIC = ("eq", "gt", "lt", "ge", "le", "sym_max", "sym_min", "sym_float", "sym_int", "sym_not", "sym_ite")
_OTHERS = ("floordiv.int", "mod.int", "et_copy_index.tensor", "et_view.default")
PRIM_OPERATORS = frozenset(
    {
        *("aten::sym_size.int", "aten::sym_numel", "aten::_local_scalar_dense"),
        *(f"executorch_prim::{name}.Scalar" for name in (*_ARITHMETIC, *_LOGIC)),
        *(f"executorch_prim::{name}" for name in _OTHERS),
    }
)
"""The operators that the runtime registers itself, with no kernel library."""
