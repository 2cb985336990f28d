"""The source of an inlined patch, as it will stand in its target's module."""

from __future__ import annotations

import ast
import dataclasses
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from ....pysource.bindings import Function, assigned_value
from ...planner.plan import PatchSite
from ...rewrite.layout import LINE_WIDTH, indent_unit, indentation
from ..generated_names import alias_of, module_import
from .hazards import NotInlined
from .proof import InlineProof

_OWN_MODULE = "_kiln_own"
"""A copy's local name for its own module, where each call imports that."""


@dataclass(frozen=True)
class InlinedPatch:
    """A replacement's source, ready for its target's module."""

    proof: InlineProof
    lines: list[str]
    indent: str
    """What its top lines start with."""
    imports_at_site: bool
    """Whether its own module is imported once, at the site."""

    @property
    def imports_at_call(self) -> bool:
        """Whether its own module is imported by each call instead, since importing it may be a cycle."""
        return self.proof.imports_module and not self.imports_at_site


def write_inlined(site: PatchSite, proof: InlineProof, *, imports_at_site: bool) -> InlinedPatch:
    """Return the text of a patch that is proven to keep its meaning. Raises `NotInlined` or `SourceError`."""
    home = site.target.source
    code = proof.step.code
    indent = ""
    if proof.in_place and site.target.node:
        indent = indentation(home.lines[site.target.node.lineno - 1])

    is_scripted = home.mentions("jit.script") or code.source.mentions("jit.script")
    if code.function is not None and proof.imports_module and not imports_at_site and is_scripted:
        raise NotInlined("each call would import its module, which TorchScript cannot do")
    if code.function is not None:
        lines = _function_lines(site, code.function, proof, indent, imports_at_site)
    elif proof.imports_module and not imports_at_site:
        raise NotInlined("importing its module may have effects")
    else:
        constant = assigned_value(code.node)
        assert constant is not None
        lines = [f"{site.target.qualname} = {ast.unparse(constant)}"]
    try:
        "".join(lines).encode(home.encoding)
    except UnicodeEncodeError:
        raise NotInlined(f"{home.label} is in {home.encoding}, which cannot spell it") from None
    return InlinedPatch(proof, lines, indent, imports_at_site)


def _function_lines(
    site: PatchSite, function: Function, proof: InlineProof, indent: str, imports_at_site: bool
) -> list[str]:
    # Importing libcst takes a third of a second, which a patch set that inlines nothing need not pay.
    from ...rewrite.function_copy import copy_function

    alias = alias_of(proof.step.code.module) if imports_at_site else _OWN_MODULE
    in_body = {name: f"{alias}.{name}" for name in proof.read_at_use}
    changes = dataclasses.replace(proof.changes, in_body=in_body, prologue=_prologue(proof, imports_at_site))
    unit = indent_unit(site.target.source)
    return copy_function(proof.step.code.source, function, changes, indent=indent, unit=unit)


def _prologue(proof: InlineProof, imports_at_site: bool) -> list[str]:
    """Return the statements by which each call gets at the patch's own globals."""
    module = proof.step.code.module
    statements = [f"{name} = {other}" for name, other in proof.renamed.items()]
    if proof.hidden_builtins:
        statements.append(_from_import("builtins", proof.hidden_builtins))
    if imports_at_site:
        return statements + [f"{name} = {alias_of(module)}.{name}" for name in proof.borrowed]
    if proof.borrowed:
        statements.append(_from_import(module, proof.borrowed))
    if proof.read_at_use:
        statements.append(f"import {module} as {_OWN_MODULE}")
    elif proof.imports_module and not proof.borrowed:
        statements.append(f"{module_import(module)}  # for its effects")
    return statements


def _from_import(module: str, names: Sequence[str]) -> str:
    listed = ", ".join(names)
    statement = f"from {module} import {listed}"
    if len(statement) <= LINE_WIDTH:
        return statement
    rows = textwrap.wrap(listed, LINE_WIDTH, break_long_words=False)
    return f"from {module} import (\n    " + "\n    ".join(rows) + ",\n)"
