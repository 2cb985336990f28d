"""Real runs of a small project, built once, and ways to read and to change what they saved."""

import functools
import json
import shutil
import subprocess
import sys
import textwrap
from html.parser import HTMLParser

PROJECT = {
    "net.py": """
        import torch
        from torch import nn


        def squash(x):
            return torch.tanh(x)


        class Block(nn.Module):
            def __init__(self):
                super().__init__()
                self.linear = nn.Linear(8, 8)

            def forward(self, x):
                return squash(self.linear(x)) * x


        def build(layers):
            return nn.Sequential(*(Block() for _ in range(layers))), (torch.ones(4, 8),)
    """,
    "port.py": """
        import torch


        def checked_sigmoid(x):
            if x.sum() > 1e9:
                raise OverflowError
            return torch.sigmoid(x)
    """,
    "port.yaml": """
        patches:
          - target: net.squash
            replace: port.checked_sigmoid
            why: the device has no <tanh>
    """,
    "extra.txt": "# for the application\naten::argmax\n",
    "other.yaml": """
        operators:
          aten::mul: {is_root_operator: true, is_used_for_training: false, include_all_overloads: true}
    """,
    "conf/variant/plain.yaml": """
        model: {factory: net.build, args: {layers: 3}, modes: [inference, training]}
        save_ops: [aten.addmm.default]
    """,
    "conf/variant/ported.yaml": """
        extends: [plain]
        model: {args: {layers: 4}}
        patches: [port.yaml]
        ops: [extra.txt, absent_kernels.fused]
        optional_ops: ["absent_kernels.*"]
        save_ops: [aten.cumsum.default]
        selections: [other.yaml]
    """,
    "conf/variant/broken.yaml": "ops: [aten.mmm]",
}
DOCUMENTS = [
    "run.json",
    "resolve_ops/ops.json",
    "merge_selective/selection.json",
    "merge_patches/patches.json",
    "emit_registry/graph_breaks.json",
    "emit_registry/op_registry.json",
]
HOSTILE = (
    "\"'></script></style></title></pre>"
    "<img src=x onerror=alert(1)><script>alert(1)</script>&amp;\x1b[2J\u202e"
)


def copy_of_sweep(tmp_path_factory, destination):
    """The jobs `plain` and `ported` succeeded, `broken` failed, and `absent` has no configuration."""
    return shutil.copytree(_sweep(tmp_path_factory.getbasetemp()), destination)


@functools.cache
def _sweep(base):
    root = base / "report-project"
    for name, text in PROJECT.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    (root / "conf/variant/absent.yaml").write_text("extends: [nowhere]", encoding="utf-8")
    overrides = ["variant=plain,ported,broken,absent", "emit_registry.scan=[]", "hydra.sweep.dir=sweep"]
    command = [sys.executable, "-m", "torchkiln", "-m", *overrides]
    done = subprocess.run(command, cwd=root, capture_output=True, encoding="utf-8")
    statuses = [job["status"] for job in read(root / "sweep/sweep.json")["jobs"]]
    assert statuses == ["ok", "ok", "failed", "failed"], done.stdout + done.stderr
    return root / "sweep"


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def edit(path, change):
    data = read(path)
    change(data)
    path.write_text(json.dumps(data), encoding="utf-8")


def make_hostile(run):
    """Add `HOSTILE` to every text in a run, and to every name that a user can choose."""

    def spoil(value, key=None):
        if isinstance(value, dict):
            suffix = HOSTILE if key in ("stages", "inputs", "outputs", "versions", "measurements") else ""
            return {name + suffix: spoil(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [spoil(item) for item in value]
        return value + HOSTILE if isinstance(value, str) else value

    def add_findings(record):
        record["error"], record["commit"] = "error\nsecond line", "commit"
        record["stages"]["merge_patches"].update(errors=["one\ntwo"], measurements={"gap": "wide"})

    edit(run / "run.json", add_findings)
    for name in DOCUMENTS:
        (run / name).write_text(json.dumps(spoil(read(run / name))), encoding="utf-8")
    (run / "run.yaml").write_text(json.dumps({HOSTILE: HOSTILE}), encoding="utf-8")
    diff = f"diff --git a/{HOSTILE} b/{HOSTILE}\n@@ -1 +1 @@{HOSTILE}\n-{HOSTILE}\n+{HOSTILE}\n"
    (run / "merge_patches/changes.diff").write_text(diff, encoding="utf-8")


def make_large(run, operators=4000, patches=241):
    def grow(key, total, field):
        def change(data):
            first = data[key][0]
            data[key] += [{**first, field: f"many::op{n}"} for n in range(total - len(data[key]))]

        return change

    edit(run / "resolve_ops/ops.json", grow("operators", operators, "name"))
    edit(run / "merge_selective/selection.json", grow("operators", operators, "name"))
    edit(run / "merge_patches/patches.json", grow("patches", patches, "target"))


class Page(HTMLParser):
    """A report as a reader without JavaScript gets it."""

    def __init__(self, folder):
        super().__init__()
        self.source = (folder / "report.html").read_text(encoding="utf-8")
        self.elements, self.sections, self.rows = [], {}, {}
        self._section = self._row = None
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "section":
            self._section = dict(attributes)["id"]
            self.sections[self._section], self.rows[self._section] = "", []
        elif tag == "tr":
            self._row = []
            self.rows[self._section].append(self._row)
        elif tag in ("td", "th"):
            self._row.append("")

    def handle_endtag(self, tag):
        if tag in ("summary", "div", "p", "dt", "dd", "li", "h2"):
            self.handle_data(" ")
        self._section = None if tag == "section" else self._section
        self._row = None if tag == "tr" else self._row

    def handle_data(self, data):
        if self._section:
            self.sections[self._section] += data
        if self._row:
            self._row[-1] += data

    def row(self, section, first_word):
        (cells,) = (row for row in self.rows[section] if row[0].split()[0] == first_word)
        return [" ".join(cell.split()) for cell in cells]

    def attributes(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]

    @property
    def links(self):
        return [each["href"] for each in self.attributes("a")]
