"""Prove that a replacement means the same when its source stands in the target's place."""

from __future__ import annotations

import ast
import builtins
import re
import symtable
from collections.abc import Collection
from dataclasses import dataclass, field

from ...pysource.bindings import Function, all_statements, assigned_value, dotted, own_expressions
from ...pysource.definition import Definition
from ...pysource.importtime import annotations_of, defaults_of, postpones_annotations, reads_in
from ...pysource.source import NotInlined, Source
from ..planning.plan import Plan, Site, Step
from ..writing.edits import first_line
from .methods import check_method
from .sharing import Globals

_FRAME_READERS = {"globals", "locals", "eval", "exec", "__import__", "__class__"}
_MODULE_ATTRIBUTES = {"__name__", "__file__", "__package__", "__doc__", "__spec__", "__loader__"}
_FRAME_ATTRIBUTES = {"_getframe", "currentframe"}
_IDENTITY_ATTRIBUTES = {"__name__", "__qualname__", "__module__", "__globals__", "__code__"}


@dataclass
class Inlining:
    """How to write a patch into its target's module."""

    step: Step
    in_place: bool
    """Whether it takes the place of the original's `def`. Otherwise it follows the original."""
    borrowed: list[str] = field(default_factory=list)
    """The globals that it takes from its own module."""
    renamed: dict[str, str] = field(default_factory=dict)
    """The globals that the target's module has under another name."""
    builtins: list[str] = field(default_factory=list)
    """The builtins that the target's module hides."""
    respelt: dict[ast.expr, str] = field(default_factory=dict)
    """Expressions that need other text to keep their meaning."""
    signature_imports: list[str] = field(default_factory=list)
    reads_module: bool = False
    imports_module: bool = False
    imports_own: bool = False
    """Whether its body has imports, which may name the modules beside its own."""
    decorator: str | None = None


def prove(
    plan: Plan, site: Site, step: Step, names: Globals, *, saved: bool, retired: Collection[ast.AST]
) -> Inlining:
    """Raises `NotInlined`. `saved` says that patch code needs the original."""
    code = step.code
    if step.reference.source is not code.source and names.import_matters(step.reference.source.name):
        raise NotInlined(f"it is named through {step.reference.source.name}, whose import may have effects")
    if len(code.path) > 1 or code.kind == "opaque" or code.node not in code.source.tree.body:
        raise NotInlined("it is not defined by a top-level statement of its own")
    if (
        code.source.scope.names[code.path[0]][-1].node is not code.node
        or code.path[0] in code.source.rebound
        or code.key in plan.sites
    ):
        raise NotInlined("its own name is bound again, by its module or by another patch")
    if is_constant(assigned_value(code.node)) and len(site.target.path) == 1:
        return Inlining(step, in_place=False, imports_module=names.import_matters(code.module))
    if (function := code.function) is None:
        raise NotInlined(
            "it is a class" if code.kind == "class" else "it is computed, not defined by a `def`"
        )
    _check_function(site, code, function, retired)
    in_class = len(site.target.path) > 1
    inlining = Inlining(step, in_place=in_class or (not saved and _is_disposable(site)))
    shadowed: set[str] = set()
    if in_class:
        shadowed, inlining.decorator = check_method(plan, site, function, saved=saved)
    _check_signature(function, names, shadowed, inlining)
    _place_globals(code, function, names, inlining)
    inlining.imports_module = bool(inlining.borrowed or inlining.reads_module) or names.import_matters(
        code.module
    )
    inlining.imports_own = any(
        isinstance(each, ast.Import | ast.ImportFrom) for each in all_statements(function)
    )
    return inlining


def is_constant(node: ast.expr | None) -> bool:
    if isinstance(node, ast.Tuple):
        return all(map(is_constant, node.elts))
    if isinstance(node, ast.BinOp):
        return is_constant(node.left) and is_constant(node.right)
    return is_constant(node.operand) if isinstance(node, ast.UnaryOp) else isinstance(node, ast.Constant)


def _is_disposable(site: Site) -> bool:
    """Whether defining the original has no effect, such as a decorator that registers it."""
    original = site.target.function
    if original is None or original is not site.statement or original.decorator_list:
        return False
    return not any(role == "call" for each in defaults_of(original) for _, _, role in reads_in(each))


def _check_function(site: Site, code: Definition, function: Function, retired: Collection[ast.AST]) -> None:
    if function.decorator_list:
        raise NotInlined("its decorators would run twice")
    if getattr(function, "type_params", None):
        raise NotInlined("it has type parameters")
    for inner in all_statements(function):
        if isinstance(inner, ast.Global):
            raise NotInlined(f"it writes its module's global `{inner.names[0]}`")
        if isinstance(inner, ast.ClassDef):
            raise NotInlined("it defines a class, which records its module")
        if inner in retired:
            raise NotInlined("it holds a registration")
    _check_reflection(function)
    if _is_used_as_object(code.source, function, retired):
        raise NotInlined("its module uses the function object")
    name = site.target.path[-1]
    if any(f"{name}.{each}".encode() in site.target.source.data for each in _IDENTITY_ATTRIBUTES):
        raise NotInlined("the target's module looks at its name or its code")
    if any(_looks_at_identity(step.code) for step in site.wrappers):
        raise NotInlined("a wrapper looks at its name or its code")


def _looks_at_identity(factory: Definition) -> bool:
    """As an attribute or through `getattr`, itself or in the helpers of its module."""
    pending, seen = [factory.node] if factory.node else [], set()
    while pending:
        for node in ast.walk(pending.pop()):
            match node:
                case ast.Attribute(attr=name) | ast.Constant(str(name)) if name in _IDENTITY_ATTRIBUTES:
                    return True
                case ast.Name(id=name) if name not in seen:
                    seen.add(name)
                    bindings = factory.source.scope.names.get(name, ())
                    pending += [each.node for each in bindings if each.kind in ("function", "class")]
    return False


def _is_used_as_object(source: Source, function: Function, retired: Collection[ast.AST]) -> bool:
    """An inlined copy is another object, which only calls cannot tell."""
    word = re.compile(rf"\b{function.name}\b(?!\s*\()")
    lines = {
        number for number, line in enumerate(source.lines, 1) if function.name in line and word.search(line)
    }
    for statement in all_statements(source.tree) if lines else ():
        if statement not in retired and not lines.isdisjoint(
            range(first_line(source.lines, statement), (statement.end_lineno or 0) + 1)
        ):
            parts = [node for part in own_expressions(statement) for node in ast.walk(part)]
            called = {node.func for node in parts if isinstance(node, ast.Call)}
            if any(dotted(node) == (function.name,) and node not in called for node in parts):
                return True
    return False


def _check_reflection(function: Function) -> None:
    nodes = list(ast.walk(function))
    with_arguments = {node.func for node in nodes if isinstance(node, ast.Call) and node.args}
    for node in nodes:
        if isinstance(node, ast.Attribute):
            if node.attr in _FRAME_ATTRIBUTES:
                raise NotInlined("it looks at its own frame")
            if dotted(node.value) == (function.name,):
                raise NotInlined("it keeps state on the function object")
        elif isinstance(node, ast.Name):
            if node.id in _FRAME_READERS or (node.id == "super" and node not in with_arguments):
                raise NotInlined(f"`{node.id}` depends on where it is written")
        elif isinstance(node, ast.Call) and not node.args and dotted(node.func) in (("vars",), ("dir",)):
            raise NotInlined("it lists its own locals")


def _check_signature(function: Function, names: Globals, shadowed: set[str], inlining: Inlining) -> None:
    """Defaults and annotations are evaluated where the `def` stands."""
    for default in defaults_of(function):
        if not is_constant(default) and not dotted(default):
            raise NotInlined(f"its default `{ast.unparse(default)}` would be a second object")
    postponed, annotations = postpones_annotations(names.origin), annotations_of(function)
    if postponed != postpones_annotations(names.home):
        inner = any(annotations_of(each) for each in all_statements(function) if isinstance(each, Function))
        if inner or (annotations and not postponed):
            raise NotInlined("only one of the two modules postpones annotations")
        inlining.respelt |= {each: ascii(ast.unparse(each)) for each in annotations}
    for expression in (*defaults_of(function), *annotations):
        evaluated = not (postponed and expression in annotations)
        for node, (name, *rest), role in reads_in(expression):
            if role != "call" and name not in shadowed and names.is_shared(name, at_definition=evaluated):
                continue
            line = names.harmless_import(name, alias_of(name)) if role != "call" and evaluated else None
            if line is None:
                raise NotInlined(f"its signature needs `{name}`, which is not the same in {names.home.name}")
            inlining.respelt[node] = ".".join((alias_of(name), *rest))
            inlining.signature_imports.append(line)


def _place_globals(code: Definition, function: Function, names: Globals, inlining: Inlining) -> None:
    text = "".join(code.source.lines[function.lineno - 1 : function.end_lineno])
    used, local = _symbols(symtable.symtable(text, code.source.label, "exec").get_children())
    # Any mention of `super` makes the compiler list `__class__`.
    for name in sorted(used - {"__class__"}):
        if name in _MODULE_ATTRIBUTES and names.origin is not names.home:
            inlining.borrowed.append(name)
        elif names.is_shared(name):
            continue
        elif names.is_builtin(name):
            inlining.builtins.append(name)
        elif name in code.source.rebound or b"globals()" in code.source.data:
            _read_through_module(code, function, name, local, inlining)
        elif (other := names.name_at_home(name)) and other not in used | local:
            inlining.renamed[name] = other
        elif names.is_certain(name):
            inlining.borrowed.append(name)
        else:
            raise NotInlined(f"its module may not define `{name}`")


def _read_through_module(
    code: Definition, function: Function, name: str, local: set[str], inlining: Inlining
) -> None:
    """A global that may change during the call is read from its module at each use."""
    nodes = [each for statement in function.body for each in ast.walk(statement)]
    # Before Python 3.12, what is inside an f-string has no reliable position.
    formatted = [each for node in nodes if isinstance(node, ast.JoinedStr) for each in ast.walk(node)]
    reads = [each for each in nodes if isinstance(each, ast.Name) and each.id == name]
    if name in local or hasattr(builtins, name) or any(each in formatted for each in reads):
        raise NotInlined(f"its module may rebind `{name}` during a call")
    inlining.respelt |= dict.fromkeys(reads, f"{alias_of(code.module)}.{name}")
    inlining.reads_module = True


def alias_of(name: str) -> str:
    """The name that baked code gives to something that it imports."""
    return f"_kiln_{name.replace('.', '_')}"


def _symbols(tables: list[symtable.SymbolTable]) -> tuple[set[str], set[str]]:
    """The globals that scopes read, and all their other names."""
    used: set[str] = set()
    local: set[str] = set()
    for table in tables:
        for symbol in table.get_symbols():
            (used if symbol.is_global() else local).add(symbol.get_name())
        inner_used, inner_local = _symbols(table.get_children())
        used, local = used | inner_used, local | inner_local
    return used, local
