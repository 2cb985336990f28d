"""Find whether the source shows an entry of a table, and after which statement it has its value."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from .bindings import Function, assigned_value, dotted, is_main_guard, position
from .definition import Definition, Missing, TableEntry
from .importtime import import_time, reached_statements
from .index import SourceIndex, did_you_mean
from .neighbours import modules_in
from .source import Source, SourceError, top_package

FOREIGN_TABLE = "_kiln_table_"
"""Before its name, what a module calls another module's table."""

_READING_METHODS = {"get", "keys", "items", "values", "copy", "index", "count"}
_READ_ONLY_TYPES = {"MappingProxyType", "tuple", "frozenset", "set"}


def find_entry(index: SourceIndex, table_name: str, keys: tuple[object, ...]) -> TableEntry:
    """Find an entry of a table. Raises `Missing` if the source shows that it lacks the key.

    An entry that the source neither shows nor rules out is `assumed`.
    """
    table = _find_table(index, table_name)
    source = table.source
    subscripts = "".join(f"[{key!a}]" for key in keys)
    writers = _writers(index, source, table)
    entry = TableEntry(source, (*table.path, subscripts), "value", after=writers[-1], table=table, keys=keys)
    for statement in reversed(writers):
        if value := _value_in(statement, table, keys):
            return _with_value(index, entry, value)

    made_from = _made_from(source, table, writers)
    shown = set(_keys_in(made_from))
    if shown.issuperset(keys):
        return entry
    if elsewhere := _set_elsewhere(index, entry):
        return elsewhere
    if any(_computes_keys(index, source, statement) for statement in made_from):
        return replace(entry, assumed=True)
    fix = did_you_mean(str(keys[-1]), map(str, shown))
    raise Missing(f"{table.name} has no entry {subscripts}", fix, replace(entry, kind="missing"))


def split_entry(node: ast.expr) -> tuple[ast.expr, tuple[object, ...]]:
    """Split `table['a'][1]` or `table.get('a')` into the table and its literal keys, if it has any."""
    match node:
        case ast.Subscript(table, key) | ast.Call(ast.Attribute(table, "get"), [key, *_]):
            with suppress(ValueError, TypeError):
                literal = ast.literal_eval(key)
                hash(literal)
                table, keys = split_entry(table)
                return table, (*keys, literal)
    return node, ()


def as_table(index: SourceIndex, found: Definition) -> Definition:
    """Follow a name for a table to the one that it was made under."""
    found = index.through_aliases(found.holder or found)
    return found.holder or found


def _find_table(index: SourceIndex, name: str) -> Definition:
    try:
        table = as_table(index, index.resolve(name))
    except Missing as error:
        if index.resolve(name.rpartition(".")[0]).kind != "value":
            raise SourceError(error.message, error.fix) from None
        # No source shows the attributes of an object.
        table = replace(error.place, kind="value")
    if table.doubt:
        raise SourceError(table.doubt, "Name the module that defines the table.")
    if table.kind == "opaque":
        raise SourceError(f"{table.name} has no Python source")
    if table.kind != "value":
        raise SourceError(f"{table.name} is a {table.kind}, not a table")
    value = assigned_value(table.node)
    made_by = dotted(value.func)[-1:] if isinstance(value, ast.Call) else ()
    if isinstance(value, ast.Tuple | ast.Set) or _READ_ONLY_TYPES.intersection(made_by):
        raise SourceError(f"the entries of {table.name} cannot be assigned", "Replace the whole table.")
    return table


def _writers(index: SourceIndex, source: Source, table: Definition) -> list[ast.stmt]:
    """List the top-level statements of a module that may make or change a table, in order."""
    writers = set()
    if source is table.source:
        writers = {binding.statement for binding in source.scope.names[table.path[0]]}
    name = table.path[-1]
    for statement in source.tree.body:
        runs = not isinstance(statement, Function | ast.ClassDef) and not is_main_guard(statement)
        if runs and _changes(index, source, statement, name):
            writers.add(statement)
    for read in import_time(source).reads:
        if read.role == "mention":
            continue
        callee = index.expression(source, read.node, read.statement)
        if callee is None or callee.source is not table.source or not callee.path:
            continue
        reached = reached_statements(callee.source, callee.path[:1]).values()
        run = [node for nodes in reached for node in nodes if isinstance(node, Function | ast.ClassDef)]
        if any(_changes(index, callee.source, node, name) for node in run):
            writers.add(source.top_level(read.statement))
    return sorted(writers, key=position)


def _changes(index: SourceIndex, source: Source, statement: ast.stmt, name: str) -> bool:
    """Whether a statement may change a table, going by the last part of its name."""

    def is_table(node: ast.expr) -> bool:
        while isinstance(node, ast.Subscript):
            node = node.value
        return dotted(node)[-1:] == (name,)

    for node in ast.walk(statement):
        match node:
            case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store()):
                if is_table(node):
                    return True
            case ast.Call(ast.Attribute(owner, method)) if is_table(owner):
                if method not in _READING_METHODS:
                    return True
            case ast.Call(callee, arguments, keywords):
                given = (*arguments, *(keyword.value for keyword in keywords))
                is_given = any(dotted(argument)[-1:] == (name,) for argument in given)
                if is_given and not _is_constructor(index, source, callee):
                    return True
    return False


def _is_constructor(index: SourceIndex, source: Source, callee: ast.expr) -> bool:
    """A class or a built-in is taken to copy a table that it is given, and to add no keys."""
    found = index.expression(source, callee)
    if found is None:
        return isinstance(callee, ast.Name) and hasattr(builtins, callee.id)
    return found.kind == "class" or "collections" in top_package(found.module)


def _value_in(statement: ast.stmt, table: Definition, keys: Sequence[object]) -> ast.expr | None:
    """Find the expression that a top-level statement gives the entry, where it is written plainly."""
    value = None
    if isinstance(statement, ast.Assign):
        owner, written = split_entry(statement.targets[0])
        if dotted(owner) == table.path and written == tuple(keys[: len(written)]):
            value, keys = statement.value, keys[len(written) :]
    elif table.node is statement or isinstance(statement, ast.ClassDef):
        value = assigned_value(table.node)
    for key in keys:
        items = {}
        if isinstance(value, ast.Dict):
            items = dict(zip(map(_literal, value.keys), value.values, strict=True))
        elif isinstance(value, ast.List):
            items = dict(enumerate(value.elts))
        value = items.get(key)
    return value


def _with_value(index: SourceIndex, entry: TableEntry, value: ast.expr) -> TableEntry:
    """Describe the entry as a variable that is assigned its value, which others know how to follow."""
    node = ast.copy_location(ast.Assign([ast.Name("entry", ast.Store())], value), value)
    meant = index.through_aliases(replace(entry, node=node))
    return replace(entry, node=node, kind=meant.kind if meant.kind in ("function", "class") else "value")


def _made_from(source: Source, table: Definition, writers: list[ast.stmt]) -> list[ast.stmt]:
    """List the writers, and the statements of the variables and classes that the table is made from."""
    statements = list(dict.fromkeys(filter(None, [*writers, table.node])))
    for statement in statements:
        value = assigned_value(statement)
        if isinstance(value, ast.Call):
            names = [part.id for part in (value.func, *value.args) if isinstance(part, ast.Name)]
            bindings = [binding for name in names for binding in source.scope.names.get(name, ())]
            nodes = [binding.node for binding in bindings if binding.kind in ("value", "class")]
            statements += [node for node in nodes if node not in statements]
    return statements


def _keys_in(statements: Iterable[ast.stmt]) -> Iterator[object]:
    """Give whatever may be a key: literals but for a dict's values, keywords, and names of definitions."""
    pending: list[ast.AST] = list(statements)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Constant | ast.Tuple):
            yield _literal(node)
        elif isinstance(node, ast.keyword):
            yield node.arg
        elif isinstance(node, Function | ast.ClassDef):
            yield node.name
        if isinstance(node, ast.Dict):
            pending += filter(None, node.keys)
            pending += [value for value in node.values if not isinstance(value, ast.Constant)]
        elif isinstance(node, Function):
            pending += node.decorator_list
        else:
            pending += ast.iter_child_nodes(node)


def _literal(node: ast.expr | None) -> object:
    """Give the value of a literal that can be a key, or else the node, which equals no key."""
    with suppress(ValueError, TypeError):
        value = ast.literal_eval(node) if node else ...
        hash(value)
        return value
    return node


def _computes_keys(index: SourceIndex, source: Source, statement: ast.stmt) -> bool:
    """Whether a statement may give a table keys that are not written in it."""
    if isinstance(statement, Function | ast.ClassDef):
        # Its name, or what its decorator is given, is the key.
        return False
    value = assigned_value(statement)
    if isinstance(value, ast.Dict):
        return not _is_own_table(source, value)
    if isinstance(value, ast.Call) and _is_constructor(index, source, value.func):
        arguments = [*value.args, *(keyword.value for keyword in value.keywords if keyword.arg is None)]
        return not all(_is_own_table(source, argument) for argument in arguments)
    if isinstance(statement, ast.Assign) and split_entry(statement.targets[0])[1]:
        return False
    return not isinstance(value, ast.Constant)


def _is_own_table(source: Source, node: ast.expr) -> bool:
    """Whether an expression is a dict with literal keys, or a variable whose statement is judged itself."""
    if isinstance(node, ast.Dict):
        return all(key is not None and _literal(key) is not key for key in node.keys)
    binding = source.scope.only(node.id) if isinstance(node, ast.Name) else None
    return binding is not None and binding.kind == "value"


def _set_elsewhere(index: SourceIndex, entry: TableEntry) -> TableEntry | None:
    """Find the one other module of the package that sets the entry as it is imported."""
    table = entry.table
    places = []
    for module in modules_in(index, top_package(table.module)):
        # What cannot be read cannot be imported.
        with suppress(SourceError):
            if module is not table.source and all(module.mentions(str(key)) for key in entry.keys):
                writers = _writers(index, module, table)
                setters = [node for node in writers if set(_keys_in([node])).issuperset(entry.keys)]
                places += [(module, statement) for statement in setters[-1:]]
    if not places:
        return None
    (module, statement), *others = places
    if others:
        labels = " and ".join(f"{module.label}:{statement.lineno}" for module, statement in places)
        raise SourceError(f"it is set in {labels}, so the order of imports decides", "Patch what they set.")
    path = (FOREIGN_TABLE + entry.path[0], *entry.path[1:])
    return replace(entry, source=module, path=path, after=statement)
