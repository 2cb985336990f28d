import dataclasses
import json
import random

import pytest

from torchkiln.errors import InputError
from torchkiln.files import InputFile
from torchkiln.patches.conditions.condition import parse_condition
from torchkiln.patches.manifest import dump_manifest, parse_manifest, read_manifest, read_manifests
from torchkiln.patches.patch import Patch

YAML = """\
imports: [port.util.is_on]
patches:
  - target: lib.core.K.v
    replace: port.fixes.g
    when: flags.fast and is_on(flags)
    force: yes
    why: "Faster: on the NPU → twice"

  - {target: "lib.core:added", replace: port.fixes.h, create: true}
  - {target: lib.core.f, wrap: port.fixes.timed, when: [flags.a, flags.b or flags.c]}
"""
JSON = json.dumps(
    {
        "'lib.core.f'": [
            {"patch_import": "port.f_wrapper", "patch_name": "f_wrapper", "condition": []},
            {
                "patch_import": "port.g",
                "patch_name": "g",
                "condition": ["args.mode == 'alltoall'", "not is_on(args)"],
                "condition_import": ["port.util.is_on"],
                "force_patch": True,
            },
        ]
    },
    indent=2,
)


def problems(text, is_json=False):
    with pytest.raises(InputError) as caught:
        parse_manifest(text, "m", is_json=is_json)
    return [str(problem) for problem in caught.value.problems]


def test_yaml():
    first, second, third = parse_manifest(YAML, "m.yaml")
    assert first == Patch(
        target="lib.core.K.v",
        patch="port.fixes.g",
        when=parse_condition("flags.fast and is_on(flags)", ["port.util.is_on"]),
        force=True,
        why="Faster: on the NPU → twice",
        manifest="m.yaml",
        line=3,
    )
    assert (second.target, second.create, second.when, second.line) == ("lib.core.added", "yes", None, 9)
    assert (third.kind, third.when.text) == ("wrap", "flags.a and (flags.b or flags.c)")


def test_entries_local_names_and_imported_names_read_back():
    text = """\
patches:
  - {target: 'lib.acts:TABLE["a: b"][1, None]', replace: port.silu}
  - {target: lib.user.f, replace: port.f, local: true, imported: original, retires: port.adaptor}
"""
    entry, name = patches = parse_manifest(text, "m")
    assert entry.target == 'lib.acts.TABLE["a: b"][1, None]'
    assert (entry.target_name, entry.target_keys) == ("lib.acts.TABLE", ("a: b", (1, None)))
    assert (entry.local, entry.imported) == (False, None)
    assert (name.target_name, name.target_keys, name.local, name.imported) == (
        "lib.user.f",
        (),
        True,
        "original",
    )
    assert without_places(parse_manifest(dump_manifest(patches), "m")) == without_places(patches)


def test_mindspeed_json():
    wrapper, forced = parse_manifest(JSON, "m.json", is_json=True)
    assert (wrapper.target, wrapper.kind, wrapper.when, wrapper.line) == ("lib.core.f", "wrap", None, 3)
    assert (forced.kind, forced.force, forced.create, forced.line) == ("replace", True, "warn", 8)
    assert forced.when.text == "flags.mode == 'alltoall' and (not is_on(flags))"
    assert forced.when.imports == ("port.util.is_on",)


@pytest.mark.parametrize(("name", "text"), [("m.yml", YAML), ("m.JSON", JSON), ("m.txt", JSON)])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_manifest(tmp_path / name, "m") == parse_manifest(text, "m")


@pytest.mark.parametrize(("word", "holds"), [("false", False), ("off", False), ("true", True)])
def test_a_yaml_boolean_switches_a_patch(word, holds):
    (patch,) = parse_manifest(f"patches: {{target: a.b, replace: c.d, when: {word}}}", "m")
    assert patch.when.fold({}) is holds


def test_every_problem_is_reported_with_its_line():
    text = """\
patches:
  - {target: a.b, replce: c.d}
  - {target: a.b}
  - target: a b
    wrap: c.class
    when: fused
  - just text
"""
    assert problems(text) == [
        "m:2: unknown key 'replce'. Did you mean 'replace'?",
        "m:3: the patch of 'a.b' needs either `replace` or `wrap`, or else `edit`. Give exactly one of them.",
        "m:4: target: 'a b' is not a dotted Python name. Write it like package.module.name.",
        "m:5: wrap: 'c.class' is not a dotted Python name. Write it like package.module.name.",
        "m:6: the condition 'fused' uses the unknown name 'fused'. "
        "Write flags.fused for a flag, or quote it as text.",
        "m:7: expected keys and values, not 'just text'",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "is empty"),
        ("- {target: a.b, replace: c.d}", "is not a manifest"),
        ("patches: [{target: 'a.b[key]', replace: c.d}]", "not a table entry with a literal key"),
        ("patches: [{target: 'a.b[[1]]', replace: c.d}]", "not a table entry with a literal key"),
        ("patches: [{target: 'a.b[1].c', replace: c.d}]", "not a table entry with a literal key"),
        ("patches: [{target: a.b, replace: c.d, imported: orginal}]", "Did you mean 'original'"),
        ("patchs: []", "Did you mean 'patches'"),
        ("patches: [{target: a.b, replace: c.d, target: e.f}]", "duplicate key 'target'"),
        ("patches: [{target: a.b, replace: c.d, when: f(flags), imports: [a.f, b.f]}]", "the same name"),
        ('{"a.b": [{"patch_import": "c.d", "patch_name": "d_wrapper"}]}', "named like a wrapper"),
        ('{"a.b": [{"patch_name": "d"}]}', "'patch_import' is missing"),
    ],
)
def test_mistakes(text, message):
    assert message in problems(text)[0]


def test_problems_of_several_files_come_together(tmp_path):
    for name in "ab":
        (tmp_path / name).write_bytes(b"patches: 3")
    with pytest.raises(InputError) as caught:
        read_manifests(InputFile(tmp_path / name, name) for name in "ab")
    assert [problem.file for problem in caught.value.problems] == ["a", "b"]


def without_places(patches):
    return [dataclasses.replace(patch, line=None, create=patch.create != "no") for patch in patches]


@pytest.mark.parametrize("why", ["no", "a: b\n- c", "x\x85y\u2028z", "'\"#", "→"])
def test_a_dump_reads_back(why):
    patches = [dataclasses.replace(patch, why=why) for patch in parse_manifest(YAML, "m")]
    patches += parse_manifest(JSON, "m")[1:]
    assert without_places(parse_manifest(dump_manifest(patches), "m")) == without_places(patches)


@pytest.mark.parametrize(("text", "is_json"), [(YAML, False), (JSON, True)], ids=["yaml", "json"])
def test_fuzzed_manifests_are_read_or_refused(text, is_json):
    pieces = [*"\n\t\"'[]{}:,-#&*!|.\\é", "null", "true", "1", "[]", "{}", "<<: ", "\\ud800", "? ", ""]
    chance, accepted = random.Random(0), 0
    for _ in range(1200):
        start = chance.randrange(len(text))
        damaged = text[:start] + chance.choice(pieces) + text[start + chance.choice([0, 1, 3, 12, 40]) :]
        try:
            patches = parse_manifest(damaged, "m", is_json=is_json)
        except InputError as error:
            assert all(problem.file == "m" for problem in error.problems)
        else:
            accepted += 1
            assert all(patch.line for patch in patches)
    assert accepted > 20
