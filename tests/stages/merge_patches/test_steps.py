"""What a comparison takes in: every kind of output, state, an optimizer's steps, noise and time."""

import pytest

NET = """
    import collections, dataclasses, enum, os, random, threading, types
    import numpy, torch

    def k():
        return 1

    @dataclasses.dataclass(slots=True)
    class Slots:
        number: int

    class Plain:
        def __init__(self, value):
            self.values = [value]

    class Net(torch.nn.Linear):
        def __init__(self):
            super().__init__(4, 4)
            self.register_buffer("seen", torch.zeros(4))

        def forward(self, x, scratch):
            y = super().forward(x)
            {line}
            return {output}

    def build():
        return Net(), (torch.randn(3, 4), torch.ones(2))
"""


def verify(project, *overrides, line="pass", output="y", patch="def k(): return 2", code=1):
    project.write(
        {
            "net.py": NET.format(line=line, output=output),
            "fix.py": patch,
            "patches.yaml": "patches: [{target: net.k, replace: fix.k}]",
            "conf/variant/default.yaml": "model: {factory: net.build}\npatches: [patches.yaml]",
        }
    )
    settings = [
        "merge_patches.match_unpatched=true",
        "merge_patches.verify=false",
        "merge_patches.bisect=false",
    ]
    return project.run("stages=merge_patches", *settings, *overrides, code=code)


def check_of(done):
    return done.json("merge_patches/patches.json")["verification"][-1]


def test_every_kind_of_output_and_of_state_is_compared(project):
    outputs = {
        "object": "Plain(y * k())",
        "slots": "Slots(k())",
        "array": "(y * k()).numpy()",
        "scalar": "numpy.float64(k())",
        "namespace": "types.SimpleNamespace(n=k())",
        "distribution": "torch.distributions.Normal(y * k(), 1.0)",
        "deque": "collections.deque([y * k()])",
        "set": "{k()}",
        "bytes": "bytes([k()])",
        "enum": "enum.IntEnum('E', 'A B')(k())",
        "huge": "1e100 * k()",
    }
    output = "{" + ", ".join(f"'{name}': {value}" for name, value in outputs.items()) + ", 'same': y}"
    done = verify(project, line="self.seen += k(); scratch.mul_(k())", output=output)
    differences = check_of(done)["differences"]
    names = [
        text.split()[0].split(".")[1].partition("[")[0] for text in differences if text.startswith("output")
    ]
    assert names == list(outputs)
    assert differences[len(outputs) :] == [
        "inputs[1] (inference): changed against left as it was",
        "the buffer seen (inference) differs",
    ]


def test_what_cannot_be_compared_and_what_is_all_zero_are_named(project):
    done = verify(project, output="y * 0 * k(), threading.Lock(), y[:0]", code=0)
    assert check_of(done)["not_compared"] == ["output[1], a lock"]
    assert "1 value not compared" in done.text
    assert "empty or all zero, which proves little in a comparison: output[0], output[2]" in done.text


def test_a_later_step_and_the_parameters_after_it_are_compared(project):
    training = ["variant.model.modes=training", "variant.model.optimizer=torch.optim.AdamW"]
    line = "self.calls = getattr(self, 'calls', 0) + 1"
    output = "y * (k() if self.calls == 2 else 1)"
    done = verify(project, *training, line=line, output=output, code=0)
    assert check_of(done)["compared"] == ["outputs", "gradients", "parameters"]
    done = verify(project, *training, "variant.model.steps=2", line=line, output=output)
    assert check_of(done)["differences"][0] == "output (training, step 2) differs"


def test_a_wrong_optimizer_is_caught_by_the_parameters_alone(project):
    optimizer = """
        import torch, net

        def make(parameters):
            return torch.optim.AdamW(parameters, weight_decay=net.k() / 100)
    """
    project.write({"optimizers.py": optimizer})
    done = verify(project, "variant.model.modes=training", "variant.model.optimizer=optimizers.make")
    assert check_of(done)["differences"] == [
        "the parameter weight (training) differs",
        "the parameter bias (training) differs",
    ]


def test_adam_does_not_make_a_fault_of_a_rounding_error(project):
    # The bias has no effect after the centring, so its gradient is rounding alone, and Adam's step is not.
    settings = [
        "variant.model.modes=training",
        "variant.model.optimizer=torch.optim.Adam",
        "variant.model.steps=3",
    ]
    output = "y - y.mean(0) if k() == 1 else y - (y / 3).flip(0).sum(0)"
    assert check_of(verify(project, *settings, output=output, code=0))["status"] == "equal"


def test_values_are_compared_with_deterministic_algorithms_and_traced_without(project):
    output = "y * (1 if torch.are_deterministic_algorithms_enabled() else k())"
    line = "y = y.tanh() if torch.are_deterministic_algorithms_enabled() else y.relu()"
    done = verify(project, "stages=[resolve_ops,merge_patches]", line=line, output=output, code=0)
    traced = {use["name"] for use in done.json("resolve_ops/ops.json")["operators"]}
    assert "aten::relu" in traced and "aten::tanh" not in traced


@pytest.mark.parametrize(("patch", "code"), [("def k(): return 1.0", 0), ("def k(): return 1.1", 1)])
def test_a_difference_is_judged_against_the_noise(project, patch, code):
    line = "y = y.repeat(99, 1) + torch.tensor([[random.SystemRandom().random() / 1000] for _ in range(297)])"
    done = verify(project, line=line, output="y * k()", patch=patch, code=code)
    assert check_of(done)["status"] == ["equal", "different"][code]
    assert ("two unpatched runs with the same seed disagree" in done.text) == (code == 0)


@pytest.mark.slow
def test_the_slow_one_of_two_patches_is_named_and_times_stay_out_of_the_stages_files(project):
    project.write(
        {
            "net.py": NET.format(line="pass", output="y * k() * j()") + "\n    def j():\n        return 1\n",
            "conf/variant/default.yaml": "model: {factory: net.build}\npatches: [patches.yaml]",
            "fix.py": "import time\ndef k(): return 1.0\ndef j(): time.sleep(0.02); return 1",
            "patches.yaml": "patches:\n- {target: net.k, replace: fix.k}\n- {target: net.j, replace: fix.j}",
        }
    )
    done = project.run("stages=merge_patches", "merge_patches.time=true")
    assert "caused by fix.j on net.j (patches.yaml:3)" in done.text and "fix.k" not in done.text
    times = done.json("run.json")["stages"]["merge_patches"]["measurements"]
    assert times["seconds for a patched step of inference"] >= 0.02
    assert "seconds for an unpatched step of inference" in times
    timed = (done.folder / "merge_patches/patches.json").read_bytes()
    assert timed == (project.run("stages=merge_patches").folder / "merge_patches/patches.json").read_bytes()
