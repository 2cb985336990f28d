import json
import os
import subprocess

from tests.runner.support import MODEL, WORDS, edit_unseen, move_project


def test_a_run_reproduces_elsewhere_without_conf_overrides_or_variables(project, monkeypatch):
    project.write(WORDS)
    monkeypatch.setenv("SUFFIX", "1e3")
    project.run(
        "extra_stages.gather.suffix='\\${X}${oc.env:SUFFIX}'", f"variant.selections={project.root}/words"
    )
    monkeypatch.delenv("SUFFIX")
    move_project(project, monkeypatch)
    run = project.run("reproduce", "latest", "--out", "again")
    assert "2 files, identical byte for byte" in run.stdout
    assert run.statuses == {"gather": "built", "shout": "built"}
    assert (run.folder.name, (run.folder / "gather/0.txt").read_text()) == ("again", "one${X}1e3")


def test_changed_inputs_stop_it_and_are_named_with_the_way_back(project):
    project.write(WORDS)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "first"]):
        subprocess.run([*git, *command], check=True)
    first = project.run()
    edit_unseen("words/a.txt", "one", "two")
    project.write({"words/b.txt": "new", "own_stages.py": WORDS["own_stages.py"] + "    # edited\n"})
    stopped = project.run("reproduce", first.json("run.json")["id"], code=1)
    assert stopped.folder == first.folder
    assert "words/a.txt: has changed since the run. A copy is at" in stopped.stderr
    assert "words/b.txt: is new" in stopped.stderr
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert (
        f"own_stages.py: has changed since the run. Its repository was at commit {commit}" in stopped.stderr
    )
    forced = project.run("reproduce", first.folder, "--force", code=1)
    assert "gather/0.txt differs" in forced.stderr
    assert "gather/1.txt is new" in forced.stderr


def test_other_versions_warn_and_an_edited_output_fails(project):
    project.write(WORDS)
    first = project.run()
    record = first.json("run.json")
    record["versions"]["torch"] = "1.0"
    (first.folder / "run.json").write_text(json.dumps(record))
    assert "warning: torch was 1.0, and is 2." in project.run("reproduce", first.folder).stderr
    (first.folder / "shout/loud.txt").write_text("edited")
    assert "edited after its run" in project.run("reproduce", first.folder, code=1).stderr


def test_a_whole_sweep_reproduces(project):
    project.write(WORDS)
    project.run("-m", "extra_stages.gather.suffix=a,b")
    run = project.run("reproduce", "latest")
    assert "4 files, identical" in run.stdout
    assert (run.folder / "words-2/shout/loud.txt").read_text() == "ONEB"
    assert "2 files, identical" in project.run("reproduce", "latest/words-1").stdout


def test_secrets_stay_off_the_disk_and_are_read_again(project, monkeypatch):
    flags = """flags:
        hf_token: ${oc.env:HUB}
        url: https://${.hf_token}@example.invalid
        password: in-the-file
        pad_token: <pad>"""
    project.write({**WORDS, "conf/variant/words.yaml": f"selections: words\n{flags}"})
    monkeypatch.setenv("HUB", "from-the-environment")
    project.run("-m", "variant.flags.apiKey=typed-in-full", "variant.flags.max_tokens=1,2")
    run = project.run("variant.flags.apiKey=typed-in-full")
    written = b"".join(path.read_bytes() for path in (project.root / "outputs").rglob("*") if path.is_file())
    for secret in (b"from-the-environment", b"in-the-file", b"typed-in-full"):
        assert secret not in written
    assert "<pad>" in (run.folder / "run.yaml").read_text()
    monkeypatch.delenv("HUB")
    refused = project.run("reproduce", run.folder, code=2).stderr
    assert "Set the environment variable HUB." in refused
    assert "TORCHKILN_VARIANT_FLAGS_APIKEY" in refused
    assert "password" not in refused
    monkeypatch.setenv("HUB", "a-newer-token")
    monkeypatch.setenv("TORCHKILN_VARIANT_FLAGS_APIKEY", "typed-in-full")
    again = project.run("reproduce", run.folder)
    assert (again.folder / "run.yaml").read_text() == (run.folder / "run.yaml").read_text().replace(
        "cache: true", "cache: false"
    )


def test_a_saved_run_is_plain_data_and_steers_no_write(project):
    project.write(WORDS)
    folder = project.run().folder
    original = (folder / "run.yaml").read_text()
    (folder / "run.yaml").write_text(original + "hydra: {callbacks: {x: {_target_: os.mkdir, path: made}}}\n")
    assert "unknown key 'hydra'" in project.run("reproduce", folder, code=2).stderr
    (folder / "run.yaml").write_text(original.replace("gather", "../../escaped"))
    assert "cannot name a stage" in project.run("reproduce", folder, code=2).stderr
    (folder / "run.yaml").write_text(original.replace("outputs/.cache", "../elsewhere"))
    project.run("reproduce", folder)
    assert os.listdir(project.root.parent) == ["project"]
    assert not (project.root / "made").exists()


def test_a_saved_sweep_cannot_name_a_folder_outside(project):
    project.write(WORDS)
    folder = project.run("-m", "variant=words").folder
    (folder / "sweep.json").write_text(
        (folder / "sweep.json").read_text().replace('"name": "words"', '"name": "../x"')
    )
    assert "leads outside" in project.run("reproduce", folder, code=2).stderr


def test_pythonpath_moves_with_the_project_and_a_changed_variable_is_named(project, monkeypatch):
    stage = (
        WORDS["own_stages.py"] + "    import os\n    os.environ.get('TUNING'), os.environ.get('HUB_TOKEN')\n"
    )
    project.write(
        {**{name: text for name, text in WORDS.items() if ".py" not in name}, "src/own_stages.py": stage}
    )
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", f"{project.root}/src:/nowhere")
        patch.setenv("TUNING", "1")
        assert list(project.run().json("run.json")["variables"]) == ["TUNING"]
    move_project(project, monkeypatch)
    before = os.environ.get("PYTHONPATH")
    run = project.run("reproduce", "latest")
    assert "$TUNING, which the build depends on, is not as it was" in run.stderr
    assert os.environ.get("PYTHONPATH") == before


def test_a_failed_run_names_the_file_that_was_mended_since(project):
    project.write({**MODEL, "helper.py": "raise ValueError"})
    project.run(code=1)
    project.write(MODEL)
    assert "helper.py: has changed" in project.run("reproduce", "latest", code=1).stderr


def test_torchkilns_own_files_are_no_input_of_a_run(project):
    project.write(WORDS)
    path = project.run().folder / "run.json"
    record = json.loads(path.read_text())
    # As release 0.1 recorded it, for an overlay with run-time support.
    record["searches"].append({"folder": "builtin:patches/runtime", "pattern": "*.py", "matches": []})
    path.write_text(json.dumps(record))
    assert "identical" in project.run("reproduce", "latest").stdout
