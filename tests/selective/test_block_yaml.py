"""The fast reader gives what the reference reader gives, or gives up."""

import random
from textwrap import indent

import pytest
import yaml

from tests.selective.support import random_data
from torchkiln.errors import InputError
from torchkiln.files import parse_yaml
from torchkiln.selective.readers.block_yaml import BlockReader, Unsure

BY_HAND = """\
# A comment
---
debug_info: &models
  - kws@v1
  - "asr: 2"
operators:   # all of them
  # first
  aten::add.Tensor: &flags
    is_root_operator: Yes
    include_all_overloads: off

  "aten::mul":
    <<: *flags
    debug_info: *models
  aten::relu: {is_root_operator: No,
     debug_info: [a, b]}
  aten::mm:
    debug_info:
    - |+
      two
       lines

    - plain
      folded
kernel_metadata:
  add_cpu/sub_cpu:
  - Float
  copy_: [Long]
custom_classes:
"""
PIECES = [
    *"\n \t:#'\"[]{},\\\x85\u2028\ufeff\x07é",
    *("\n\n", "  ", "\n  ", "\n    ", ": ", " #", "- ", "\n- x", "? ", "\n---", "\n...", "\n%YAML 1.1"),
    *("!!str ", "\n#", "\n: x", " &a", " *a", " *flags", " &flags", " |", " >-", " |+", " |1", " ~"),
    *("\n  <<: *flags", "\n<<: {a: 1}", "\n  <<: {value: 1}", "\n    <<: {a: 1}", ", <<: {}"),
    *("\nyes:", "\n  null:", "\n  aten::mm:", "\npiece: 1", "\n  value: 1", "\n'operators':"),
    *("\n  'aten::mm': 1", "\n  - No", " 010", "\n1: 2", "\n-a: 1", ", last: 0", ", no: x", ", null"),
    *(", name: x", " aten::add", "\n    name: aten::add", "\n    no: x", "\n    - x y", "itsOwnKey"),
]


def typed(value, name=None):
    """Equal only if the types and the order are equal too: `True == 1` in Python."""
    if isinstance(value, dict):
        kept = [(key, item) for key, item in value.items() if not (name and (key, item) == ("name", name))]
        return [(typed(key), typed(item, key)) for key, item in kept]
    return tuple(map(typed, value)) if isinstance(value, list) else repr(value)


def dumped(rng):
    data = random_data(rng) or {"operators": {}}
    shared, has_names, layout = ["model@v1"], rng.random() < 0.5, rng.randrange(5)
    for name, entry in data.get("operators", {}).items():
        entry.update({"name": name} if has_names else {})
        entry.update({"debug_info": [shared, [f"calls {name}"], ["kws", "no"]][layout]} if layout < 3 else {})
    style = rng.choice([False, False, None])
    options = {"Dumper": yaml.CSafeDumper, "indent": rng.choice([2, 4]), "sort_keys": rng.random() < 0.5}
    if layout == 2 and data.get("operators"):
        flow = {name: yaml.dump(each, default_flow_style=True) for name, each in data["operators"].items()}
        return "operators:\n" + "".join(f"  {name}: {indent(text, '  ')[2:]}" for name, text in flow.items())
    return yaml.dump({**data, "x": [1]}, default_flow_style=style, **options)


def mutated(rng, text):
    for _ in range(rng.randint(1, 3)):
        lines = text.split("\n")
        at = rng.randrange(len(lines))
        column = rng.choice([0, len(lines[at]), len(lines[at]), rng.randint(0, len(lines[at]))])
        choice = rng.random()
        if choice < 0.7:
            lines[at] = lines[at][:column] + rng.choice(PIECES) + lines[at][column + (choice < 0.1) :]
        elif choice < 0.8:
            lines.insert(at, rng.choice(lines))
        else:
            lines[at : at + (1 if choice < 0.95 else len(lines))] = []
        text = "\n".join(lines)
    return text


def test_common_layouts_are_read_fast_and_as_pyyaml_reads_them():
    rng, reader = random.Random(7), BlockReader()
    for text in [BY_HAND, "- aten::mm\n- aten::add.int\n", *(dumped(rng) for _ in range(100))]:
        assert typed(reader.parse(text)) == typed(yaml.load(text, yaml.CSafeLoader))


def test_an_alias_follows_the_latest_anchor_of_its_name():
    entries = ["&m [one]", "*m", "&m [two]", "*m"]
    text = "operators:\n" + "".join(f"  op{n}:\n    debug_info: {each}\n" for n, each in enumerate(entries))
    assert typed(BlockReader().parse(text)) == typed(parse_yaml(text, "text"))


@pytest.mark.parametrize("amount", [2500, pytest.param(20_000, marks=pytest.mark.slow)])
def test_whatever_it_accepts_the_reference_reads_alike(amount):
    rng, reader, accepted = random.Random(amount), BlockReader(), 0
    originals = [dumped(rng) for _ in range(30)] + [BY_HAND] * 30 + ["- a\n- b::c\n"] * 3
    for _ in range(amount):
        text = mutated(rng, rng.choice(originals))
        try:
            fast = reader.parse(text)
        except Unsure:
            continue
        accepted += 1
        try:
            assert typed(fast) == typed(parse_yaml(text, "text")), text
        except InputError as error:
            pytest.fail(f"{error}\n{text!r}")
    assert accepted > amount / 10


@pytest.mark.parametrize(
    "text",
    [
        "a: " + "[" * 200 + "]" * 200 + "\n",
        "a: &a [" + "x," * 2000 + "]\nb:\n" + "".join(f"  k{index}: *a\n" for index in range(600)),
        "operators:\n  aten::mm: {}\n  aten::mm: {}\n",
    ],
    ids=["deep", "aliases", "duplicate"],
)
def test_limits_and_duplicates_are_left_to_the_reference(text):
    with pytest.raises(Unsure):
        BlockReader().parse(text)
    with pytest.raises(InputError):
        parse_yaml(text, "text")
