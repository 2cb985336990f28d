"""MindSpeed's feature classes, each of which patches only when its own flag is set."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from .values import Constant, ImportedName, Instance, Value, optional_flag

SWITCH = "is_need_apply"
"""The method that MindSpeed asks whether a feature applies."""

_PARAMETERS = ("feature_name", "optimization_level")
_DEFAULT_LEVEL = Constant(2)
_ALWAYS_ON = Constant(0)


def feature_switch(feature: Instance) -> ast.expr:
    """Make the test of a feature whose base has no source: its flag, unless its optimization level is 0."""
    name = feature.attributes.get("feature_name")
    if not isinstance(name, Constant) or feature.attributes.get("optimization_level") == _ALWAYS_ON:
        return ast.Constant(True)
    return optional_flag(name, Constant(None)).tree


def initialise_feature(
    instance: Instance, bases: Sequence[Value], given: Sequence[Value], named: dict[str, Value]
) -> None:
    """Do what `__init__` of the features' base class does, if that is one of `bases` and has no source."""
    if not any(isinstance(base, ImportedName) and base.dotted.endswith("Feature") for base in bases):
        return
    arguments = dict(zip(_PARAMETERS, given, strict=False)) | named
    match arguments.get("feature_name"):
        case Constant(value=str(name)):
            instance.attributes["feature_name"] = Constant(name.strip().replace("-", "_"))
    level = arguments.get("optimization_level", _DEFAULT_LEVEL)
    instance.attributes["optimization_level"] = level
    instance.attributes["default_patches"] = Constant(level == _ALWAYS_ON)
