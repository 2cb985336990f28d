"""What the check of a back end adds to its stage, against one eager step of the same model."""

import json
import sys

from .measure import TORCHKILN, Figure, process_cost

ARGS = {
    "config": "llama",
    "overrides": {"hidden_size": 512, "intermediate_size": 1408, "num_attention_heads": 8}
    | {"num_key_value_heads": 8, "head_dim": 64, "vocab_size": 8192},
    "layers": 8,
    "batch": 4,
    "length": 256,
}
STEP = f"""
import pathlib, sys, time, torchkiln
sys.path.insert(0, str(pathlib.Path(torchkiln.__file__).with_name("models")))
from torchkiln_models import hf
model, (inputs,) = hf.build(**{ARGS})
start = time.process_time()
model.train()(**inputs).loss.backward()
pathlib.Path("step").write_text(str(time.process_time() - start))
"""


def figures(scratch):
    variant = {"model": {"factory": "torchkiln_models.hf.build", "args": ARGS, "modes": ["training"]}}
    (scratch / "conf/variant").mkdir(parents=True)
    (scratch / "conf/variant/default.yaml").write_text(json.dumps(variant))
    process_cost([sys.executable, "-c", STEP], cwd=scratch)
    step = float((scratch / "step").read_text())
    command = [*TORCHKILN, "stages=emit_registry", "emit_registry.scan=[]", "cache=false"]
    without = process_cost(command, cwd=scratch, repeat=3).cpu
    checked = process_cost([*command, "emit_registry.backend=mps"], cwd=scratch, repeat=3).cpu
    detail = f"{checked:.1f} s against {without:.1f} s; a step takes {step:.2f} s"
    yield Figure(
        "added beyond a second / an eager step", (checked - without - 1) / step, at_most=2, detail=detail
    )
