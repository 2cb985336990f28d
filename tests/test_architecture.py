"""The code is laid out as the architecture page says."""

import ast
import collections
import functools
import graphlib
import importlib
import re
import sys
import typing
from pathlib import Path

import pytest

from torchkiln.formats.request import ModelRequest, Request, answer_type

CHECKOUT = Path(__file__).parents[1]
SOURCE = CHECKOUT / "pipeline"
PAGE = (CHECKOUT / "docs/architecture.md").read_text(encoding="utf-8")
# Import roots of their own, for the probe.
SAMPLES = ("starter", "models")


@functools.cache
def modules():
    """Each module's syntax, by its path below the package. A package's own module ends in `__init__`."""
    paths = [path for path in SOURCE.rglob("*.py") if path.relative_to(SOURCE).parts[0] not in SAMPLES]
    return {path.relative_to(SOURCE).with_suffix("").parts: ast.parse(path.read_bytes()) for path in paths}


def own_imports(module):
    """The modules of torchkiln that it imports, late and for type checking too."""
    for node in ast.walk(modules()[module]):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = (*module[: -node.level], *(node.module.split(".") if node.module else ()))
            for alias in node.names:
                candidates = [(*base, alias.name), (*base, alias.name, "__init__"), base, (*base, "__init__")]
                yield next(candidate for candidate in candidates if candidate in modules())


def outside_imports(module):
    for node in ast.walk(modules()[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def listed_folders(heading):
    table = PAGE.partition(f"| in `{heading}/` |")[2].partition("\n\n")[0]
    return [re.findall(r"`(\w+)/`", row.split("|")[1]) for row in table.splitlines()[2:]]


@pytest.mark.parametrize(("heading", "folder"), [("pipeline", ()), ("patches", ("patches",))])
def test_imports_point_down_each_table_of_folders(heading, folder):
    order = [name for row in listed_folders(heading) for name in row]
    top = SOURCE.joinpath(*folder)
    assert set(order) == {path.relative_to(top).parts[0] for path in top.glob("*/**/*.py")}
    depth = len(folder)
    for module in modules():
        for imported in own_imports(module):
            if module[:depth] == imported[:depth] == folder and {module[depth], imported[depth]} <= set(
                order
            ):
                assert order.index(module[depth]) <= order.index(imported[depth]), (module, imported)


def test_the_files_and_folders_of_no_folder_form_a_cycle():
    graphs = collections.defaultdict(graphlib.TopologicalSorter)
    for module in modules():
        for imported in set(own_imports(module)) - {module}:
            depth = next(depth for depth, part in enumerate(module) if imported[depth] != part)
            graphs[module[:depth]].add(module[depth], imported[depth])
    assert {(), ("patches",), ("runner", "config")} <= set(graphs)
    cycles = {}
    for folder, graph in graphs.items():
        try:
            graph.prepare()
        except graphlib.CycleError as error:
            cycles["/".join(folder)] = error.args[1]
    assert cycles == {}


def test_the_models_interpreter_needs_nothing_but_torch():
    in_the_command = [("probe", "client"), ("probe", "pending")]
    pending = [module for module in modules() if module[0] == "probe" and module not in in_the_command]
    loaded = set()
    while pending:
        loaded.add(module := pending.pop())
        pending += set(own_imports(module)) - loaded
    assert {module[0] for module in loaded} == {"probe", "formats", "installation"}
    packages = {name.partition(".")[0] for module in loaded for name in outside_imports(module)}
    # The export job alone imports ExecuTorch, when it is asked to.
    assert packages - sys.stdlib_module_names <= {"torch", "executorch"}


def test_hydras_internals_are_in_the_one_file_that_the_page_names():
    users = {
        "/".join(module) + ".py"
        for module in modules()
        if any(re.match(r"(hydra|omegaconf)\b.*\._", name) for name in outside_imports(module))
    }
    assert users == {re.search(r"Hydra's internals[^`]*`(.*?)`", PAGE)[1]}


def test_a_class_name_has_one_meaning():
    homes = collections.defaultdict(list)
    for module, tree in modules().items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append("/".join(module))
    assert {name: places for name, places in homes.items() if len(places) > 1} == {}


def test_each_job_takes_the_request_that_names_it_and_gives_its_answer():
    for module in modules():
        if module[0] == "formats":
            importlib.import_module(f"torchkiln.{'.'.join(module)}")
    requests = {*Request.__subclasses__(), *ModelRequest.__subclasses__()} - {ModelRequest}
    assert requests
    for request in requests:
        module, _, function = request.job.rpartition(".")
        hints = typing.get_type_hints(getattr(importlib.import_module(f"torchkiln.probe.{module}"), function))
        assert hints == {"request": request, "return": answer_type(request)}
