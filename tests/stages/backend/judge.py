"""A PrivateUse1 device with exactly the kernels that it is given. It uses nothing of torchkiln.

As a script: judge.py FACTORY LIST BACKEND_JSON. It prints what is wrong with the report, as JSON.
"""

import functools
import importlib
import json
import os
import sys

import torch
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("judge")
torch.judge.get_amp_supported_dtype = lambda: [torch.bfloat16]
aten = torch.ops.aten
libraries = []
memory = {}
"""The CPU's storage for each of the device's, by its address. Nothing is ever freed."""
ONLY_ON_DEVICES = {
    "aten::_copy_from": lambda source, target, *_: target.copy_(source),
    "aten::convolution_overrideable": aten.convolution,
    "aten::convolution_backward_overrideable": lambda g, x, w, *rest: aten.convolution_backward(
        g, x, w, [g.shape[1]], *rest
    ),
}


def down(value):
    if isinstance(value, torch.device):
        return torch.device("cpu")
    if not isinstance(value, torch.Tensor) or value.is_cpu:
        return value
    storage = memory[value.untyped_storage().data_ptr()]
    return torch.tensor([], dtype=value.dtype).set_(
        storage, value.storage_offset(), value.shape, value.stride()
    )


def up(value, into=None):
    storage = value.untyped_storage()
    if not storage.nbytes():
        storage.resize_(1)
    memory[storage.data_ptr()] = storage
    ours = torch._C._construct_storage_from_data_pointer(
        storage.data_ptr(), torch.device("judge:0"), storage.nbytes()
    )
    if into is None:
        into = torch._C._acc.create_empty_tensor((), value.dtype)
    layout = value.storage_offset(), value.shape, value.stride()
    aten.set_.source_Storage_storage_offset.redispatch(
        torch.DispatchKeySet(torch.DispatchKey.CPU), into, ours, *layout
    )
    return into


def zeros_as_on_meta(op, args, kwargs):
    args, kwargs = tree_map(lambda x: x.to("meta") if isinstance(x, torch.Tensor) else x, (args, kwargs))
    return tree_map(lambda x: x if x is None else torch.zeros(x.shape, dtype=x.dtype), op(*args, **kwargs))


def kernel(op, *args, **kwargs):
    lowered = tree_map(down, (args, kwargs))
    given = {
        id(low): high for low, high in zip(tree_leaves(lowered), tree_leaves((args, kwargs)), strict=True)
    }
    try:
        result = ONLY_ON_DEVICES.get(op.name(), op)(*lowered[0], **lowered[1])
    except NotImplementedError:
        result = zeros_as_on_meta(op, *lowered)

    def lift(value):
        if not isinstance(value, torch.Tensor) or given.get(id(value)) is value:
            return value
        return up(value, given.get(id(value)))

    return result if kwargs.get("device") == torch.device("cpu") else tree_map(lift, result)


def operator(name):
    namespace, _, rest = name.partition("::")
    base, _, overload = rest.partition(".")
    return getattr(getattr(getattr(torch.ops, namespace), base), overload or "default")


def register(name, function=None):
    library = torch.library.Library(name.partition("::")[0], "IMPL")
    library.impl(name, function or functools.partial(kernel, operator(name)), "PrivateUse1")
    libraries.append(library)


def serve_everything():
    library = torch.library.Library("_", "IMPL")
    library.fallback(kernel, "PrivateUse1")
    libraries.append(library)
    for name in ONLY_ON_DEVICES:
        register(name)


def train(module, inputs):
    module.to("judge").train()
    inputs = tree_map(lambda x: x.to("judge") if isinstance(x, torch.Tensor) else x, inputs)
    torch.manual_seed(0)
    output = module(**inputs) if isinstance(inputs, dict) else module(*inputs)
    loss = output["loss"] if isinstance(output, dict) else output
    with torch.autograd.set_multithreading_enabled(False):
        (loss.sum() if loss.dim() else loss).backward()


def error_with(names, made, decomposed=None):
    """Train in a fork, on a device with these kernels alone, and give the error if there is one."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            for name in names:
                register(name)
            if decomposed:
                register(decomposed, torch._decomp.decomposition_table[operator(decomposed)])
            train(*made)
        except Exception as error:  # noqa: BLE001
            os.write(writer, f"{type(error).__name__}: {error}"[:300].encode())
        os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        error = pipe.read()
    assert os.waitpid(child, 0)[1] == 0
    return error


def main(factory, list_file, report):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    home, _, name = factory.rpartition(".")
    module, inputs = getattr(importlib.import_module(home), name)()
    made = module, inputs[0] if isinstance(inputs, list) else inputs
    with open(list_file) as listed, open(report) as reported:
        kernels, missing = set(listed.read().split()), json.load(reported)["missing"]
    kernels |= {entry["name"] for entry in missing}
    faults = {"fails": error_with(kernels, made), "not_needed": [], "bad_decompositions": []}
    for entry in missing:
        others = kernels - {entry["name"]}
        if "NotImplementedError" not in error_with(others, made):
            faults["not_needed"].append(entry["name"])
        if entry["decomposition"] and (error := error_with(others, made, entry["name"])):
            faults["bad_decompositions"].append([entry["name"], error])
    print(json.dumps(faults))


if __name__ == "__main__":
    main(*sys.argv[1:])
