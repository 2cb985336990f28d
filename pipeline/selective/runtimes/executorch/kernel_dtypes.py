"""What ExecuTorch's kernels ask the dtype header: under which names, and for which dtypes.

A kernel asks for the dtypes of its tensors, and for the one that it computes in. This is of `READ_KERNELS`.
"""

from __future__ import annotations

from collections.abc import Set

from ...dtypes import INEXACT

LAMBDA = "operator()"
"""The name of the kernels that ask under `__func__`, inside a lambda."""

_IN_A_LAMBDA = """
    acos acosh as_strided_copy asin asinh atan atanh ceil cos cosh erf exp expm1 floor isinf isnan log log10
    log1p log2 ones reciprocal rsqrt sin sinh split_with_sizes_copy sqrt t_copy tan tanh transpose_copy
    tril trunc
"""
# Those that ask under another operator's name, or a misspelt one.
_OTHER_NAMES = {
    "_native_batch_norm_legit.out": "native_batch_norm_legit_no_training.out",
    "_native_batch_norm_legit_no_training.out": "native_batch_norm_legit_no_training.out",
    "_to_copy.out": "to_copy",
    "div.Scalar_mode_out": "div.Scalar_out",
    "div.out_mode": "div.out",
    "embedding.out": "op_embedding.out",
    "flip.out": "flip_out",
    "glu.out": "glu",
    "index.Tensor_out": "index.Tensor",
    "mean.dtype_out": "mean.out",
    "prod.out": "prod.int_out",
    "rand.out": "randn.out",
    "upsample_bilinear2d.vec_out": "upsample_bilinear2d.out",
    "upsample_nearest2d.vec_out": "upsample_nearest2d.out",
    **{
        f"quantized_decomposed::embedding_{bits}bit.{out}": f"quantized_decomposed::embedding_xbit.{out}"
        for bits in (2, 4)
        for out in ("out", "dtype_out")
    },
}
_COMPARISONS = ("eq", "ne", "ge", "gt", "le", "lt")
_DOUBLE_FOR_INTEGERS = ("pow", "fmod")
# For integers, or for two different dtypes, even if one of them or the result is Double.
_FLOAT_BESIDE_DOUBLE = (*_COMPARISONS, *_DOUBLE_FOR_INTEGERS, "atan2", "div", "glu", "remainder", "sigmoid")
# Other tools' keys leave a scalar out, so whichever dtypes a scalar can bring are kept.
_SCALAR_DTYPES = {
    "Long": (*_COMPARISONS, "bitwise_", "div", "masked_fill", "remainder"),
    "Float": _COMPARISONS,
}


def asking_names(operator: str) -> set[str]:
    """Give the names under which an operator's kernel asks."""
    own = operator.removeprefix("aten::")
    if own.partition(".")[0] in _IN_A_LAMBDA.split():
        return {own, LAMBDA}
    return {own, _OTHER_NAMES.get(own, own)}


def asked_dtypes(operator: str, dtypes: Set[str]) -> set[str]:
    """Add to the dtypes of an operator's calls those that its kernel may convert them to."""
    base, _, overload = operator.removeprefix("aten::").partition(".")
    asked = set(dtypes)
    if "Scalar" in overload and base == "masked_fill":
        asked |= {"Bool", "Long", "Double"}
    elif "Scalar" in overload and not dtypes <= INEXACT:
        asked |= {dtype for dtype, bases in _SCALAR_DTYPES.items() if base.startswith(bases)}
    if base in _DOUBLE_FOR_INTEGERS and not dtypes <= INEXACT:
        asked.add("Double")
    if dtypes & {"Half", "BFloat16"} or ("Double" in dtypes and base in _FLOAT_BESIDE_DOUBLE):
        asked.add("Float")
    if dtypes >= {"Byte", "Char"}:
        asked.add("Short")
    if "ComplexHalf" in dtypes:
        asked.add("ComplexFloat")
    if "Double" in dtypes and "ComplexFloat" in asked:
        asked.add("ComplexDouble")
    return asked
