import json

import pytest

from tests.registry.support import version
from torchkiln.errors import InputError
from torchkiln.registry import dump_registry, read_registry


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_registry_as_people_save_it(tmp_path, encoding):
    registry = {"GB0001": [version("é", Context=None)], "GB0000": [version("b")]}
    path = tmp_path / "registry.json"
    path.write_text(dump_registry(registry), encoding=encoding, newline="\r\n")
    assert dump_registry(read_registry(path)) == dump_registry(registry)


def test_every_fault_is_reported_with_its_line(tmp_path):
    misspelt = {key.replace("Hints", "hints"): value for key, value in version("c").items()}
    entries = {
        "GB1": [version("x")],
        "GB0002": [],
        "GB0003": [misspelt],
        "GB0004": [version("d", hints=[1])],
        "GB0005": [version("twice")],
        "GB0006": [version("twice")],
        "GB0007": [version("e", additional_info=["lost"])],
    }
    path = tmp_path / "registry.json"
    lines = ",\n".join(f'"{key}": {json.dumps(value)}' for key, value in entries.items())
    path.write_text(f"{{{lines}}}", encoding="utf-8")
    with pytest.raises(InputError) as caught:
        read_registry(path)
    assert [(problem.line, problem.message) for problem in caught.value.problems] == [
        (1, "'GB1' is not an ID"),
        (2, "GB0002 must be a list of versions, newest first"),
        (3, "GB0003 has no 'Hints'"),
        (4, "GB0004: 'Hints' must be a list of texts"),
        (6, "GB0005 and GB0006 both have the type 'twice'"),
        (7, "GB0007 has the key 'additional_info'"),
    ]
