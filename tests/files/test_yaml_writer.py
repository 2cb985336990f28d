import random

import pytest
import yaml

from torchkiln import files

PIECES = [
    *" \t\n\r:#'\"\\-?[]{},&*!|>%@`é😀\x07\x85\xa0\u2028\u2029\ufeff",
    "no",
    "1.10",
    "word",
    ": ",
    "x " * 60,
]


@pytest.mark.parametrize("options", [{}, {"wrap": False}, {"portable": True}])
def test_any_text_reads_back_as_it_was(options):
    rng = random.Random(0)
    for _ in range(500):
        text = "".join(rng.choices(PIECES, k=rng.randint(0, 5)))
        data = {text: [text, {"key": text}]}
        written = files.dump_yaml(data, **options)
        assert yaml.safe_load(written) == data
        assert files.parse_yaml(written, "file") == data


def test_keys_keep_their_order_and_letters_their_spelling(tmp_path):
    files.write_yaml(tmp_path / "a.yaml", {"z": ["größe", 1], "a": {"on": None}})
    assert (tmp_path / "a.yaml").read_bytes().decode() == "z:\n- größe\n- 1\na:\n  'on': null\n"


def test_portable_text_is_ascii_and_quoted_unless_it_is_one_word():
    written = files.dump_yaml(["aten::mm", "a b", "é", "y", "1e3"], portable=True)
    assert written == '- aten::mm\n- "a b"\n- "\\xE9"\n- "y"\n- "1e3"\n'


def test_long_text_is_wrapped_unless_that_is_turned_off():
    data = {"why": "word " * 50 + "end"}
    assert files.dump_yaml(data).count("\n") > 1
    assert files.dump_yaml(data, wrap=False) == f"why: {data['why']}\n"


def test_a_file_name_that_is_not_utf8_is_spelt_out():
    assert yaml.safe_load(files.dump_yaml(["caf\udce9.txt"])) == ["caf\\udce9.txt"]
