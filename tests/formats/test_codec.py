import json
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from torchkiln.formats import codec
from torchkiln.formats.graph_breaks import GraphBreaksDocument
from torchkiln.formats.op_registry import InductorStatus, OpRegistryDocument
from torchkiln.formats.ops import OpsDocument
from torchkiln.formats.patches import PatchesDocument
from torchkiln.formats.run import RunRecord
from torchkiln.formats.selection import SelectionDocument
from torchkiln.formats.storage import read_document

RELEASED = Path(__file__).parents[1] / "fixtures/format1/project/sweep/net-1"


@dataclass(kw_only=True)
class Node:
    kind: str = codec.stored_as("class")
    place: tuple[str, int] = ("", 0)
    status: InductorStatus | None = codec.optional()
    children: dict[str, list["Node"]] = field(default_factory=dict)


def test_a_value_comes_back_as_it_went():
    leaf = Node(kind="leaf", place=("a.py", 3), status=InductorStatus.LOWERED)
    data = codec.dump(Node(kind="root", children={"x": [leaf]}))
    written = {"class": "leaf", "place": ["a.py", 3], "status": "lowered", "children": {}}
    assert data == {"class": "root", "place": ["", 0], "children": {"x": [written]}}
    assert codec.load(Node, data).children["x"] == [leaf]


def test_a_later_releases_keys_and_words_are_accepted():
    node = codec.load(Node, {"class": "a", "status": "fused", "new": {"key": 1}})
    assert (node.kind, node.status.value, node.status.is_missing) == ("a", "fused", False)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ([], "the document is not a mapping"),
        ({}, "class is missing"),
        ({"class": "a", "place": ["a.py", True]}, "place is not a whole number"),
        ({"class": "a", "place": ["a.py", 10**40]}, "place is out of range"),
        (
            {"class": "a", "children": {"x": [{"class": "b"}, {"class": 1}]}},
            "children['x'][1].class is not text",
        ),
    ],
)
def test_a_wrong_value_is_named_by_its_key(data, expected):
    with pytest.raises(codec.Mismatch) as caught:
        codec.load(Node, data)
    assert str(caught.value) == expected


def test_a_stages_result_may_be_looser_than_its_annotations():
    node = codec.restore(Node, {"class": None, "children": ["a"]})
    assert (node.kind, node.children) == (None, ["a"])


@pytest.mark.parametrize(
    "kind",
    [RunRecord, OpsDocument, SelectionDocument, PatchesDocument, GraphBreaksDocument, OpRegistryDocument],
)
def test_a_released_document_opens_whole(kind):
    (path,) = RELEASED.glob(f"**/{kind.file_name}")
    assert json.dumps(codec.dump(read_document(kind, path))) == json.dumps(json.loads(path.read_bytes()))
