"""A libtorch selection, proven by trapping every operator that it leaves out."""

import json
import subprocess
import sys
import zipfile

import pytest

from tests.stages.merge_selective.support import said, selector

NET = """
    import torch
    from torch import nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.lstm = nn.Conv2d(1, 4, 3), nn.LSTM(4, 4)

        def forward(self, x):
            x = self.conv(x).relu().flatten(2).transpose(1, 2)
            return self.lstm(x)[0][:, -1].reshape(x.size(0), -1).softmax(-1)

    def build():
        return Net(), (torch.ones(2, 1, 5, 5),)
"""
SAVE = """
    import sys, torch, net

    model, inputs = net.build()
    model.eval()
    program = torch.jit.script(model) if sys.argv[1] == "script" else torch.jit.trace(model, inputs)
    program._save_for_lite_interpreter("net.ptl")
"""
TRAP = """
    import json, sys, torch, net
    from torch.jit.mobile import _export_operator_list, _load_for_lite_interpreter
    from torchgen.selective_build.selector import SelectiveBuilder

    selected, (_, inputs) = SelectiveBuilder.from_yaml_path(sys.argv[1]), net.build()
    trapped, library = set(), torch.library.Library("aten", "IMPL")
    for name in torch._C._dispatch_get_all_op_names():
        if name.startswith("aten::") and not selected.is_operator_selected(name):
            try:
                kernel = torch.library.get_kernel(name, "CPU")
            except RuntimeError:
                continue

            def trap(keys, *args, _name=name, _kernel=kernel, **kwargs):
                trapped.add(_name)
                return _kernel.call_boxed(keys, *args, **kwargs)

            library.impl(name, trap, "CPU", with_keyset=True, allow_override=True)
    program = _load_for_lite_interpreter("net.ptl")
    for torch.backends.mkldnn.enabled in (True, False):
        with torch.no_grad():
            program(*inputs)
    trapped |= {name for name in _export_operator_list(program) if not selected.is_root_operator(name)}
    print(json.dumps(sorted(trapped)))
"""


@pytest.mark.slow
@pytest.mark.parametrize("form", ["script", "trace"])
def test_a_ptl_with_its_model_loads_and_runs_on_the_selected_operators(project, form):
    variant = "model: {factory: net.build, modes: [inference]}"
    project.write({"net.py": NET, "save.py": SAVE, "trap.py": TRAP, "conf/variant/default.yaml": variant})
    subprocess.run([sys.executable, "save.py", form], cwd=project.root, check=True)

    def trapped(*more):
        run = project.run("stages=[resolve_ops,merge_selective]", *more)
        command = [sys.executable, "trap.py", run.folder / "merge_selective/selected_operators.yaml"]
        return json.loads(subprocess.check_output(command, cwd=project.root)), said(run)

    missing, text = trapped()
    assert missing and "its TorchScript form calls other operators" in text
    assert not {"aten::empty.memory_format", "aten::set_.source_Storage"} & set(missing)
    missing, text = trapped("variant.selections=net.ptl")
    assert (missing, "warning" in text) == ([], False)


def test_interpreter_instructions_and_newer_dtypes_are_accepted(select):
    newer = "operators: {aten::mm: {}}\nkernel_metadata: {copy_: [BComplex32]}"
    run = select({"a.yaml": "[prim::Constant, prim::ListConstruct]", "b.yaml": newer})
    assert selector(run).is_root_operator("prim::Constant")
    assert "prim::Constnt" in said(select({"a.yaml": "[prim::Constnt]"}, code=2))


@pytest.mark.parametrize(
    ("target", "name"),
    [
        ("executorch.exir.dialects.edge.ops.aten.addmm.default", "aten::addmm"),
        ("executorch.exir.dialects.backend.ops.aten.add.Tensor", "aten::add.Tensor"),
        ("some.new.dialect.add", None),
    ],
)
def test_no_target_of_a_pt2_is_dropped(project, target, name):
    nodes = [{"target": target}, {"target": "_operator.getitem"}]
    with zipfile.ZipFile(project.root / "edge.pt2", "w") as archive:
        archive.writestr("serialized_exported_program.json", json.dumps({"graph_module": {"nodes": nodes}}))
    arguments = "variant=none", "stages=merge_selective", "variant.selections=edge.pt2"
    run = project.run(*arguments, code=0 if name else 2)
    assert list(selector(run).operators) == [name] if name else target in run.text
