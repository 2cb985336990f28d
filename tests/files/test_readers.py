import codecs
import json
import random
import resource
import subprocess
import sys

import pytest
import yaml

from torchkiln import files
from torchkiln.errors import InputError

DOCUMENT = """\
# A comment.
base: &base {root: Yes, version: 1.10, octal: 010, empty: ~}
more: &more {root: off, extra: [1, "two", 3.0e+3]}
merged:
  <<: [*base, *more]
  octal: 0x10
text: |
  größe
  two
"""


def message(read, text):
    with pytest.raises(InputError) as caught:
        read(text, "file")
    return str(caught.value)


def test_yaml_reads_as_pyyaml_does_with_lines_and_spellings():
    data = files.parse_yaml(DOCUMENT, "file")
    assert data == yaml.safe_load(DOCUMENT)
    assert [files.line_of(data["merged"], key) for key in ("root", "extra", "octal")] == [2, 3, 6]
    assert [files.text_of(data["base"], key) for key in data["base"]] == ["Yes", "1.10", "010", None]


def test_equal_text_is_typed_by_its_own_quotes_and_tag():
    data = files.parse_yaml("[no, 'no', !!str no, no, 1, !!float 1, 1]", "file")
    assert list(map(repr, data)) == ["False", "'no'", "'no'", "False", "1", "1.0", "1"]


def test_an_alias_follows_the_latest_anchor_of_its_name_and_keeps_its_spelling():
    data = files.parse_yaml("[&m 1.10, *m, &m [two], *m]", "file")
    assert [files.text_of(data, index) for index in range(4)] == ["1.10", "1.10", ["two"], ["two"]]


def test_nesting_is_counted_through_aliases():
    half = "a: &a " + "[" * 50 + "]" * 50 + "\nb: "
    text = half + "[" * 49 + "*a" + "]" * 49
    assert files.parse_yaml(text, "file") == yaml.safe_load(text)
    assert message(files.parse_yaml, half + "[" * 50 + "*a" + "]" * 50).startswith("file:2: is nested deeper")


def test_values_are_counted_through_aliases():
    text = "a: &a [" + "x," * 2000 + "]\nb:\n" + "".join(f"  k{index}: *a\n" for index in range(600))
    assert message(files.parse_yaml, text).startswith("file:501: holds more than the limit of 1,000,000")


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"]
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_is_the_same_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "a ä.yml").write_bytes(DOCUMENT.replace("\n", newline).encode(encoding))
    assert files.read_text(tmp_path / "a ä.yml") == DOCUMENT


@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
def test_a_legacy_code_page_is_refused_with_its_line(mark):
    assert message(files.decode, mark + DOCUMENT.encode("cp1252")).startswith(
        "file:8: byte 0xf6 is not valid UTF-8"
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a: 1\nb: 2\na: 3", "file:3: duplicate key 'a', first on line 1"),
        ("a:\n\tb: 1", "Indent with spaces"),
        ("a: 1\n---\nb: 2", "second YAML document"),
        ("a: *.yaml", "file:1: is not valid YAML"),
        ("a: &x [*x]", "no finished anchor"),
        ("a: !!python/object/apply:os.getcwd []", "is not supported"),
        ("a: 2026-13-45", "no valid timestamp"),
    ],
)
def test_bad_yaml_is_explained(text, expected):
    assert expected in message(files.parse_yaml, text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"a": 1,\n"a": 2}', "file:2: duplicate key 'a', first on line 1"),
        ('{"a": [1,', "cut short"),
        ('{"a": [1,]}', "Remove the comma"),
        (" \n", "is empty"),
    ],
)
def test_bad_json_is_explained(text, expected):
    assert expected in message(files.parse_json, text)


def test_json_has_lines():
    text = '{"a": [1,\n {"b\\"]": "}{"}],\n "c": null, "": -1e3}'
    data = files.parse_json(text, "file")
    assert data == json.loads(text)
    assert (files.line_of(data["a"], 1), files.line_of(data, "c")) == (2, 3)


def test_seeded_damage_gives_pyyamls_value_or_a_plain_error():
    generator = random.Random(0)
    for _ in range(1500):
        text = list(DOCUMENT)
        for _ in range(generator.randint(1, 3)):
            text[generator.randrange(len(text))] = generator.choice(["", *"[]{}:,&*!|>-?#'\"\n <="])
        try:
            data = files.parse_yaml("".join(text), "file")
        except InputError:
            continue
        if "=" not in text and "<" not in json.dumps(data, default=str):
            assert data == yaml.load("".join(text), yaml.CSafeLoader)


BOMBS = """
from pathlib import Path
from torchkiln import files
from torchkiln.errors import InputError

laughs = "a0: &a0 [x, x]\\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\\n" for n in range(60))
chain = "a0: &a0 [x]\\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\\n" for n in range(500))
with open("huge", "wb") as stream:
    stream.truncate(2**33)
for read, text in [
    (files.parse_yaml, laughs),
    (files.parse_yaml, chain),
    (files.parse_yaml, "[" * 10**6),
    (files.parse_yaml, "- " * 10**6),
    (files.parse_json, "[" * 10**6),
    (files.parse_json, "[" * 200 + "]" * 200),
    (files.parse_json, "[" + "[]," * 10**7 + "1]"),
    (lambda *_: files.read_text(Path("huge")), ""),
]:
    try:
        read(text, "file")
    except InputError as error:
        print("the limit of" in str(error))
"""


def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))

    printed = subprocess.check_output([sys.executable, "-c", BOMBS], cwd=tmp_path, preexec_fn=cap, text=True)
    assert printed.split() == ["True"] * 8
