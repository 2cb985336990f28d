"""Random selections, and small model files built by hand."""

import io
import json
import pickle
import struct
import zipfile

import yaml
from torchgen.selective_build.selector import SelectiveBuilder

from torchkiln.selective import parse_selection

PACKETS = ["aten::add", "aten::mul", "my::op"]
NAMES = [packet + overload for packet in PACKETS for overload in ("", ".Tensor", ".out")]
ASKED = [*NAMES, *(f"{packet}.Scalar" for packet in PACKETS), "aten::relu"]
FLAGS = ["is_root_operator", "is_used_for_training", "include_all_overloads"]
TAGS, DTYPES = ["add_cpu", "copy_", "fill"], ["Float", "Long", "Bool"]
KEYS = ["v1/6;0,1|6;0,1", "v1/4;0|4;0", "v2/7;0|7;0"]
LIBRARIES = [["default"], ["default", "v1/6;0,1|6;0,1", "v1/7;0|7;0"], ["v1/6;0,1|6;0,1", "v1/4;0|4;0"]]


def some(rng, items, least=0):
    return rng.sample(items, rng.randint(least, len(items)))


def random_data(rng):
    """Few names and many flags, so that inputs meet in every way."""
    entries = {name: {flag: rng.random() < 0.5 for flag in some(rng, FLAGS)} for name in some(rng, NAMES)}
    for name in some(rng, list(entries)):
        entries[name]["debug_info"] = some(rng, ["a@v1", "b@v2", "1.10"], 1)
    data = {
        "include_all_operators": rng.random() < 0.2,
        "include_all_non_op_selectives": rng.random() < 0.2,
        "operators": entries,
        "kernel_metadata": {tag: some(rng, DTYPES) for tag in some(rng, TAGS)},
        "et_kernel_metadata": {name: some(rng, KEYS, 1) for name in some(rng, NAMES[:4])},
        "custom_classes": some(rng, ["Conv2dPackedParamsBase", "LinearOpContext"]),
        "build_features": some(rng, ["one", "two"]),
        "debug_info": some(rng, ["x", "y"], 1),
    }
    return {key: value for key, value in data.items() if rng.random() < 0.8}


def both(data):
    """Our reading and torchgen's."""
    return parse_selection(yaml.dump(data, Dumper=yaml.CSafeDumper)), SelectiveBuilder.from_yaml_dict(data)


def answers(selector):
    """Every question to which a selector of either kind says yes."""
    yes = set()
    for name in ASKED:
        for query in ("is_operator_selected", "is_root_operator", "is_operator_selected_for_training"):
            if getattr(selector, query)(name):
                yes.add((query, name))
        for index, library in enumerate(LIBRARIES[:2]):
            yes.update((name, index, key) for key in selector.et_get_selected_kernels(name, library))
    yes.update(
        (tag, dtype) for tag in TAGS for dtype in DTYPES if selector.is_kernel_dtype_selected(tag, dtype)
    )
    return yes | {("class", each) for each in selector.custom_classes} | set(selector.build_features)


class Numbers:
    """A FlatBuffers vector of scalars."""

    def __init__(self, kind, items):
        self.data = struct.pack(f"<I{len(items)}{kind}", len(items), *items)


def flatbuffer(root, identifier=b"ET12"):
    """A tuple is a table, a list a vector of tables, and an int a small field."""
    out = bytearray(b"\0\0\0\0" + identifier)
    placed = {}

    def link(at, value):
        if placed.get(id(value), 0) <= at:
            placed[id(value)] = place(value)
        struct.pack_into("<I", out, at, placed[id(value)] - at)

    def place(value):
        if isinstance(value, str):
            value = Numbers("B", value.encode())
        if isinstance(value, tuple):
            slots = [0 if each is None else 4 + 4 * index for index, each in enumerate(value)]
            layout = struct.pack(f"<{len(slots) + 2}H", 4 + 2 * len(slots), 4 + 4 * len(slots), *slots)
            out.extend(layout)
        start = len(out)
        if isinstance(value, Numbers):
            out.extend(value.data)
            return start
        out.extend(
            struct.pack("<I", len(layout if isinstance(value, tuple) else value)) + bytes(4 * len(value))
        )
        for index, each in enumerate(value):
            if isinstance(each, int):
                struct.pack_into("<i", out, start + 4 + 4 * index, each)
            elif each is not None:
                link(start + 4 + 4 * index, each)
        return start

    link(0, root)
    return bytes(out)


def tensor(dtype, rank=2):
    return (5, (dtype, None, None, Numbers("B", range(rank))))


INT, DOUBLE = (2, (None,)), (4, (None,))


def plan(calls, delegates=()):
    """`calls` has an operator's name and its arguments; a list among them is a list of tensors."""
    names, values, instructions = list(dict.fromkeys(name for name, _ in calls)), [], []

    def add(value):
        if isinstance(value, list):
            value = (10, (Numbers("i", [add(each) for each in value]),))
        values.append(value)
        return len(values) - 1

    for name, arguments in calls:
        instructions.append((1, (names.index(name), Numbers("i", [add(each) for each in arguments]))))
    operators = [name.partition(".")[::2] for name in names]
    chains = [(None, None, instructions)]
    return ("forward", None, values, None, None, chains, operators, [(each,) for each in delegates])


def pte(calls, delegates=()):
    return flatbuffer((0, [plan(calls, delegates)]))


def archive(members, compression=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as out:
        for name, data in members.items():
            out.writestr(zipfile.ZipInfo(name), data, compression)
    return stream.getvalue()


def bytecode(names, constants=()):
    operators = tuple((*name.partition(".")[::2], 1) for name in names)
    table = (("instructions", ()), ("operators", operators), ("constants", constants))
    return pickle.dumps((8, ("__torch__.M.forward", table)), protocol=2)


def ptl(names, constants=()):
    return archive({"m/bytecode.pkl": bytecode(names, constants)})


def graph(targets):
    return json.dumps({"graph_module": {"graph": {"nodes": [{"target": each} for each in targets]}}})


def pt2(targets):
    return archive({"m/models/model.json": graph(targets)})
