import compileall
import os
import zipfile

import pytest

from tests.runner.support import MODEL, WORDS, edit_unseen, operators, reason
from torchkiln.runner.cache import hashes

CACHED = {"gather": "cached", "shout": "cached"}


def test_a_second_run_is_cached_and_the_same(project):
    project.write(WORDS)
    first, second = project.run(), project.run()
    assert second.statuses == CACHED
    assert first.json("run.json")["inputs"] == second.json("run.json")["inputs"]
    assert (second.folder / "shout/loud.txt").read_text() == "ONE"
    assert reason(project.run("cache=false"), "shout") == "cache=false"


def test_each_kind_of_change_is_seen_and_named(project):
    project.write(WORDS)
    project.run()
    edit_unseen("words/a.txt", "one", "two")
    run = project.run()
    assert (reason(run, "gather"), reason(run, "shout")) == (
        "words/a.txt changed",
        "the result of gather changed",
    )
    project.write({"words/b.txt": "more"})
    assert reason(project.run(), "gather") == "words/b.txt is new"
    run = project.run("variant.flags.fast=true")
    assert "variant.flags.fast changed" in reason(run, "gather")
    assert run.statuses["shout"] == "cached"
    edit_unseen("own_stages.py", "upper", "title")
    assert (project.run().folder / "shout/loud.txt").read_text() == "Two More"


def test_variants_share_entries_and_an_undone_edit_finds_its_own(project):
    project.write({**WORDS, "conf/variant/twin.yaml": "extends: words\nops: [aten.mm]"})
    project.run()
    project.write({"words/a.txt": "other"})
    project.run()
    project.write({"words/a.txt": "one"})
    assert project.run("variant=twin").statuses == CACHED


def test_a_dry_run_says_why_and_runs_nothing(project):
    project.write(WORDS)
    project.run()
    before = sorted((project.root / "outputs").glob("*/*"))
    assert project.run("--dry-run").stdout.count("cached") == 2
    project.write({"words/a.txt": "two"})
    lines = project.run("dry_run=true").stdout.splitlines()
    assert lines[1].split() == ["gather", "would", "run", "(words/a.txt", "changed)"]
    assert lines[2].split() == ["shout", "may", "run", "(if", "the", "result", "of", "gather", "changes)"]
    assert sorted((project.root / "outputs").glob("*/*")) == before


@pytest.mark.parametrize("folder", ["blobs", "entries"])
@pytest.mark.parametrize("damage", [lambda data: data[:-1] + b"X", lambda data: b""])
def test_a_damaged_entry_is_rebuilt(project, folder, damage):
    project.write(WORDS)
    project.run()
    for path in (project.root / "outputs/.cache" / folder).rglob("*"):
        if path.is_file():
            path.write_bytes(damage(path.read_bytes()))
    run = project.run()
    assert reason(run, "gather") == "its cache entry was damaged"
    assert (run.folder / "shout/loud.txt").read_text() == "ONE"
    assert project.run().statuses == CACHED


def test_editing_a_runs_files_cannot_poison_the_cache(project):
    project.write(WORDS)
    for _ in range(2):
        edit_unseen(project.run().folder / "shout/loud.txt", "ONE", "BAD")
    run = project.run()
    assert (run.statuses, (run.folder / "shout/loud.txt").read_text()) == (CACHED, "ONE")


def test_an_unusable_cache_folder_costs_a_warning(project):
    project.write({**WORDS, "a_file": ""})
    assert "was not cached" in project.run("cache_dir=a_file/cache").stderr


def test_a_remembered_hash_does_not_outlive_an_edit(tmp_path, monkeypatch):
    monkeypatch.setattr(hashes, "_SETTLED_NS", -1)
    path = tmp_path / "file"
    path.write_text("one")
    first = hashes.FileHashes(tmp_path / "known")
    before, changed_at = first.of(str(path)), path.stat().st_ctime_ns
    first.save()
    while path.stat().st_ctime_ns == changed_at:
        edit_unseen(path, "one", "two")
    assert hashes.FileHashes(tmp_path / "known").of(str(path)) == hashes.digest(b"two") != before


def test_an_imported_file_is_really_run_again_despite_its_bytecode(project):
    project.write(MODEL)
    compileall.compile_dir(project.root, quiet=1)
    assert "aten::sin" in operators(project.run())
    assert project.run().statuses == {"resolve_ops": "cached"}
    edit_unseen("helper.py", "sin", "cos")
    run = project.run()
    assert reason(run, "resolve_ops") == "helper.py changed"
    assert "aten::cos" in operators(run)


def test_an_installed_file_is_watched_too(project):
    helper = "env/site-packages/helper.py"
    project.write(
        {**{name: text for name, text in MODEL.items() if name != "helper.py"}, helper: MODEL["helper.py"]}
    )
    compileall.compile_dir(project.root, quiet=1)
    project.run("variant.sources=env/site-packages")
    edit_unseen(helper, "sin", "cos")
    assert "aten::cos" in operators(project.run("variant.sources=env/site-packages"))


def test_a_new_module_that_would_be_imported_is_seen(project):
    optional = "import torch\ntry:\n    from fast import act\nexcept ImportError:\n    act = torch.sin\n"
    project.write({**MODEL, "helper.py": optional})
    project.run()
    project.write({"unrelated.py": ""})
    assert project.run().statuses == {"resolve_ops": "cached"}
    project.write({"fast.py": "from torch import tan as act"})
    run = project.run()
    assert reason(run, "resolve_ops") == "fast.py is new"
    assert "aten::tan" in operators(run)


def test_files_and_variables_that_a_factory_reads_are_inputs(project, monkeypatch):
    helper = "import os, torch\nact = getattr(torch, os.environ.get('ACT') or open('act.txt').read())\n"
    project.write({**MODEL, "helper.py": helper, "act.txt": "sin", "weights.bin": "1"})
    declared = "variant.model.data=*.bin"
    project.run(declared)
    project.write({"act.txt": "cos"})
    assert "aten::cos" in operators(project.run(declared))
    project.write({"weights.bin": "2"})
    assert reason(project.run(declared), "resolve_ops") == "weights.bin changed"
    monkeypatch.setitem(os.environ, "ACT", "tan")
    assert "aten::tan" in operators(project.run(declared))


def test_a_remembered_search_does_not_outlive_a_new_file(tmp_path, monkeypatch):
    monkeypatch.setattr(hashes, "_SETTLED_NS", 0)
    deep = tmp_path / "tree/a/b"
    deep.mkdir(parents=True)
    known, before = hashes.FileHashes(tmp_path / "known"), deep.stat()
    assert known.search(str(tmp_path / "tree"), "**/*.py") == []
    while deep.stat().st_ctime_ns == before.st_ctime_ns:
        (deep / "new.py").touch()
        os.utime(deep, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert known.search(str(tmp_path / "tree"), "**/*.py") == ["a/b/new.py"]


def test_a_cache_folder_that_holds_the_project_hides_no_input(project):
    project.write(WORDS)
    project.run("cache_dir=.")
    project.write({"words/a.txt": "two"})
    assert reason(project.run("cache_dir=."), "gather") == "words/a.txt changed"


def test_a_change_of_keys_is_named_once(project):
    project.write(WORDS)
    project.run("variant.flags.a=1")
    assert reason(project.run("variant.flags={a:1,b:1}"), "gather") == "variant.flags.b changed"
    assert "order" in reason(project.run("variant.flags={b:1,a:1}"), "gather")


def test_a_glob_from_the_root_passes_over_earlier_runs(project):
    project.write(WORDS)
    project.run("variant.selections=**/*.txt")
    assert project.run("variant.selections=**/*.txt").statuses == CACHED
    assert "ONE" in project.run("variant.selections=outputs/latest/shout/*", "stages=gather").stdout


def test_what_a_model_lists_misses_or_reads_beside_its_code_is_an_input(project, tmp_path):
    helper = f"""
        import contextlib, glob, sys, torch
        sys.path += ["{tmp_path}/library", "{tmp_path}/zipped.zip"]
        import library, zipped
        with contextlib.suppress(OSError):
            open("tuning.json")
        glob.glob("shards/*")
        act = torch.sin
    """
    library = "open(__file__.replace('.py', '.json'))"
    project.write(
        {**MODEL, "helper.py": helper, "../library/library.py": library, "../library/library.json": ""}
    )
    with zipfile.ZipFile(tmp_path / "zipped.zip", "w") as archive:
        archive.writestr("zipped.py", "")
    project.run()
    project.write({"unrelated.txt": ""})
    assert "nothing changed" in project.run("--dry-run").stdout
    project.write({"tuning.json": "", "shards/1": ""})
    assert "(tuning.json is new, shards/1 is new)" in project.run("--dry-run").stdout
    project.write({"../library/library.json": "1", "../zipped.zip": ""})
    assert "(library.json changed, zipped.zip changed" in project.run("--dry-run").stdout


def test_a_stage_that_outlives_a_failed_job_is_not_stale(project):
    stage = """
        from torchkiln.errors import ProbeError
        from torchkiln.stages import Outcome, Stage

        class Tolerant(Stage):
            def run(self, settings, context):
                try:
                    return Outcome(summary=context.probe("job:run", {}))
                except ProbeError:
                    return Outcome(summary="no answer")
    """
    config = "variant: none\nstages: own\nextra_stages: {own: {stage: tolerant.Tolerant}}"
    project.write({"tolerant.py": stage, "conf/config.yaml": config, "job.py": "raise ValueError"})
    project.run()
    project.write({"job.py": "import os\nos._exit(3)"})
    run = project.run()
    assert reason(run, "own") == "job.py changed"
    assert "not cached: a probe ended" in run.stderr


def test_a_test_for_a_file_and_a_variable_behind_a_constant_are_inputs(project, monkeypatch):
    helper = """
        import os, pathlib, torch
        SWITCH = "USE_COS"
        os.getenv(SWITCH), os.path.exists("FAST"), (pathlib.Path(__file__).parent / "tuned.json").is_file()
        act = torch.sin
    """
    project.write({**MODEL, "helper.py": helper, "FAST": ""})
    project.run()
    os.remove("FAST")
    project.write({"tuned.json": ""})
    monkeypatch.setenv("USE_COS", "1")
    assert "(FAST is gone, tuned.json is new, $USE_COS changed)" in project.run("--dry-run").stdout
