"""Names resolve to their definitions from source alone."""

import importlib.util
import runpy
import sys
from pathlib import Path

import pytest

from tests.patches.baking_support import STANDARD_LIBRARY, write
from torchkiln.patches import SourceIndex, Unbakeable

TREE = {
    "one/ns/core/__init__.py": """
        raise SystemExit("the tree was imported")
        from .layers import *
        from .layers import hidden as renamed
        from . import layers as alias
        from .loop import looped
        from absent import foreign
    """,
    "one/ns/core/layers.py": """
        from typing import TYPE_CHECKING, Generic, TypeVar
        from ..other import Base
        __all__ = ["Layer", "branch"]
        if TYPE_CHECKING:
            from ns.other import branch
        elif Base:
            def branch(): ...
        def hidden(): ...
        def gone(): ...
        del gone
        class Layer(Base, Generic[TypeVar("T")]):
            class Inner:
                def method(self): ...
        Short = Layer
    """,
    "one/ns/core/loop.py": "from . import looped\n",
    "one/ns/broken.py": "x = 1\ndef f(:\n",
    "one/ns/native.so": "",
    "two/ns/other.py": "class Base(dict):\n    def inherited(self): ...\ndef branch(): ...\n",
    "two/ns/core/layers.py": "def shadowed(): ...\n",
}


@pytest.fixture
def index(tmp_path):
    write(tmp_path, TREE)
    return SourceIndex([tmp_path / "one", tmp_path / "two", STANDARD_LIBRARY])


@pytest.mark.parametrize(
    ("name", "definition", "kind", "root"),
    [
        ("ns.core.Layer", "ns.core.layers.Layer", "class", "one"),
        ("ns.core.renamed", "ns.core.layers.hidden", "function", "one"),
        ("ns.core.branch", "ns.core.layers.branch", "function", "one"),
        ("ns.core.alias.Base", "ns.other.Base", "class", "two"),
        ("ns.core.Layer.Inner.method", "ns.core.layers.Layer.Inner.method", "function", "one"),
        ("ns.core.Layer.inherited", "ns.core.layers.Layer.inherited", "function", "one"),
        ("ns.core.Layer.setdefault", "ns.core.layers.Layer.setdefault", "function", "one"),
        ("ns.core.layers.Short", "ns.core.layers.Short", "value", "one"),
        ("ns.core.layers.Short.Inner", "ns.core.layers.Layer.Inner", "class", "one"),
        ("ns.core.foreign", "absent.foreign", "opaque", "one"),
        ("ns.native.kernel", "ns.native.kernel", "opaque", "one"),
    ],
)
def test_resolves(index, name, definition, kind, root):
    found = index.resolve(name)
    assert (found.name, found.kind, found.root.name) == (definition, kind, root)
    assert "ns" not in sys.modules


@pytest.mark.parametrize(
    ("name", "message", "fix"),
    [
        ("ns.core.hidden", "ns.core has no attribute 'hidden'", None),
        ("ns.core.layers.gone", "has no attribute 'gone'", None),
        ("ns.core.layers.shadowed", "has no attribute 'shadowed'", None),
        ("ns.core.layer.Layer", "has no attribute 'layer'", "Did you mean 'Layer'?"),
        ("ns.othr.Base", "ns has no attribute 'othr'", "Did you mean 'other'?"),
        ("ns.core.Layer.inheritd", "has no attribute 'inheritd'", "Did you mean 'inherited'?"),
        ("nss.core.Layer", "there is no module 'nss'", "Did you mean 'ns'?"),
        ("ns.broken.x", "ns/broken.py:2 cannot be parsed", None),
    ],
)
def test_says_why_not(index, name, message, fix):
    with pytest.raises(Unbakeable) as raised:
        index.resolve(name)
    assert message in raised.value.message
    assert fix is None or raised.value.fix == fix


def test_imports_in_a_ring_end(index):
    assert index.resolve("ns.core.looped").kind == "opaque"


def test_substitutes_stand_for_files(tmp_path):
    write(tmp_path, {"lib.py": "baked = 1\n", "lib.orig": "original = 1\n", "added.py": "x = 1\n"})
    index = SourceIndex([tmp_path], {tmp_path / "lib.py": tmp_path / "lib.orig", tmp_path / "added.py": None})
    assert index.resolve("lib.original").file == tmp_path / "lib.py"
    assert index.find("added") is None


@pytest.mark.parametrize(
    ("name", "module"),
    [
        ("transformers.LlamaModel.forward", "transformers.models.llama.modeling_llama"),
        ("transformers.models.gpt2.GPT2Config", "transformers.models.gpt2.configuration_gpt2"),
        ("transformers.DynamicCache.update", "transformers.cache_utils"),
    ],
)
def test_lazy_modules_of_transformers(name, module):
    root = Path(importlib.util.find_spec("transformers").origin).parents[1]
    assert SourceIndex([root]).resolve(name).module == module


def test_a_submodule_is_not_taken_for_a_name_of_a_compiled_star_import(tmp_path):
    write(tmp_path, {"pkg/__init__.py": "from ._C import *\n", "pkg/_C.so": "", "pkg/tools.py": ""})
    index = SourceIndex([tmp_path])
    assert (index.resolve("pkg.tools").kind, index.resolve("pkg.kernel").kind) == ("module", "opaque")


def test_a_coding_line_counts_on_the_second_line_of_a_windows_file(tmp_path):
    (tmp_path / "old.py").write_bytes("#!/bin/python\r\n# coding: latin-1\r\nx = 'é'\r\n".encode("latin-1"))
    assert SourceIndex([tmp_path]).find("old").lines[2] == "x = 'é'\r\n"


def test_a_member_is_inherited_from_where_python_takes_it(tmp_path):
    text = """
        class Base:
            def shared(self): ...
            def left(self): ...
            def only(self): ...
        class Left(Base):
            def left(self): ...
        class Right(Base):
            def shared(self): ...
            def left(self): ...
        class Both(Left, Right): ...
    """
    write(tmp_path, {"diamond.py": text})
    real, index = runpy.run_path(str(tmp_path / "diamond.py"))["Both"], SourceIndex([tmp_path])
    for name in ("shared", "left", "only"):
        assert index.resolve(f"diamond.Both.{name}").holder.qualname == getattr(real, name).__qualname__


def test_modules_that_all_star_import_each_other_are_searched_once_each(tmp_path):
    stars = "".join(f"from m{number} import *\n" for number in range(25))
    write(tmp_path, {f"m{number}.py": f"{stars}def f{number}(): ...\n" for number in range(25)})
    index = SourceIndex([tmp_path])
    assert [index.resolve(f"m{number}.f7").name for number in range(25)] == ["m7.f7"] * 25
    with pytest.raises(Unbakeable, match="has no attribute 'absent'"):
        index.resolve("m0.absent")
