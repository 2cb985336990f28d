"""Whatever a model reads and however it reads it, a cached build equals one without the cache."""

import os
import random
import zipfile

import pytest

OPERATORS = ["sin", "cos", "tan", "exp", "erf", "log", "neg", "abs", "ceil"]
NET = """
import contextlib, glob, importlib, mmap, multiprocessing, os, pathlib, runpy, shutil
import subprocess, sys, tempfile, threading
import numpy, torch
from os import environ as alias, stat as early_stat

def read(path="data/value"):
    with open(path) as stream:
        return int(stream.read())

class Items(torch.utils.data.Dataset):
    def __len__(self):
        return 1

    def __getitem__(self, index):
        return read()

def in_pool(method, function, *arguments):
    with multiprocessing.get_context(method).Pool(1) as pool:
        return pool.apply(function, arguments)

def in_thread():
    found = []
    thread = threading.Thread(target=lambda: found.append(read()))
    thread.start(), thread.join()
    return found[0]

def made_once():
    if not os.path.exists("settings"):
        pathlib.Path("settings").write_text("0")
    return read("settings")

def appended():
    with open("data/value", "a+") as stream:
        stream.seek(0)
        return int(stream.read())

def copied():
    with tempfile.TemporaryDirectory() as folder:
        return read(shutil.copy("data/value", folder))

def tried(path):
    with contextlib.suppress(OSError):
        return read(path)
    return 0

def build():
    function = getattr(torch, {operators}[int({expression})])

    class Net(torch.nn.Module):
        def forward(self, x):
            return function(x)

    return Net(), (torch.ones(2),)
"""
LIBRARY = """
    import os, shutil

    def choice():
        return os.getenv("LIBRARY_CHOICE")

    def own_settings():
        shutil.which("sh")
        saved = os.environ.copy()
        os.environ.clear()
        os.environ.update(saved)
        return [name for name in os.environ if name.startswith("LIBRARY_")]

    def any_settings():
        return {name.lower(): value for name, value in os.environ.items()}
"""


def content(path):
    return lambda project, _, number: project.write({path: str(number).encode()})


def variable(name):
    return lambda _, monkeypatch, number: monkeypatch.setenv(name, str(number))


def presence(project, _, number):
    if number:
        project.write({"data/flag": str(number)})


def size(project, _, number):
    project.write({"data/value": b"." * number})


def module(project, _, number):
    project.write({"choice.py": f"NUMBER = {number}"})


def archive(project, _, number):
    with zipfile.ZipFile(project.root / "data/all.zip", "w") as zipped:
        zipped.writestr("zipped.py", f"NUMBER = {number}")


def link(project, _, number):
    project.write({f"v{number}/value": str(number)})
    (project.root / "current").unlink(missing_ok=True)
    (project.root / "current").symlink_to(f"v{number}")


def edit_after_the_first_run(project, _, number):
    if number:
        project.write({"settings": str(number)})


def threads(_, monkeypatch, number):
    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "2" if number else "1")


def new_variable(prefix):
    return lambda _, monkeypatch, number: number and monkeypatch.setenv(f"{prefix}{number}", "on")


VALUE = content("data/value")
CHILD = "subprocess.check_output([sys.executable, '-c', {!r}])"
WAYS = {
    "open": ("read()", VALUE),
    "pathlib": ("pathlib.Path('data', 'value').read_text()", VALUE),
    "os.open": ("os.read(os.open('data/value', os.O_RDONLY), 1)", VALUE),
    "update": ("open('data/value', 'r+').read()", VALUE),
    "append and read": ("appended()", VALUE),
    "numpy.memmap": ("chr(numpy.memmap('data/value')[0])", VALUE),
    "mmap": ("mmap.mmap(os.open('data/value', os.O_RDWR), 0)[:]", VALUE),
    "numpy.loadtxt": ("numpy.loadtxt('data/value')", VALUE),
    "native, once found": (
        "os.path.isfile('data/value') and chr(torch.from_file('data/value', size=1, dtype=torch.uint8))",
        VALUE,
    ),
    "a copy": ("copied()", VALUE),
    "outside the project": ("read('../elsewhere/value')", content("../elsewhere/value")),
    "once written": ("made_once()", edit_after_the_first_run),
    "a thread": ("in_thread()", VALUE),
    "a loader's worker": ("next(iter(torch.utils.data.DataLoader(Items(), num_workers=1)))", VALUE),
    "a fork": ("in_pool('fork', read)", VALUE),
    "a spawned worker": ("in_pool('spawn', eval, 'open(\"data/value\").read()')", VALUE),
    "another Python": (CHILD.format("print(open('data/' + 'value').read())"), VALUE),
    "another program": ("subprocess.check_output('cat data/value', shell=True)", VALUE),
    "os.path.exists": ("os.path.exists(os.path.join('data', 'fl' + 'ag'))", presence),
    "Path.is_file": ("(pathlib.Path(__file__).parent / 'data' / 'flag').is_file()", presence),
    "os.access": ("os.access('data/flag', os.R_OK)", presence),
    "a failed open": ("tried('data/flag')", presence),
    "glob": ("len(glob.glob('data/f*'))", presence),
    "os.walk": ("sum('flag' in names for _, _, names in os.walk('data'))", presence),
    "a size": ("os.path.getsize('data/value')", size),
    "stat under another name": ("early_stat('data/value').st_size", size),
    "a resolved link": ("read(pathlib.Path('current/value').resolve())", link),
    "an import by name": ("importlib.import_module('cho' + 'ice').NUMBER", module),
    "runpy": ("runpy.run_path('choice.py')['NUMBER']", module),
    "an import from a zip": ("sys.path.append('data/all.zip') or __import__('zipped').NUMBER", archive),
    "an alias of environ": ("alias.get('NET_' + 'CHOICE')", variable("NET_CHOICE")),
    "environb": ("os.environb[b'NET_CHOICE']", variable("NET_CHOICE")),
    "expandvars": ("os.path.expandvars('$NET_CHOICE')", variable("NET_CHOICE")),
    "a copy of environ": ("dict(os.environ)['NET_CHOICE']", variable("NET_CHOICE")),
    "a new variable": ("sum(name.startswith('NET_') for name in os.environ)", new_variable("NET_")),
    "a variable in a library": ("__import__('library').choice()", variable("LIBRARY_CHOICE")),
    "a library's own variables": ("len(__import__('library').own_settings())", new_variable("LIBRARY_")),
    "a library of settings": ("__import__('library').any_settings()['net_choice']", variable("NET_CHOICE")),
    "a variable in a worker": (
        CHILD.format("import os; print(os.getenv('NET_CHOICE'))"),
        variable("NET_CHOICE"),
    ),
    "a job's variable, read on purpose": ("os.environ['SLURM_PROCID']", variable("SLURM_PROCID")),
    "the thread count": ("torch.get_num_threads() - 1", threads),
}
QUICK = random.Random(14).sample(sorted(WAYS.keys() - {"the thread count"}), 8)


def write_model(project, expression):
    project.write(
        {
            "net.py": NET.format(operators=OPERATORS, expression=expression),
            "data/other": "",
            "site-packages/library.py": LIBRARY,
            "conf/variant/default.yaml": "model: {factory: net.build}\nsources: [site-packages]",
            "conf/config.yaml": "stages: [resolve_ops]",
        }
    )


def ops_file(done):
    return (done.folder / "resolve_ops/ops.json").read_bytes()


@pytest.mark.parametrize(
    "way", [pytest.param(way, marks=() if way in QUICK else pytest.mark.slow) for way in WAYS]
)
def test_a_change_is_never_missed(project, monkeypatch, way):
    expression, change = WAYS[way]
    write_model(project, expression)
    change(project, monkeypatch, 0)
    before = project.run()
    if way == "once written":
        project.run()
    assert project.run().statuses == {"resolve_ops": "cached"}
    change(project, monkeypatch, random.Random(way).randrange(1, len(OPERATORS)))
    assert ops_file(project.run()) == ops_file(project.run("cache=false")) != ops_file(before)


def test_another_shell_or_job_and_the_models_own_files_rebuild_nothing(project, monkeypatch):
    logs = (
        "open('train.log', 'a').write('x'), os.makedirs(f'logs/{os.getpid()}'), open('out', 'w').write('1')"
    )
    logs += ", __import__('urllib.request').request.getproxies()"
    logs += ", __import__('library').own_settings()"
    write_model(project, f"({logs}, read('out'))[-1]")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    project.run(), project.run()
    for name in (
        "SLURM_JOB_ID",
        "TERM",
        "SHLVL",
        "TORCHELASTIC_RUN_ID",
        "HF_TOKEN",
        "PYTHONSTARTUP",
        "ANYTHING",
    ):
        monkeypatch.setenv(name, "4242")
    monkeypatch.setenv("PATH", f"/opt/tools:{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    assert project.run().statuses == {"resolve_ops": "cached"}
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "$CUDA_VISIBLE_DEVICES changed" in project.run("--dry-run").stdout


def test_listening_does_not_change_what_dynamo_finds(project, monkeypatch):
    net = """
        import os, torch

        class Net(torch.nn.Module):
            def forward(self, x):
                if torch.compiler.is_compiling() and os.environ.get("NET_LOUD"):
                    print(x)
                return x + len(os.getenv("NET_NAME", ""))

        def build():
            return Net(), (torch.ones(2),)
    """
    project.write({"net.py": net, "conf/variant/default.yaml": "model: {factory: net.build}"})
    arguments = ["stages=emit_registry", "emit_registry.scan=", "emit_registry.classify=false"]
    assert "no graph breaks" in project.run(*arguments).stdout
    monkeypatch.setenv("NET_LOUD", "1")
    assert "1 graph break" in project.run(*arguments).stdout
