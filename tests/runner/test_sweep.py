import json

from tests.runner.support import MODEL, WORDS

VARIANTS = {
    **WORDS,
    "conf/variant/explodes.yaml": "extends: words\nflags: {explode: true}",
    "conf/variant/misspelt.yaml": "selectoins: []",
}


def jobs(run):
    return {job["name"]: job["status"] for job in run.json("sweep.json")["jobs"]}


def test_failures_stop_nothing_and_are_all_named(project):
    project.write(VARIANTS)
    run = project.run("-m", "variant=explodes,misspelt,absent,words", code=1)
    assert jobs(run) == {"explodes": "failed", "misspelt": "failed", "absent": "failed", "words": "ok"}
    table = run.stdout[run.stdout.index("\njob ") :]
    for cause in (
        "gather: RuntimeError: exploded",
        "unknown key 'selectoins'",
        "there is no variant 'absent'",
    ):
        assert cause in table
    assert run.json("misspelt/run.json")["status"] == "failed"
    assert (run.folder / "report.html").exists()


def test_fail_fast_starts_no_further_job(project):
    project.write(VARIANTS)
    run = project.run("-m", "variant=explodes,words", "fail_fast=true", code=1)
    assert jobs(run) == {"explodes": "failed", "words": "skipped"}


def test_jobs_of_one_variant_get_folders_of_their_own(project):
    project.write(WORDS)
    run = project.run("-m", "extra_stages.gather.suffix=a,b", "hydra.sweep.dir=mine")
    assert [(run.folder / name / "shout/loud.txt").read_text() for name in jobs(run)] == ["ONEA", "ONEB"]
    assert list(jobs(run)) == ["words-1", "words-2"]
    assert "never overwritten" in project.run("-m", "variant=words", "hydra.sweep.dir=mine", code=2).stderr


def test_a_sweeps_subdir_can_be_chosen(project):
    project.write(WORDS)
    run = project.run("-m", "variant.flags.n=range(2)", "hydra.sweep.subdir=job${hydra.job.num}")
    assert jobs(run) == {"job0": "ok", "job1": "ok"}


def test_an_empty_sweep_is_an_error(project):
    assert "has no job" in project.run("-m", "variant=glob(nothing*)", code=2).stderr
    assert not (project.root / "outputs").exists()


def test_a_dry_sweep_writes_nothing(project):
    project.write(WORDS)
    run = project.run("-m", "-n", "variant.flags.n=1,2", "hydra.run.dir=mine")
    assert run.stdout.count("would run") == 4
    assert "the folder of a sweep is hydra.sweep.dir" in run.stderr
    assert not (project.root / "outputs").exists()


def test_no_patch_leaks_a_crash_is_contained_and_the_union_has_all(project):
    project.write(
        {
            **MODEL,
            "fixes.py": "import os, torch\ndef cos(x): return torch.cos(x)\ndef die(x): os.abort()\n",
            "cos.yaml": "patches: [{target: helper.act, replace: fixes.cos}]",
            "die.yaml": "patches: [{target: helper.act, replace: fixes.die}]",
            "conf/variant/cos.yaml": "extends: net\npatches: cos.yaml",
            "conf/variant/die.yaml": "extends: net\npatches: die.yaml",
        }
    )
    stages = "stages=[resolve_ops,merge_selective]"
    run = project.run("-m", "variant=cos,die,net", stages, code=1)
    assert jobs(run) == {"cos": "ok", "die": "failed", "net": "ok"}
    assert "SIGABRT" in run.stdout
    assert "aten::cos" not in json.dumps(run.json("net/resolve_ops/ops.json"))
    assert not (run.folder / "merge_selective").exists()
    run = project.run("-m", "variant=cos,net", stages)
    union = (run.folder / "merge_selective/selected_operators.yaml").read_text()
    assert "aten::cos" in union
    assert "aten::sin" in union
    assert "adds aten::cos" in run.stdout


def test_a_glob_takes_any_name_and_folders_keep_it(project):
    names = ["3.10", "größe", "my v1.2", "null", "sweep.json"]
    project.write({**WORDS, **{f"conf/variant/{name}.yaml": "{}" for name in names}})
    run = project.run("-m", "variant=glob([3*,gr*,my*,nu*,sw*])", "stages=gather")
    assert jobs(run) == dict.fromkeys([*names[:-1], "sweep.json-1"], "ok")
