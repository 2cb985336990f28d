import dataclasses
import json

import pytest

from tests.registry.support import call, scan
from torchkiln.errors import InputError
from torchkiln.files import InputFile, Project
from torchkiln.registry import Content, Scan, find_sources, scan_files

REST = 'context="c", explanation="e", hints=[]'


@pytest.mark.parametrize(
    "source",
    [
        f'unimplemented(gb_type="T", {REST})',
        f'unimplemented_v2(gb_type="T", {REST})',
        f'unimplemented_with_warning(error, code, gb_type="T", {REST})',
        'unimplemented_v2_with_warning(error, code, "T", "c", "e", [])',
        'unimplemented_v2("T", "c", explanation="e", hints=[])',
        f'torch._dynamo.exc.unimplemented(gb_type="T", {REST})',
        f'from .exc import unimplemented as give_up\ngive_up(gb_type="T", {REST})',
        f'def f():\n    from a import (\n        unimplemented as u,\n    )\n    u(gb_type="T", {REST})',
        f'stop = exc.unimplemented\nhalt = stop\nhalt(gb_type="T", {REST})',
        f'@guard(lambda: unimplemented(gb_type="T", {REST}))\ndef f(): ...',
        f'match x:\n    case 1:\n        unimplemented(gb_type=f"T", {REST})',
        f'unimplemented(gb_type="" + "T", {REST})'.encode("utf-16"),
        f'# coding: latin-1\r\n# \xe9\r\nunimplemented(gb_type="T",\r\n{REST})'.encode("latin-1"),
    ],
)
def test_every_spelling_of_a_call(tmp_path, source):
    assert [(each.gb_type, each.content) for each in scan(tmp_path, source).calls] == [
        ("T", Content("c", "e"))
    ]


def test_what_only_looks_like_a_call(tmp_path):
    found = scan(
        tmp_path,
        """
        _unimplemented("onnx", "message")
        format_message(gb_type="T")
        # unimplemented(gb_type="comment")
        text = 'unimplemented(gb_type="text")'
        def unimplemented_with_warning(error, *, gb_type):
            unimplemented(gb_type=gb_type)
        """,
    )
    assert found == Scan(file_count=1)


def test_text_is_exact(tmp_path):
    source = r"""
        unimplemented(
            gb_type="naïve " 'type',
            context=", ".join(
                names
            ),
            explanation=f"{op.name!r} → {{braces}} " "and\nmore",
            hints=['single', "say \"no\"", "one " "sentence", f"héllo {x}", describe(x)],
        )
    """
    (found,) = scan(tmp_path, source).calls
    assert (found.gb_type, found.file, found.line) == ("naïve type", "backend.py", 1)
    hints = ("single", 'say "no"', "one sentence", "héllo {x}", "describe(x)")
    assert found.content == Content('", ".join( names )', "{op.name} → {braces} and\nmore", hints)


@pytest.mark.parametrize(
    ("before", "hints", "expected"),
    [
        ("from . import advice", '["a", *advice.FIRST, "b", *advice.SECOND]', ["a", "1", "b", "1", "2"]),
        ("from . import advice as tips", "tips.FIRST", ["1"]),
        ("import pkg.advice", 'pkg.advice.FIRST + ["z"]', ["1", "z"]),
        ("from .advice import SECOND as S", "[*S]", ["1", "2"]),
        ("from pkg.advice import FIRST", "list(FIRST)", ["1"]),
        ('OWN = ("o",)', '[*(OWN if x else ["p"])]', ["o", "p"]),
        ('h = ["old"]\nh = ["a"]\nif x:\n    h.append("b")\nh += ["c"]', "h", ["a", "b", "c"]),
        ('if x:\n    h = ["a"]\nelse:\n    h = ["b"]', "h", ["a", "b"]),
        ('h = ["a"]\nh = h + ["b"]', "h", ["a", "b"]),
        (
            "from torch._dynamo import graph_break_hints",
            "[*graph_break_hints.DYNAMO_BUG]",
            ["This is likely to be a Dynamo bug. Please report an issue to PyTorch."],
        ),
    ],
)
def test_shared_hints_are_expanded(tmp_path, before, hints, expected):
    advice = 'FIRST = ["1"]\nSECOND: list[str] = [*FIRST, "2"]\nraise SystemExit("never run")'
    source = f"{before}\n{call('T', hints=hints)}h = ['later']"
    found = scan(tmp_path, {"pkg/__init__.py": "", "pkg/advice.py": advice, "pkg/calls.py": source})
    assert (list(found.calls[0].content.hints), found.unexpanded_hints) == (expected, [])


def test_a_local_helper_gives_a_type_for_each_literal(tmp_path):
    found = scan(
        tmp_path,
        """
        def lower(name):
            def reject(api, why):
                unimplemented(gb_type=f"No {api}", explanation=f"{api}: {why}", hints=[f"Drop {api}."])
            def vague(api):
                unimplemented(gb_type=f"Bad {api}")
            reject("a", "slow")
            reject(why=name, api="b")
            vague("c")
            vague(name)
        """,
    )
    assert [(each.gb_type, each.content) for each in found.calls] == [
        ("No a", Content("", "a: {why}", ("Drop a.",))),
        ("No b", Content("", "b: {why}", ("Drop b.",))),
    ]
    assert [note.text for note in found.computed_types] == ["Bad {api}"]


def test_without_roots_hints_come_from_this_environment(tmp_path):
    source = "from torch._dynamo.graph_break_hints import DYNAMO_BUG\n" + call("T", hints="DYNAMO_BUG")
    (tmp_path / "a.py").write_text(source, encoding="utf-8")
    (found,) = scan_files([InputFile(tmp_path / "a.py", "a.py")]).calls
    assert "Dynamo bug" in found.content.hints[0]


def test_functions_and_hint_module_are_configurable(tmp_path):
    sources = {"tips.py": 'SLOW = ["slow"]', "a.py": 'bail(gb_type="T", hints=[*H.SLOW])\n' + call("other")}
    found = scan(tmp_path, sources, functions=["backend.bail"], hint_module=tmp_path / "tips.py")
    assert [(each.gb_type, each.content.hints) for each in found.calls] == [("T", ("slow",))]


def test_what_cannot_be_read_is_noted(tmp_path):
    found = scan(
        tmp_path,
        {
            "a.py": """
                from b import LOOP
                unimplemented(gb_type=f"bad {name}", hints=[])
                unimplemented(**details)
                unimplemented("an old message")
                def f(extra):
                    unimplemented(gb_type="T", hints=["known", *extra, *LOOP])
                """,
            "b.py": "from a import LOOP",
            "broken.py": "x = 1\nunimplemented(gb_type=",
            "unrelated.py": "not Python at all",
        },
    )
    assert [(note.line, note.text) for note in found.computed_types] == [(2, "bad {name}"), (3, "details")]
    assert [note.line for note in found.untyped_calls] == [4]
    assert [note.text for note in found.unexpanded_hints] == ["extra", "LOOP"]
    assert [(note.file, note.line) for note in found.unparsed_files] == [("broken.py", 2)]
    assert Scan.from_json(json.loads(json.dumps(dataclasses.asdict(found)))) == found


def test_a_project_is_scanned_without_its_runs_and_its_environment(tmp_path):
    names = ["own.py", "outputs/run/overlay/own.py", "venv/lib/site-packages/other.py"]
    assert [each.file for each in scan(tmp_path, {name: call(name) for name in names}).calls] == ["own.py"]


def test_sources_by_dotted_name_and_misspelt(tmp_path):
    scan(tmp_path, {"src/pkg/__init__.py": "", "src/pkg/sub/a.py": "", "src/pkg/mod.py": ""})
    project, roots = Project(tmp_path), [tmp_path / "src"]
    found = find_sources(["pkg.mod", "pkg.sub", "src/pkg/*.py"], project, roots, "scan")
    assert [each.label for each in found] == ["pkg/mod.py", "pkg/sub/a.py", "src/pkg/__init__.py"]
    with pytest.raises(InputError, match=r"(?s)Did you mean 'pkg\.mod'.*matches no file"):
        find_sources(["pkg.mood", "src/*.pyx"], project, roots, "scan")


ADVICE = 'FIRST = ["1"]\n'
LAYOUTS = {
    "no package": ("from advice import FIRST", "tools/calls.py", {"tools/advice.py": ADVICE}),
    "namespace packages": ("from ..advice import FIRST", "ns/sub/calls.py", {"ns/advice.py": ADVICE}),
    "a folder with a hyphen": ("from .advice import FIRST", "my-end/calls.py", {"my-end/advice.py": ADVICE}),
    "a folder with a dot": ("from .advice import FIRST", "v1.0/calls.py", {"v1.0/advice.py": ADVICE}),
    "a module named as its folder": (
        "from .advice import FIRST",
        "end/calls.py",
        {"end/end.py": "", "end/advice.py": ADVICE},
    ),
    "a checkout of torch": (
        "from torch._dynamo.graph_break_hints import DYNAMO_BUG as FIRST",
        "pytorch-2.9/torch/calls.py",
        {
            "pytorch-2.9/torch/__init__.py": "",
            "pytorch-2.9/torch/_dynamo/graph_break_hints.py": 'DYNAMO_BUG = ["1"]',
        },
    ),
    "UTF-16": ("from advice import FIRST", "calls.py", {"advice.py": ADVICE.encode("utf-16")}),
    "added to on the way": (
        "from middle import FIRST",
        "calls.py",
        {"middle.py": 'from advice import FIRST\nFIRST.append("1")', "advice.py": "FIRST = []"},
    ),
    "a star import": ("from advice import *", "calls.py", {"advice.py": ADVICE}),
    "a star import in a package": (
        "from pkg import FIRST",
        "calls.py",
        {"pkg/__init__.py": "from .advice import *", "pkg/advice.py": ADVICE},
    ),
    "a module under another name": (
        "from pkg import tips\nFIRST = tips.FIRST",
        "calls.py",
        {"pkg/__init__.py": "from . import advice as tips", "pkg/advice.py": ADVICE},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_imported_list_is_found(tmp_path, layout):
    imports, name, others = LAYOUTS[layout]
    found = scan(tmp_path, {**others, name: f"{imports}\n{call('T', hints='FIRST')}"})
    assert (found.calls[0].content.hints, found.unexpanded_hints) == (("1",), [])


@pytest.mark.parametrize(
    ("before", "hints", "unexpanded"),
    [
        ('H = ["a"]\ndef f():\n    H.append("b")\n    ', ("a", "b"), []),
        ('if __name__ == "__main__":\n    H = ["a"]\n    ', ("a",), []),
        ('H = ["a"]\nfor H in lists:\n    ', ("a", "H"), ["H"]),
        ('H = ["a"]\nH, rest = load()\n', ("a", "H"), ["H"]),
    ],
)
def test_every_write_to_a_list_counts(tmp_path, before, hints, unexpanded):
    found = scan(tmp_path, before + call("T", hints="H"))
    assert (found.calls[0].content.hints, [note.text for note in found.unexpanded_hints]) == (
        hints,
        unexpanded,
    )


def test_the_hint_module_does_not_stand_in_for_a_module_that_does_not_parse(tmp_path):
    calls = "import advice\n" + call("T", hints="advice.FIRST")
    found = scan(
        tmp_path, {"a.py": calls, "advice.py": "(", "tips.py": ADVICE}, hint_module=tmp_path / "tips.py"
    )
    assert ([note.text for note in found.unexpanded_hints], found.unparsed_files) == (["advice.FIRST"], [])
