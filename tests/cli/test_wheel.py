"""`torchkiln wheel`, judged by pip in an environment that has no torchkiln."""

import email
import hashlib
import json
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

TREES = {
    "src/lib/__init__.py": "from .ops import act",
    "src/lib/ops.py": "def act(x):\n    return x + 1\n",
    "src/lib/table.json": "{}",
    "port/__init__.py": "",
    "port/kernels.py": "import helpers\n\ndef wrap(f):\n    return lambda x: helpers.twice(f(x))\n",
    "helpers.py": "def twice(x):\n    return 2 * x\n",
    "unused.py": "",
    "patches.yaml": "patches: [{target: lib.ops.act, wrap: port.kernels.wrap}]",
    "conf/variant/default.yaml": "sources: [src]\npatches: [patches.yaml]",
}


def call(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Environment:
    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.folder, self.python = folder, folder / "bin/python"
        (self.site,) = folder.glob("lib/*/site-packages")

    def pip(self, *arguments):
        return call(sys.executable, "-m", "pip", "--isolated", "--python", self.python, *arguments)

    def install_editable(self, *folders):
        # Not isolated, since pip fetches each one's build back end.
        options = [f"--editable={folder}" for folder in folders]
        call(sys.executable, "-m", "pip", "--python", self.python, "install", *options)

    def run(self, code):
        return call(self.python, "-I", "-B", "-c", code, cwd=self.folder)

    def files(self):
        return sorted(path for path in self.folder.rglob("*") if not path.is_dir())


def test_trees_and_the_ports_modules_are_packed_and_required_by_name(project):
    project.write(TREES)
    run = project.run("stages=merge_patches")
    project.run("wheel", "latest")
    wheels = {path.name.partition("-")[0]: path for path in (project.root / "dist").iterdir()}
    assert sorted(wheels) == ["helpers", "lib", "port"]
    with zipfile.ZipFile(wheels["lib"]) as archive:
        assert archive.read("lib/ops.py") == (run.folder / "merge_patches/overlay/lib/ops.py").read_bytes()
        assert "lib/table.json" in archive.namelist()
        info = "-".join(wheels["lib"].name.split("-")[:2]) + ".dist-info"
        assert b"Requires-Dist: port==0+kiln." in archive.read(f"{info}/METADATA")
        record = json.loads(archive.read(f"{info}/torchkiln.json"))
    assert (record["run"], record["patches"][0]["target"]) == (run.json("run.json")["id"], "lib.ops.act")
    project.run("apply", "latest")
    project.run("wheel", "latest", "--out", "again")
    assert all(
        (project.root / "again" / path.name).read_bytes() == path.read_bytes() for path in wheels.values()
    )


@pytest.mark.parametrize("changed", ["src/lib/ops.py", "port/kernels.py"])
def test_a_file_that_has_changed_since_the_run_is_refused(project, changed):
    project.write(TREES)
    project.run("stages=merge_patches")
    project.write({changed: TREES[changed] + "# later\n"})
    assert (
        f"{changed.removeprefix('src/')}: has changed since the run"
        in project.run("wheel", "latest", code=1).text
    )
    assert not list(project.root.glob("dist/*"))


def test_a_failed_run_and_the_standard_library_are_refused(project):
    project.write(TREES | {"patches.yaml": "patches: [{target: lib.ops.gone, wrap: port.kernels.wrap}]"})
    project.run("stages=merge_patches", code=1)
    assert "the status of this run is 'failed'" in project.run("wheel", "latest", code=1).text
    project.write({"patches.yaml": "patches: [{target: colorsys.rgb_to_hls, wrap: port.kernels.wrap}]"})
    project.run("stages=merge_patches", "merge_patches.verify=false")
    assert "colorsys.py: is of the standard library" in project.run("wheel", "latest", code=1).text


def packed(project):
    """The files and the requirements of each wheel, by its name."""
    wheels = {}
    for path in (project.root / "dist").iterdir():
        with zipfile.ZipFile(path) as archive:
            (info,) = (name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
            required = email.message_from_bytes(archive.read(info)).get_all("Requires-Dist", [])
            names = {name for name in archive.namelist() if ".dist-info/" not in name}
        wheels[path.name.partition("-")[0]] = names, {Requirement(text).name for text in required}
    return wheels


def test_a_namespace_is_packed_from_each_root_and_a_module_before_a_folder_of_its_name(project):
    project.write(
        {
            **{name: text for name, text in TREES.items() if name != "port/__init__.py"},
            "port/kernels.py": "from . import table\n" + TREES["port/kernels.py"],
            "src/port/table.py": "",
            "helpers/notes.txt": "",
        }
    )
    project.run("stages=merge_patches")
    project.run("wheel", "latest")
    wheels = packed(project)
    assert wheels["port"] == ({"port/kernels.py", "port/table.py"}, {"helpers"})
    assert wheels["helpers"] == ({"helpers.py"}, set())


def test_a_library_that_an_edit_imports_is_required_and_one_that_a_tree_imports_is_named(project):
    edit = "{target: lib.ops.act, edit: [{old: x + 1, new: 'yaml.safe_load(x)'}], imports: [yaml]}"
    project.write(TREES | {"src/lib/locks.py": "import filelock, json"})
    project.run("stages=merge_patches")
    project.run("wheel", "latest", "--out", "both")
    project.write({"patches.yaml": f"patches: [{edit}]"})
    project.run("stages=merge_patches")
    text = project.run("wheel", "latest").text
    assert packed(project)["lib"][1] == {"PyYAML"}
    assert "lib imports filelock, which its wheel does not require" in text
    assert "another run's" not in text
    assert "may take another run's both/lib-0+kiln." in project.run("wheel", "latest", "--out", "both").text


@pytest.mark.slow
def test_an_editable_install_is_packed_with_all_its_packages(project, tmp_path):
    pyproject = """
        [build-system]
        requires = ["%s"]
        build-backend = "%s"
        [project]
        name = "%s"
        version = "3"
        %s
    """
    setuptools = 'scripts = {tool = "lib_cli:main"}\n[tool.setuptools]\npackages = ["lib", "lib_cli"]'
    hatch = '[tool.hatch.build.targets.wheel]\npackages = ["src/port", "src/port_data"]'
    project.write(
        {
            "../upstream/pyproject.toml": pyproject
            % ("setuptools", "setuptools.build_meta", "up", setuptools),
            "../upstream/lib/__init__.py": "",
            "../upstream/lib/ops.py": TREES["src/lib/ops.py"],
            "../upstream/lib_cli/__init__.py": "import lib.ops\ndef main():\n    print(lib.ops.act(1))\n",
            "../ours/pyproject.toml": pyproject % ("hatchling", "hatchling.build", "ours", hatch),
            "../ours/src/port/__init__.py": "def wrap(f):\n    return lambda x: 2 * f(x)\n",
            "../ours/src/port_data/__init__.py": "",
            "patches.yaml": "patches: [{target: lib.ops.act, wrap: port.wrap}]",
            "conf/variant/default.yaml": "patches: [patches.yaml]",
        }
    )
    first = Environment(tmp_path / "first")
    first.install_editable(tmp_path / "upstream", tmp_path / "ours")
    project.run("stages=merge_patches", f"python={first.python}")
    project.run("wheel", "latest", "--python", first.python)
    assert packed(project) == {
        "up": ({"lib/__init__.py", "lib/ops.py", "lib_cli/__init__.py"}, {"ours"}),
        "ours": ({"port/__init__.py", "port_data/__init__.py"}, set()),
    }
    second = Environment(tmp_path / "second")
    second.pip("install", "--no-index", "--find-links", project.root / "dist", "up")
    assert call(second.folder / "bin/tool") == "4\n"


@pytest.mark.slow
def test_a_distribution_keeps_its_tags_scripts_and_licence_and_others_still_accept_it(project, tmp_path):
    pyproject = """
        [project]
        name = "My.Lib"
        version = "1.2+cpu"
        scripts = {mylib = "lib.ops:main"}
        license-files = ["LICENSE"]
        [tool.setuptools]
        packages = ["lib"]
        package-data = {lib = ["*.json"]}
        script-files = ["tool"]
    """
    library = {
        "lib/__init__.py": "",
        "lib/table.json": "{}",
        "lib/other.py": "def main():\n    pass\n",
        "lib/ops.py": TREES["src/lib/ops.py"] + "def main():\n    print(act(1))\n",
    }
    library |= {"pyproject.toml": pyproject, "LICENSE": "Terms.", "tool": "#!python\nprint('tool')\n"}
    project.write({f"upstream/{name}": text for name, text in library.items()})
    project.write({name: text for name, text in TREES.items() if not name.startswith("src/")})
    project.write({"conf/variant/default.yaml": "patches: [patches.yaml]"})
    pip = [sys.executable, "-m", "pip"]
    call(*pip, "wheel", "--no-deps", "-w", "stock", "./upstream", cwd=project.root)
    first = Environment(tmp_path / "first")
    first.pip("install", "--no-index", *project.root.glob("stock/*.whl"))
    run = project.run("stages=merge_patches", f"python={first.python}")
    project.run("wheel", "latest", "--python", first.python)

    second = Environment(tmp_path / "second")
    empty = second.files()
    second.pip("install", "--no-index", "--find-links", project.root / "dist", "my-lib==1.2")
    assert "my.lib==1.2+cpu.kiln." in second.pip("freeze").lower()
    assert (call(second.folder / "bin/mylib"), call(second.folder / "bin/tool")) == ("4\n", "tool\n")
    assert [path.read_text().strip() for path in second.site.rglob("LICENSE")] == ["Terms."]
    project.write({"again.yaml": "patches: [{target: lib.other.main, wrap: port.kernels.wrap}]"})
    project.run("stages=merge_patches", f"variant.sources={second.site}", "variant.patches=again.yaml")
    assert "has been baked already" in project.run("wheel", "latest", code=1).text
    second.pip("uninstall", "-y", "my-lib", "port", "helpers")
    assert second.files() == empty

    (first.site / "lib/__init__.py").write_text("# by hand")
    (first.site / "lib/table.json").unlink()
    text = project.run("wheel", run.folder, "--python", first.python, code=1).text
    assert "lib/__init__.py: has changed since My.Lib was installed" in text
    assert "lib/table.json: has changed since My.Lib was installed" in text

    # The baked file is the same in the next release, and its neighbours need not be.
    project.write({"upstream/pyproject.toml": pyproject.replace("1.2+cpu", "1.3")})
    call(*pip, "wheel", "--no-deps", "-w", "next", "./upstream", cwd=project.root)
    first.pip("install", "--no-index", *project.root.glob("next/*.whl"))
    text = project.run("wheel", run.folder, "--python", first.python, code=1).text
    assert "My.Lib was 1.2+cpu in the run, and is 1.3 now" in text


RESULT = """
import hashlib, torch, transformers
torch.manual_seed(0)
config = transformers.LlamaConfig(hidden_size=32, intermediate_size=64, num_hidden_layers=2, vocab_size=64)
with torch.profiler.profile() as profile:
    logits = transformers.LlamaForCausalLM(config)(torch.arange(8)[None]).logits
print(logits.tolist(), any(event.name == "aten::rms_norm" for event in profile.events()))
"""


@pytest.mark.slow
def test_llama_fused_runs_from_its_wheels_with_no_torchkiln(project, tmp_path):
    project.spawn("variant=llama_fused", "stages=merge_patches")
    project.spawn("wheel", "latest")
    wheels = sorted((project.root / "dist").iterdir())
    before = [hashlib.sha256(path.read_bytes()).digest() for path in wheels]
    project.spawn("wheel", "latest")
    assert [hashlib.sha256(path.read_bytes()).digest() for path in wheels] == before

    # It has this environment's packages by links, but for torchkiln and transformers.
    new = Environment(tmp_path / "new")
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(word in path.name for word in ("torchkiln", "transformers", "__pycache__")):
            (new.site / path.name).symlink_to(path)
    empty = new.files()
    new.pip("install", "--no-index", "--no-compile", *wheels)
    assert "+kiln." in next(line for line in new.pip("list").splitlines() if line.startswith("transformers "))
    new.pip("check")
    assert new.run("import importlib.util as u; print(u.find_spec('torchkiln'))") == "None\n"
    baked = project.spawn("exec", "latest", "--", sys.executable, "-c", RESULT).stdout
    assert new.run(RESULT) == baked
    assert baked.endswith(" True\n")
    new.pip("uninstall", "-y", *(path.name.partition("-")[0] for path in wheels))
    assert new.files() == empty
