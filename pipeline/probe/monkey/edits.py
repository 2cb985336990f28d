"""Make `edit` patches late: compile the module again with its tree changed, and give the functions that code.

It works on Python's own tree, and shares nothing with the baker, which changes text.
"""

from __future__ import annotations

import ast
import copy
import gc
import pkgutil
import re
import sys
import textwrap
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ...formats.monkey import MonkeyEdit, MonkeyPatch, MonkeyPlan
from ..failures import JobFailed
from ..nested_code import codes_in
from .conditions import compile_condition
from .places import locate

_Function = ast.FunctionDef | ast.AsyncFunctionDef

edited: dict[int, list[FunctionType]] = {}
"""The functions that each record has changed in this process, by its place in the plan."""


def apply_edits(plan: MonkeyPlan) -> None:
    """Make the edits of a plan, in listed order."""
    trees: dict[ModuleType, ast.Module] = {}
    changed: dict[int, tuple[ModuleType, list[_Function]]] = {}
    for index, record in enumerate(plan.patches):
        test = record.kind == "edit" and compile_condition(record.when, plan)
        if test is False:
            continue
        place = locate(record.target)
        module = sys.modules[place.module]
        if module not in trees:
            trees[module] = ast.parse(_source_of(module))
        guard = None if test is True else f"_monkey_edit_{index}"
        if guard is not None:
            vars(module)[guard] = test
        _import_names(record, module)
        functions = list(_functions_at(trees[module], place.path))
        changed[index] = module, _edit(record, functions, guard)
    codes = {module: _compiled(module, tree) for module, tree in trees.items()}
    alive = [value for value in gc.get_objects() if type(value) is FunctionType] if changed else []
    for index, (module, nodes) in changed.items():
        keys = {(min(part.lineno for part in (node, *node.decorator_list)), node.name) for node in nodes}
        own = (function for function in alive if function.__globals__ is vars(module))
        edited[index] = [function for function in own if _key(function.__code__) in keys]
        for function in edited[index]:
            function.__code__ = codes[module][_key(function.__code__)]
            if any(_is_of_parameters(edit) for edit in plan.patches[index].edits):
                _renew_defaults(
                    function, next(node for node in nodes if node.name == function.__code__.co_name)
                )


def _is_of_parameters(edit: MonkeyEdit) -> bool:
    return edit.old.lstrip().startswith("def(")


def _renew_defaults(function: FunctionType, node: _Function) -> None:
    made = eval(f"lambda {', '.join(_parameters(node.args))}: None", function.__globals__)
    function.__defaults__, function.__kwdefaults__ = made.__defaults__, made.__kwdefaults__


def _parameters(arguments: ast.arguments) -> list[str]:
    """Spell each parameter. A mark in each name tells where the next one begins."""
    marked = copy.deepcopy(arguments)
    for arg in (*marked.posonlyargs, *marked.args, marked.vararg, *marked.kwonlyargs, marked.kwarg):
        if arg is not None:
            arg.arg, arg.annotation = f"\0{arg.arg}", None
    return [
        part.replace("\0", "")
        for part in re.split(r", (?=\**\0|[*/](?:, \**\0|, \*,|$))", ast.unparse(marked))
    ]


def _edit_parameters(function: _Function, edit: MonkeyEdit) -> bool:
    def parsed(parameters: str) -> ast.arguments:
        definition: Any = ast.parse(f"def _{parameters.strip().removeprefix('def')}: ...").body[0]
        arguments: ast.arguments = definition.args
        for node in ast.walk(arguments):
            ast.copy_location(node, function)
        return arguments

    now, old, new = (_parameters(one) for one in (function.args, parsed(edit.old), parsed(edit.new)))
    for start in range(len(now)):
        if now[start : start + len(old)] == old:
            function.args = parsed(
                f"({', '.join(filter(None, [*now[:start], *new, *now[start + len(old) :]]))})"
            )
            return True
    return False


def _source_of(module: Any) -> str:
    return str(module.__loader__.get_source(module.__name__))


def _compiled(module: ModuleType, tree: ast.Module) -> dict[tuple[int, str], CodeType]:
    code = compile(ast.fix_missing_locations(tree), str(module.__file__), "exec", dont_inherit=True)
    return {_key(inner): inner for inner in codes_in(code)}


def _key(code: CodeType) -> tuple[int, str]:
    return code.co_firstlineno, code.co_name


def _import_names(record: MonkeyPatch, module: ModuleType) -> None:
    used = {
        node.id
        for edit in _of_code(record)
        for top in _parsed(edit.new)
        for node in ast.walk(top)
        if isinstance(node, ast.Name)
    }
    for dotted in record.imports:
        name = dotted.rpartition(".")[2]
        if name in used and name not in vars(module):
            vars(module)[name] = pkgutil.resolve_name(dotted)


def _functions_at(node: ast.AST, path: tuple[str, ...]) -> Iterator[_Function]:
    """Yield the functions with a qualified name, or those of the class with it."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, _Function | ast.ClassDef):
            yield from _functions_at(child, path)
        elif isinstance(child, ast.ClassDef) and path[:1] in ((), (child.name,)):
            yield from _functions_at(child, path[1:])
        elif isinstance(child, _Function) and path in ((), (child.name,)):
            yield child


def _parsed(text: str) -> list[ast.stmt]:
    text = textwrap.dedent(text).strip()
    try:
        return ast.parse(text).body
    except SyntaxError:
        return ast.parse(f"({text}\n)").body


def _edit(record: MonkeyPatch, functions: list[_Function], guard: str | None) -> list[_Function]:
    """Find all the matches first, so that no edit sees another's work."""
    found = []
    for edit in _of_code(record):
        matches = [(function, *match) for function in functions for match in _matches(function, edit)]
        if len(matches) != 1:
            raise JobFailed(f"{record.target}: `{edit.old}` occurs {len(matches)} times in the loaded source")
        found.append((edit, *matches[0]))
    for edit, _, owner, field, old in found:
        new = _replacement(old, edit, guard)
        value = getattr(owner, field)
        if isinstance(value, list):
            start = next(place for place, item in enumerate(value) if item is old[0])
            value[start : start + len(old)] = new
        else:
            setattr(owner, field, new[0])
    headers = [edit for edit in record.edits if _is_of_parameters(edit)]
    signed = [function for edit in headers for function in functions if _edit_parameters(function, edit)]
    return [*signed, *(function for _, function, *_ in found)]


def _of_code(record: MonkeyPatch) -> list[MonkeyEdit]:
    return [edit for edit in record.edits if not _is_of_parameters(edit)]


def _matches(function: _Function, edit: MonkeyEdit) -> Iterator[tuple[ast.AST, str, list[Any]]]:
    old, new = _parsed(edit.old), _parsed(edit.new)
    is_expression = all(len(side) == 1 and isinstance(side[0], ast.Expr) for side in (old, new))
    kind = ast.expr if is_expression else ast.stmt
    wanted = list(map(ast.unparse, old))
    fields: list[tuple[ast.AST, str, Any]] = [(function, "body", function.body)]
    fields += [
        (node, *field) for top in function.body for node in ast.walk(top) for field in ast.iter_fields(node)
    ]
    for owner, field, value in fields:
        items: list[Any] = value if isinstance(value, list) else [value]
        is_elif = (
            isinstance(owner, ast.If)
            and field == "orelse"
            and items
            and items[0].col_offset == owner.col_offset
        )
        if is_elif or isinstance(owner, ast.JoinedStr):
            continue
        for start in range(len(items) - len(wanted) + 1):
            run = items[start : start + len(wanted)]
            if all(
                isinstance(item, kind) and ast.unparse(item) == text
                for item, text in zip(run, wanted, strict=True)
            ):
                yield owner, field, run


def _replacement(old: list[Any], edit: MonkeyEdit, guard: str | None) -> list[Any]:
    new: list[Any] = _parsed(edit.new) or [ast.Pass()]
    test = ast.Call(ast.Name(guard or "", ast.Load()), [], [])
    if isinstance(old[0], ast.expr):
        new = [new[0].value]
        context = getattr(old[0], "ctx", ast.Load())
        if not isinstance(context, ast.Load):
            new = ast.parse(f"{ast.unparse(new[0])} = 0").body[0].targets  # type: ignore[attr-defined]
            new[0].ctx = context
    for node in (node for top in new for node in ast.walk(top)):
        ast.copy_location(node, old[0])
    if guard is None:
        return new
    chosen = ast.IfExp(test, new[0], old[0]) if isinstance(old[0], ast.expr) else ast.If(test, new, old)
    return [ast.copy_location(chosen, old[0])]
