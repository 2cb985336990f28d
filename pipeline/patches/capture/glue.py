"""Copy the few statements that make a patch into a glue module, where the patch has no name to import."""

from __future__ import annotations

import ast
import builtins
import copy
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from types import CodeType

from ...errors import InputError
from ...formats.capture import HOME
from ...probe.capture.function_copies import ThroughModule, global_names
from ...probe.nested_code import codes_in
from ...pysource.bindings import STAR, Binding, Function, Scope, child_blocks, parameters
from ...pysource.importtime import postpones_annotations
from ...pysource.source import Source
from ..conditions.syntax import is_dotted_name
from .frames import WalkFrame

_ORIGINAL = "original"
_USES = ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL")
_SIMPLE = ast.Assign | ast.AnnAssign | ast.Import | ast.ImportFrom | ast.ClassDef | Function


def statements_behind(value: ast.expr, frame: WalkFrame) -> list[ast.stmt]:
    """List the statements of a function that an expression in it depends on. Raises `InputError`."""
    if frame.function is None:
        return []
    function = frame.function.node
    package = frame.namespace.module.package
    local = Scope(function.body, package).names
    before = list(_sure_to_run_before(value, function.body))
    needed = _names_in(value)
    found: list[ast.stmt] = []
    while more := [node for node in before if node not in found and _gives(node, needed, local, package)]:
        found += more
        needed.update(*map(_names_in, more))
    own = {parameter.arg for node in (value, *found) for parameter in _parameters_in(node)}
    for name in sorted((needed - own) & {parameter.arg for parameter in parameters(function)}):
        raise InputError(f"it uses the parameter `{name}` of {function.name}")
    for name in sorted(needed.intersection(local)):
        if any(binding.node not in found for binding in local[name]):
            raise InputError(f"it uses `{name}`, which {function.name} sets in a branch, in a loop or later")
    return [node for node in before if node in found]


def _sure_to_run_before(value: ast.expr, block: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in block:
        if not any(node is value for node in ast.walk(statement)):
            yield statement
            continue
        for inner in child_blocks(statement):
            if any(node is value for part in inner for node in ast.walk(part)):
                yield from _sure_to_run_before(value, inner)
        return


def _gives(statement: ast.stmt, needed: set[str], local: dict[str, list[Binding]], package: str) -> bool:
    """Say whether a statement binds a needed name, or changes what the function has made under it."""
    match statement:
        case (
            ast.Assign(targets=[ast.Attribute(ast.Name(name)) | ast.Subscript(ast.Name(name))])
            | ast.Expr(ast.Call(ast.Name("setattr"), [ast.Name(name), *_]))
            | ast.Expr(ast.Call(ast.Attribute(ast.Name(name))))
        ):
            return name in needed and any(_makes_object(binding.node) for binding in local.get(name, ()))
    return isinstance(statement, _SIMPLE) and not needed.isdisjoint(Scope([statement], package).names)


def _makes_object(statement: ast.stmt) -> bool:
    """An import or an alias only names something of the library, and to change that is another patch."""
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        return not isinstance(statement.value, ast.Name | ast.Attribute)
    return not isinstance(statement, ast.Import | ast.ImportFrom)


def _names_in(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _parameters_in(node: ast.AST) -> list[ast.arg]:
    return [part for part in ast.walk(node) if isinstance(part, ast.arg)]


def reads_at_once(nodes: Sequence[ast.AST]) -> Iterator[ast.expr]:
    """Yield the names, attributes, entries and calls that are evaluated as soon as these nodes run."""
    for node in nodes:
        is_read = isinstance(getattr(node, "ctx", None), ast.Load) or isinstance(node, ast.Call)
        if is_read and isinstance(node, ast.expr):
            yield node
        later = node.body if isinstance(node, Function) else [getattr(node, "body", None)]
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, Function | ast.Lambda):
            children = [child for child in children if child not in later]
        yield from reads_at_once(children)


@dataclass
class _GlueFile:
    imported: set[str] = field(default_factory=set)
    definitions: dict[str, str] = field(default_factory=dict)


class SourceGlue:
    """A package with one module for each of the port's, so that a patch loads no more than it did."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._files: dict[Source, _GlueFile] = {}

    def add(
        self,
        module: Source,
        wish: str,
        statements: Sequence[ast.stmt],
        value: ast.expr,
        originals: Collection[ast.expr] = (),
        savers: Sequence[str] = (),
    ) -> str:
        """Write the code that makes `value`, and return its dotted name. Raises `InputError`.

        It is a wrapper factory if the code takes the original: at the nodes `originals`, or from the
        module's globals `savers`.
        """
        if not is_dotted_name(module.name):
            raise InputError("it is in a file that cannot be imported by name")
        file = self._files.setdefault(module, _GlueFile())
        body = [*statements, ast.Return(value)]
        taken = set().union(*map(_names_in, body), module.scope.names)
        parameter = _fresh(_ORIGINAL, taken)
        body = copy.deepcopy(body, {id(node): ast.Name(parameter, ast.Load()) for node in originals})
        body[:0] = [ast.parse(f"{HOME}.{name} = {parameter}").body[0] for name in savers]
        is_wrapper = bool(originals or savers)
        stem = re.sub(r"\W+", "_", wish).strip("_").lower()
        name = _fresh(f"wrap_{stem}" if is_wrapper else stem, {*taken, *file.definitions})

        factory = ast.parse(f"def {name}({parameter}): ..." if is_wrapper else f"def _make_{name}(): ...")
        assert isinstance(factory.body[0], ast.FunctionDef)
        factory.body[0].body = body
        text = _with_globals_of(module, factory, savers, file.imported)
        if not is_wrapper:
            text += f"\n\n\n{name} = _make_{name}()"
        file.definitions[name] = text
        return f"{self._module_name(module)}.{name}"

    def files(self, used: Collection[str]) -> dict[str, str]:
        """Give the text of each file that holds one of the `used` names, by its path below an import root."""
        texts = {}
        for module, file in self._files.items():
            own = self._module_name(module)
            parts = [text for name, text in file.definitions.items() if f"{own}.{name}" in used]
            words = set(re.findall(r"\w+", "\n".join(parts)))
            head = [f'"""Patches of {module.name} that had no name to import them by."""']
            if postpones_annotations(module):
                head.append("from __future__ import annotations")
            imports = [f"import {module.name} as {HOME}"] * (HOME in words)
            if names := sorted(file.imported & words):
                imports.append(f"from {module.name} import {', '.join(names)}")
            if imports:
                head.append("\n".join(imports))
            if parts:
                texts[f"{own.replace('.', '/')}.py"] = "\n\n\n".join(["\n\n".join(head), *parts]) + "\n"
        if texts:
            texts[f"{self._package}/__init__.py"] = ""
        return texts

    def _module_name(self, module: Source) -> str:
        return f"{self._package}.{module.name.replace('.', '__')}"


def _fresh(wish: str, taken: Collection[str]) -> str:
    name = wish
    number = 1
    while name in taken:
        number += 1
        name = f"{wish}_{number}"
    return name


def _with_globals_of(module: Source, factory: ast.Module, savers: Sequence[str], imported: set[str]) -> str:
    """Give a factory's text. It imports code and modules, and reads variables where they live."""
    try:
        constants = compile(ast.unparse(factory), "<glue>", "exec", dont_inherit=True).co_consts
    except SyntaxError:
        raise InputError("it assigns to a variable of the function around it") from None
    code = next(constant for constant in constants if isinstance(constant, CodeType))
    local = {name for inner in codes_in(code) for name in (*inner.co_varnames, *inner.co_cellvars)}
    assigned = global_names(code, _USES[2:])
    variables = set()
    for name in sorted(global_names(code, _USES) - {HOME}):
        bindings = module.scope.names.get(name, [])
        is_fixed = len(bindings) == 1 and bindings[0].kind != "value" and not bindings[0].is_nested
        if is_fixed and name not in (*savers, *assigned):
            imported.add(name)
        elif bindings or name in assigned or (STAR in module.scope.names and not hasattr(builtins, name)):
            variables.add(name)
    for name in sorted(variables & local):
        raise InputError(f"it has both a global and a local `{name}`")
    return ast.unparse(ThroughModule(variables, module.package).visit(factory))
