"""`apply` and `revert` as a library, on overlays that are written by hand."""

import errno
import hashlib
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from torchkiln import files
from torchkiln.errors import InputError, KilnError
from torchkiln.files.project import PACKAGE_DIR
from torchkiln.formats.patches import OverlayFile
from torchkiln.patches.deployment import journal
from torchkiln.patches.deployment.known_sources import remember_sources
from torchkiln.patches.deployment.overlay import SavedOverlay, check_listing
from torchkiln.patches.deployment.permissions import WritePermissions
from torchkiln.patches.deployment.transaction import apply, revert

TREE = {
    "lib/__init__.py": b"",
    "lib/a.py": b"X = 'a0'\r\n",
    "lib/b.py": b"X = 'b0'\n",
    "lib/c.py": b"X = 'c0'",
}
FIRST = {"lib/a.py": b"X = 'a1'\r\n", "lib/b.py": b"X = 'b1'\n", "lib/new/deep/added.py": b"X = 1\n"}
SECOND = {"lib/b.py": b"X = 'b2'\n", "lib/c.py": b"X = 'c2'", "lib/other.py": b"X = 2\n"}
NOBODY = 65534


def write(folder, contents):
    for name, data in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def state(folder):
    """Everything below a folder, with bytes and modes."""
    return {
        path.relative_to(folder).as_posix(): (path.is_file() and path.read_bytes(), path.lstat().st_mode)
        for path in folder.rglob("*")
    }


def contents(folder):
    found = {name: data for name, (data, _) in state(folder).items() if data is not False}
    return {name: data for name, data in found.items() if not name.startswith(".torchkiln/")}


def listing(tree, baked, root="."):
    return [
        OverlayFile(path=name, root=root, before=journal.digest(tree.get(name)), after=journal.digest(data))
        for name, data in baked.items()
    ]


@pytest.fixture
def root(tmp_path):
    folder = tmp_path / "project"
    write(folder, TREE)
    (folder / "lib/a.py").chmod(0o444)
    (folder / "lib/b.py").chmod(0o750)
    return folder


@pytest.fixture
def overlay(tmp_path):
    def make(baked, root="."):
        folder = tmp_path / f"overlay{len(list(tmp_path.glob('overlay*')))}"
        write(folder, baked)
        return SavedOverlay(folder, listing(TREE, baked, root))

    return make


def test_revert_restores_bytes_and_modes_and_leaves_no_trace(root, overlay):
    before = state(root)
    apply(overlay(FIRST), WritePermissions(root))
    assert contents(root) == TREE | FIRST
    assert (root / "lib/a.py").stat().st_mode & 0o777 == 0o444
    (root / "lib/b.py").chmod(0o600)
    assert len(revert(WritePermissions(root)).restored) == 3
    assert state(root) == before


def test_applying_twice_changes_nothing(root, overlay):
    apply(overlay(FIRST), WritePermissions(root))
    before, written_at = state(root), (root / "lib/a.py").stat().st_mtime_ns
    assert apply(overlay(FIRST), WritePermissions(root)).written == []
    assert (state(root), (root / "lib/a.py").stat().st_mtime_ns) == (before, written_at)


def test_a_second_run_takes_the_first_out(root, overlay):
    before = state(root)
    apply(overlay(FIRST), WritePermissions(root))
    apply(overlay(SECOND), WritePermissions(root))
    assert contents(root) == TREE | SECOND
    assert not (root / "lib/new").exists()
    revert(WritePermissions(root))
    assert state(root) == before


def test_originals_stand_in_for_applied_files(root, overlay):
    assert journal.originals(root) == {}
    apply(overlay(FIRST), WritePermissions(root))
    found = {
        path.relative_to(root).as_posix(): saved and saved.read_bytes()
        for path, saved in journal.originals(root).items()
    }
    assert found == {name: TREE.get(name) for name in FIRST}
    (root / "lib/b.py").write_text("edited")
    with pytest.raises(KilnError, match=r"b\.py: has changed since `torchkiln apply`"):
        journal.originals(root)


def test_every_changed_file_is_named_and_nothing_is_written(root, overlay):
    (root / "lib/b.py").write_text("edited")
    (root / "lib/c.py").unlink()
    (root / "lib/other.py").write_text("mine")
    before = state(root)
    with pytest.raises(KilnError) as caught:
        apply(overlay(FIRST | SECOND), WritePermissions(root))
    assert [(Path(each.file).name, each.message) for each in caught.value.problems] == [
        ("b.py", "has changed since the run"),
        ("c.py", "was deleted since the run"),
        ("other.py", "was created since the run"),
    ]
    assert state(root) == before


def test_an_edit_after_apply_is_never_lost(root, overlay):
    apply(overlay(FIRST), WritePermissions(root))
    (root / "lib/b.py").write_bytes(b"edited")
    before = state(root)
    for attempt in (
        lambda: revert(WritePermissions(root)),
        lambda: apply(overlay(SECOND), WritePermissions(root)),
    ):
        with pytest.raises(KilnError, match=r"b\.py: has changed.*--keep-changed"):
            attempt()
        assert state(root) == before
    assert revert(WritePermissions(root), keep_changed=True).kept == [root / "lib/b.py"]
    assert contents(root) == TREE | {"lib/b.py": b"edited"}


def test_an_edited_file_is_not_kept_while_it_holds_baked_code(root, overlay):
    baked = b"# torchkiln: X is replaced by port.X\nimport lib.other\n"
    apply(overlay(SECOND | {"lib/b.py": baked}), WritePermissions(root))
    (root / "lib/b.py").write_bytes(baked + b"EDIT = 1\n")
    before = state(root)
    with pytest.raises(KilnError, match=r"b\.py: has changed.*still holds baked code.*\.orig"):
        revert(WritePermissions(root), keep_changed=True)
    assert state(root) == before
    (root / "lib/b.py").write_bytes(TREE["lib/b.py"] + b"EDIT = 1\n")
    revert(WritePermissions(root), keep_changed=True)
    assert contents(root) == TREE | {"lib/b.py": TREE["lib/b.py"] + b"EDIT = 1\n"}


@pytest.fixture
def ordinary_user_folder():
    """Permissions do not bind root, so root runs the test as another user, in a folder that is theirs."""
    is_root = os.geteuid() == 0
    if is_root:
        os.setresuid(NOBODY, NOBODY, 0)
    try:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
    finally:
        if is_root:
            os.setresuid(0, 0, 0)


def test_a_read_only_folder_stops_apply_and_revert_before_any_change(ordinary_user_folder):
    root, folder = ordinary_user_folder / "project", ordinary_user_folder / "overlay"
    tree = {"lib/a.py": b"0", "locked/b.py": b"0"}
    baked = dict.fromkeys([*tree, "locked/new/c.py"], b"1")
    write(root, tree)
    write(folder, baked)
    run = SavedOverlay(folder, listing(tree, baked))
    for action, result in (
        (lambda: apply(run, WritePermissions(root)), baked),
        (lambda: revert(WritePermissions(root)), tree),
    ):
        (root / "locked").chmod(0o555)
        before = state(root)
        with pytest.raises(KilnError, match="locked: this folder cannot be written"):
            action()
        assert state(root) == before
        (root / "locked").chmod(0o755)
        action()
        assert contents(root) == result


def test_an_edited_overlay_is_refused(root, overlay):
    run = overlay(FIRST)
    (run.folder / "lib/b.py").write_text("other")
    with pytest.raises(InputError, match=r"overlay0/lib/b\.py: has changed since the run"):
        apply(run, WritePermissions(root))
    assert contents(root) == TREE


def test_a_lost_original_stops_revert(root, overlay):
    apply(overlay(FIRST), WritePermissions(root))
    journal.originals(root)[root / "lib/a.py"].write_text("damaged")
    with pytest.raises(KilnError, match=r"the saved original of lib/a\.py is lost"):
        revert(WritePermissions(root))
    assert contents(root) == TREE | FIRST


def test_a_hard_link_keeps_its_content(root, overlay, tmp_path):
    os.link(root / "lib/b.py", tmp_path / "in_package_cache")
    apply(overlay(FIRST), WritePermissions(root))
    assert (tmp_path / "in_package_cache").read_bytes() == TREE["lib/b.py"]


def test_a_symbolic_link_stays_one(root, overlay):
    (root / "lib/b.py").rename(root / "real.py")
    (root / "lib/b.py").symlink_to("../real.py")
    apply(overlay(FIRST), WritePermissions(root))
    assert (root / "lib/b.py").is_symlink()
    assert (root / "real.py").read_bytes() == FIRST["lib/b.py"]
    assert {root / "lib/b.py", root / "real.py"} <= journal.originals(root).keys()
    revert(WritePermissions(root))
    assert (root / "real.py").read_bytes() == TREE["lib/b.py"]


@pytest.mark.parametrize("linked", ["lib", "lib/b.py"])
def test_a_link_that_leads_outside_is_refused(root, overlay, tmp_path, linked):
    elsewhere = tmp_path / Path(linked).name
    (root / linked).rename(elsewhere)
    (root / linked).symlink_to(elsewhere)
    with pytest.raises(InputError, match="which is outside the project"):
        apply(overlay(FIRST), WritePermissions(root, installed=True))
    assert (root / "lib/b.py").read_bytes() == TREE["lib/b.py"]


@pytest.mark.parametrize(
    "path", ["../x.py", "/tmp/x.py", "a/../../x.py", ".git/hooks/x.py", "x.pth", "a//x.py"]
)
def test_only_modules_can_be_listed(path):
    with pytest.raises(InputError, match="is not the path of a module"):
        check_listing([OverlayFile(path=path, root=".", before=None, after="0")], "patches.json")


def test_outside_the_project_only_its_sources_are_written(root, overlay, tmp_path):
    write(tmp_path / "vendor", TREE)
    run = overlay(FIRST, root="../vendor")
    with pytest.raises(InputError, match=r"outside the project.*--allow"):
        apply(run, WritePermissions(root))
    apply(run, WritePermissions(root, sources=lambda: [tmp_path / "vendor"]))
    assert contents(tmp_path / "vendor") == TREE | FIRST
    with pytest.raises(InputError, match="outside the project"):
        revert(WritePermissions(root))
    remember_sources(files.Project(root, ["../vendor"]))
    revert(WritePermissions(root))
    assert contents(tmp_path / "vendor") == TREE


@pytest.mark.parametrize("place", ["project/.venv/lib/site-packages", "editable"])
def test_installed_packages_need_the_option(root, overlay, tmp_path, place):
    write(tmp_path / place, TREE)
    run, environment = overlay(FIRST, root="environment"), lambda: [tmp_path / "empty", tmp_path / place]
    with pytest.raises(InputError, match=r"belongs to an installed package.*--installed"):
        apply(run, WritePermissions(root, environment=environment))
    apply(run, WritePermissions(root, environment=environment, installed=True))
    assert contents(tmp_path / place) == TREE | FIRST


def test_shipped_files_count_as_installed(root):
    assert "torchkiln init" in str(WritePermissions(root).refusal(str(PACKAGE_DIR / "starter/x.py")))
    assert "installed package" in str(
        WritePermissions(PACKAGE_DIR.parent).refusal(f"{PACKAGE_DIR.name}/starter/x.py")
    )


@pytest.mark.parametrize("cache", ["beside", "unchecked", "elsewhere"])
def test_bytecode_is_never_stale(root, overlay, tmp_path, cache):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    if cache == "elsewhere":
        environment["PYTHONPYCACHEPREFIX"] = str(tmp_path / "bytecode")

    def python(code):
        return subprocess.check_output(
            [sys.executable, "-S", "-c", code], cwd=root, env=environment, text=True
        )

    def imported():
        if cache == "unchecked" and not list(root.glob("lib/__pycache__/b.*")):
            python(
                "import py_compile as c; c.compile('lib/b.py', invalidation_mode=c.PycInvalidationMode(3))"
            )
        return python("import lib.b; print(lib.b.X, end='')")

    seen = [imported()]
    for run in (FIRST, SECOND):
        apply(overlay(run), WritePermissions(root))
        seen.append(imported())
    revert(WritePermissions(root))
    assert [*seen, imported()] == ["b0", "b1", "b2", "b0"]


def in_a_fork(work):
    """The exit status of a process that does the work."""
    if (pid := os.fork()) == 0:
        try:
            os._exit(work() or 0)
        finally:
            os._exit(99)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def test_a_full_disk_leaves_everything_as_it_was(root, overlay):
    before, run = state(root), overlay(FIRST | {"lib/c.py": b"#" * 100_000})

    def work():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        with pytest.raises(KilnError, match=f"{os.strerror(errno.EFBIG)}. No source file was changed"):
            apply(run, WritePermissions(root))

    assert in_a_fork(work) == 0
    assert state(root) == before


def kill_at(point, work):
    """Kill the process before its nth step on the file system. Returns whether it got that far."""

    def doomed():
        steps = iter(range(point, -1, -1))

        def count(event, arguments):
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            changes = writes or event in (
                "os.rename",
                "os.remove",
                "os.mkdir",
                "os.rmdir",
                "os.utime",
                "os.chmod",
            )
            if changes and next(steps) == 0:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(count)
        work()

    status = in_a_fork(doomed)
    assert status in (0, -signal.SIGKILL)
    return status != 0


def assert_recoverable(root):
    """Each file is whole, and a build would see the originals."""
    stand_ins = journal.originals(root)
    for name in TREE | FIRST | SECOND:
        path = stand_ins.get(root / name, root / name)
        assert (path.read_bytes() if path and path.exists() else None) == TREE.get(name)


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.slow) for n in range(4, 30))]
)
def test_kills_at_seeded_points_are_recovered(root, overlay, seed):
    before, chance = state(root), random.Random(seed)
    first, second = overlay(FIRST), overlay(SECOND)
    moves = [
        (lambda: apply(first, WritePermissions(root)), TREE | FIRST),
        (lambda: apply(second, WritePermissions(root)), TREE | SECOND),
        (lambda: revert(WritePermissions(root)), TREE),
    ]
    kills = 0
    for _ in range(4):
        for work, _ in [chance.choice(moves[:2]), *chance.choices(moves, k=chance.randrange(3))]:
            kills += kill_at(chance.randrange(45), work)
            assert_recoverable(root)
        work, expected = chance.choice(moves)
        work()
        assert contents(root) == expected
        assert journal.read(root).finished
    revert(WritePermissions(root))
    assert kills and state(root) == before


@pytest.mark.slow
@pytest.mark.parametrize("recovery", ["apply", "revert"])
@pytest.mark.parametrize("killed", ["apply", "apply over another", "revert"])
def test_a_kill_at_every_point_is_recovered(root, overlay, killed, recovery):
    before, first, second = state(root), overlay(FIRST), overlay(SECOND)
    for point in range(200):
        if killed != "apply":
            apply(second, WritePermissions(root))
        hit = kill_at(
            point,
            lambda: (
                revert(WritePermissions(root)) if killed == "revert" else apply(first, WritePermissions(root))
            ),
        )
        assert_recoverable(root)
        if recovery == "apply":
            apply(first, WritePermissions(root))
            assert contents(root) == TREE | FIRST
        revert(WritePermissions(root))
        assert state(root) == before
        if not hit:
            break
    assert 10 < point < 199


@pytest.fixture
def format_1(tmp_path):
    return Path(shutil.copytree(Path(__file__).parents[1] / "fixtures/format1/journal", tmp_path / "moved"))


def test_a_journal_of_format_1_still_reverts(format_1):
    saved = journal.originals(format_1)[format_1 / "lib/core.py"]
    assert hashlib.sha256(saved.read_bytes()).hexdigest() == saved.stem
    revert(WritePermissions(format_1))
    assert contents(format_1) == {"lib/core.py": b'def f():\n    return "original"\n'}
    assert (format_1 / "lib/core.py").stat().st_mode & 0o777 == 0o640


def test_a_journal_may_hold_keys_of_a_later_release(format_1):
    path = format_1 / journal.FOLDER / "journal.json"
    path.write_text(path.read_text().replace('"path":', '"later": 1, "path":'))
    revert(WritePermissions(format_1))
    assert contents(format_1) == {"lib/core.py": b'def f():\n    return "original"\n'}


def test_a_journal_is_written_as_format_1_has_it(format_1):
    path = format_1 / journal.FOLDER / "journal.json"
    stored = path.read_bytes()
    state = journal.read(format_1)
    path.unlink()
    journal.write(format_1, state)
    assert path.read_bytes() == stored


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2', "has format 2, and this torchkiln reads format 1. Upgrade"),
        ('"format": 1,', "", "is not a journal"),
        ('"original": "', '"original": "../', "is damaged"),
        ('"original": "', '"was": "', r"files\[\d\]\.original is missing"),
        ('"lib/core.py"', '"../core.py"', "outside the project|is not found"),
        ("]\n}", "", "cut short"),
    ],
)
def test_a_newer_or_damaged_journal_is_refused(format_1, old, new, message):
    path = format_1 / journal.FOLDER / "journal.json"
    path.write_text(path.read_text().replace(old, new))
    before = state(format_1)
    with pytest.raises(KilnError, match=message):
        revert(WritePermissions(format_1))
    assert state(format_1) == before
