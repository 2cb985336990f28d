"""Stages are defined by their config groups, the built-in ones and a project's own alike."""

import dataclasses
import importlib
import json
import re
from pathlib import Path

import pytest
import yaml
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

CHECKOUT = Path(__file__).parents[2]
CONF = CHECKOUT / "conf"
BUILTIN = yaml.safe_load((CONF / "torchkiln_base.yaml").read_text())["stages"]
PRESETS = [f"{stage}={path.stem}" for stage in BUILTIN for path in sorted((CONF / stage).glob("*.yaml"))]

BUDGET = """
    from dataclasses import dataclass, field

    from torchkiln import files
    from torchkiln.stages import Outcome, ReportSection, Stage


    @dataclass
    class Settings:
        most: int = 100
        labels: list[str] = field(default_factory=list)


    @dataclass
    class Spending:
        used: int
        most: int


    class Budget(Stage):
        settings_type = Settings
        reads = ("variant.ops",)
        writes = ("budget.json",)

        def run(self, settings, context):
            names = context.variant.ops
            files.write_json(context.out / "budget.json", Spending(len(names), settings.most))
            section = ReportSection(
                title="Operator budget",
                text=f"Room for `{settings.most - len(names)}` more.\\n\\n<script>x</script>",
                columns=["Operator", "Cost"],
                rows=[[name, 1] for name in names],
            )
            facts = {"most": settings.most, **dict.fromkeys(names, "used")}
            return Outcome(summary=f"at most {settings.most} {settings.labels}", section=section, facts=facts)
"""
OWN_STAGE = {"my_stages.py": BUDGET, "conf/budget/default.yaml": "_target_: my_stages.Budget\nmost: 80"}
ONLY_BUDGET = ["variant=none", "stages=budget"]


def composed(project, *arguments):
    return yaml.safe_load(project.run(*arguments, "--cfg", "job", "--resolve").stdout)


def summary(run):
    return run.json("run.json")["stages"]["budget"]["summary"]


@pytest.mark.parametrize("stage", BUILTIN)
def test_a_default_file_shows_every_setting_with_its_default_and_a_comment(stage):
    text = (CONF / stage / "default.yaml").read_text()
    keys = yaml.safe_load(text)
    module, _, name = keys.pop("_target_").rpartition(".")
    assert keys == dataclasses.asdict(getattr(importlib.import_module(module), name).settings_type())
    settings = [line for line in text.splitlines() if re.match(r" *[a-z]\w*:", line)]
    assert settings
    assert [line for line in settings if not re.search(r" # \w", line)] == []


@pytest.mark.slow
@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_is_what_hydra_itself_makes_of_its_files(project, preset):
    stage, _, option = preset.partition("=")
    with initialize_config_dir(str(CONF), version_base="1.3"):
        expected = OmegaConf.to_container(compose(f"{stage}/{option}"))[stage]
    assert composed(project, preset)[stage] == expected
    assert project.run("variant=none", preset, "--dry-run").stdout.count("would run") >= 1


def test_the_presets_turn_the_gates_on(project):
    config = composed(project, "merge_patches=strict", "emit_registry=ci")
    assert (config["merge_patches"]["match_unpatched"], config["merge_patches"]["on_drift"]) == (True, "fail")
    assert (config["emit_registry"]["max_breaks"], config["emit_registry"]["max_missing_ops"]) == (0, 0)


def test_the_runner_names_no_stage():
    for path in (CHECKOUT / "pipeline/runner").rglob("*.py"):
        assert not re.search("|".join(BUILTIN), path.read_text()), path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "arguments"),
    [
        ({"conf/merge_patches/default.yaml": "bisect: false"}, []),
        (
            {"conf/merge_patches/default.yaml": "bisect: false"},
            ["merge_patches=locked", "merge_patches.on_drift=warn"],
        ),
        ({"conf/merge_patches/mine.yaml": "bisect: false"}, ["merge_patches=mine"]),
        (
            {"conf/merge_patches/a.yaml": "bisect: no", "conf/merge_patches/b.yaml": "defaults: [a]"},
            ["merge_patches=b"],
        ),
        (
            {"conf/merge_patches/a.yaml": "# @package _global_\nmerge_patches: {bisect: false}"},
            ["merge_patches=a"],
        ),
        ({"conf/config.yaml": "merge_patches: {bisect: false}"}, []),
        (
            {"conf/merge_patches/default.yaml": "_target_: torchkiln.stages.merge_patches.MergePatches"},
            ["merge_patches.bisect=false"],
        ),
        (
            {"conf/merge_selective/a.yaml": "# @package _global_\nmerge_patches: {bisect: false}"},
            ["merge_selective=a"],
        ),
        ({"conf/merge_patches/a.yaml": "defaults: [_self_, default]\nbisect: false"}, ["merge_patches=a"]),
        (
            {
                "conf/config.yaml": "merge_patches: {bisect: false}",
                "conf/merge_patches/a.yaml": "defaults: [default]",
                "conf/experiment/e.yaml": "# @package _global_\ndefaults: [/merge_patches/a]",
            },
            ["+experiment=e"],
        ),
        (
            {
                "conf/config.yaml": "hydra: {searchpath: ['file://team']}",
                "team/merge_patches/strict.yaml": "bisect: false",
            },
            ["merge_patches=strict"],
        ),
        ({}, ["~merge_patches", "merge_patches.bisect=false"]),
    ],
)
def test_a_file_that_gives_some_settings_keeps_the_class_and_the_others(project, files, arguments):
    project.write(files)
    shipped = yaml.safe_load((CONF / "merge_patches/default.yaml").read_text())
    assert composed(project, *arguments)["merge_patches"] == {**shipped, "bisect": False}


def test_a_run_saves_settings_as_they_were_read(project):
    run = project.run(
        "variant=none", "stages=merge_patches", "merge_patches.verify=off", "merge_patches.rtol=1"
    )
    saved = yaml.safe_load((run.folder / "run.yaml").read_text())["merge_patches"]
    assert repr((saved["verify"], saved["rtol"])) == "(False, 1.0)"
    assert "merge_patches.rtol=1" in yaml.safe_load((run.folder / ".hydra/overrides.yaml").read_text())


def test_one_yaml_file_and_one_python_file_add_a_stage(project):
    project.write(OWN_STAGE)
    first = project.run(*ONLY_BUDGET, "variant.ops=aten.mm")
    assert first.json("budget/budget.json") == {"used": 1, "most": 80}
    assert yaml.safe_load((first.folder / ".hydra/overrides.yaml").read_text())[0] == "variant=none"
    cached = project.run(*ONLY_BUDGET, "variant.ops=aten.mm")
    assert cached.statuses == {"budget": "cached"}
    page = (cached.folder / "report.html").read_text()
    assert all(part in page for part in ("<h2>Operator budget</h2>", "<code>79</code>", "<td>aten.mm</td>"))
    assert "<script>x" not in page

    other = project.run(*ONLY_BUDGET, "variant.ops=aten.add", "budget.most=10")
    # A report and a comparison run none of the project's code.
    source = (project.root / "my_stages.py").rename(project.root / "away")
    assert json.loads(project.run("diff", first.folder, other.folder, "--json").stdout)["budget"] == {
        "added": {"aten.add": "used"},
        "removed": {"aten.mm": "used"},
        "changed": {"most": {"a": 80, "b": 10}},
        "note": None,
    }
    assert "~ most: 80 -> 10" in project.run("diff", first.folder, other.folder).stdout

    source.rename(project.root / "my_stages.py")
    (project.root / "conf").rename(project.root / "gone")
    assert "reproduced: 1 file" in project.run("reproduce", other.folder).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "arguments", "expected"),
    [
        (
            {
                "conf/budget/default.yaml": "defaults: [base]\n_target_: my_stages.Budget",
                "conf/budget/base.yaml": "labels: a",
                "conf/budget/tight.yaml": "most: 3",
            },
            ["budget=tight"],
            "at most 3 ['a']",
        ),
        ({"conf/config.yaml": "stages: [budget]"}, ["~budget.most"], "at most 100 []"),
        ({}, ["budget.labels=['3.10',7]"], "at most 80 ['3.10', '7']"),
        ({}, ["budget.labels=[a,b]"], "at most 80 ['a', 'b']"),
        ({"conf/budget/tight.yaml": "most: 3"}, ["budget=tight"], "at most 3 []"),
        ({"conf/budget/named.yaml": "labels: a"}, ["+budget=named"], "at most 80 ['a']"),
        ({"conf/budget/tight.yaml": "most: 3", "conf/config.yaml": "budget: tight"}, [], "at most 3 []"),
        (
            {"conf/budget/tight.yaml": "most: 3", "conf/config.yaml": "defaults: [budget: tight]"},
            ["budget=default"],
            "at most 80 []",
        ),
        ({"conf/config.yaml": "budget: {labels: ['${variant.name}']}"}, [], "at most 80 ['none']"),
        (
            {
                "conf/budget/default.yaml": "defaults: [base]\n_target_: my_stages.Budget",
                "conf/budget/base.yaml": "most: 5",
            },
            [],
            "at most 5 []",
        ),
    ],
)
def test_an_own_stage_is_configured_like_a_builtin_one(project, files, arguments, expected):
    project.write({**OWN_STAGE, **files})
    assert summary(project.run(*ONLY_BUDGET, *arguments)) == expected


def test_a_stage_may_be_defined_in_the_projects_config_or_on_the_command_line(project):
    project.write({"my_stages.py": BUDGET})
    assert (
        summary(project.run(*ONLY_BUDGET, "budget._target_=my_stages.Budget", "budget.most=1"))
        == "at most 1 []"
    )
    project.write({"conf/config.yaml": "budget: {_target_: my_stages.Budget, most: 2}"})
    assert summary(project.run(*ONLY_BUDGET, "budget.labels=a")) == "at most 2 ['a']"


@pytest.mark.parametrize("launcher", ["basic", pytest.param("cores", marks=pytest.mark.slow)])
def test_an_own_stage_is_swept(project, launcher):
    project.write({**OWN_STAGE, "conf/budget/named.yaml": "labels: a"})
    sweep = project.spawn(
        "-m", *ONLY_BUDGET, "budget=default,named", "budget.most=1,2", f"hydra/launcher={launcher}"
    )
    found = [sweep.json(f"none-{number}/run.json")["stages"]["budget"]["summary"] for number in (1, 2, 3, 4)]
    assert found == ["at most 1 []", "at most 2 []", "at most 1 ['a']", "at most 2 ['a']"]


@pytest.mark.slow
def test_a_projects_class_may_take_a_builtin_stages_place(project):
    project.write(
        {
            "mine.py": """
                from dataclasses import dataclass

                from torchkiln.stages.merge_patches import MergePatches
                from torchkiln.stages.merge_patches.schema import MergePatchesSettings


                @dataclass
                class Settings(MergePatchesSettings):
                    remark: str = ""


                class Remarking(MergePatches):
                    settings_type = Settings

                    def run(self, settings, context):
                        outcome = super().run(settings, context)
                        outcome.summary = settings.remark
                        return outcome
            """,
            "conf/merge_patches/mine.yaml": "_target_: mine.Remarking",
        }
    )
    run = project.run(
        "variant=none", "stages=resolve_ops,merge_patches", "merge_patches=mine", "merge_patches.remark=hi"
    )
    assert run.json("run.json")["stages"]["merge_patches"]["summary"] == "hi"


def test_another_hydra_apps_groups_are_left_alone(project):
    project.write(
        {
            "conf/trainer/default.yaml": "_target_: lightning.Trainer\nroot: ${paths.output}",
            "conf/data/default.yaml": "[not, a, mapping",
            "conf/trainer/default.yml": "{}",
            "conf/opt/default.yaml": "_target_: torch.optim.SGD",
            "conf/opt/big.yaml": "# @package variant.flags\nbig: true",
            "conf/experiment/e.yaml": "# @package _global_\ndefaults: [/opt: big]",
            "conf/net/default.yaml": "# @package variant.model.args\n_target_: my.Net",
        }
    )
    assert composed(project, "variant=none", "+experiment=e")["variant"]["flags"] == {"big": True}
    assert not {"trainer", "data", "net"} & set(composed(project))
    assert composed(project, "variant=none", "+net=default")["variant"]["model"]["args"] == {
        "_target_": "my.Net"
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "_target_: my_stages.Budget\nmosst: 1",
            "default.yaml:2: unknown key 'budget.mosst'. Did you mean 'most'?",
        ),
        ("_target_: my_stages.Budget\n\nmost: many", "default.yaml:3: budget.most: expected a whole number"),
        ("_target_: my_stages.Budgt", "budget._target_: 'my_stages' has no 'Budgt'. Did you mean 'Budget'?"),
        ("_target_: my_stages.Settings", "is not a subclass of torchkiln.stages.Stage"),
        ("_target_: torchkiln.stages.merge_patches.MergePatch", "Did you mean 'MergePatches'?"),
        ("_target_: my_stages.Budget\nlabels: [3.10]", "budget.labels.0: expected text, not the number 3.1"),
        ("most: 1", "conf/budget/default.yaml: defines no stage 'budget'. Name the stage's class"),
        ("_target_: my_stages.Budget\nmost: [1", "conf/budget/default.yaml:2: is not valid YAML"),
    ],
)
def test_a_mistake_in_a_stages_file_is_named(project, text, expected):
    project.write({**OWN_STAGE, "conf/budget/default.yaml": text})
    assert expected in project.run(*ONLY_BUDGET, code=2).stderr


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("[[name, 1] for", "[[name] for", "2 columns, but 1 values in row 1"),
        ("section=section", "section='<b>'", "malformed: section is not a mapping"),
        ("facts=facts", "facts=[1]", "malformed: facts is not a mapping"),
        ('summary=f"at most {settings.most} {settings.labels}"', "summary=3", "summary is not text"),
    ],
)
def test_a_malformed_section_fails_its_stage(project, old, new, expected):
    project.write({**OWN_STAGE, "my_stages.py": BUDGET.replace(old, new)})
    assert expected in project.run(*ONLY_BUDGET, "variant.ops=aten.mm", code=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [["reproduce", "saved"], ["--config-dir", "saved", "--config-name", "run"]],
    ids=["reproduce", "replay"],
)
@pytest.mark.parametrize(
    "change",
    [
        {"budget": {"_target_": "os.mkdir", "path": "called"}},
        {"budget": {"_target_": "my_stages.Budget", "labels": [{"_target_": "os.mkdir", "path": "called"}]}},
        {"hydra": {"callbacks": {"own": {"_target_": "os.mkdir", "path": "called"}}}},
    ],
    ids=["class", "setting", "callback"],
)
def test_a_saved_run_loads_nothing_but_a_stage(project, command, change):
    project.write(OWN_STAGE)
    path = project.run(*ONLY_BUDGET, "hydra.run.dir=saved").folder / "run.yaml"
    path.write_text(yaml.safe_dump({**yaml.safe_load(path.read_text()), **change}))
    assert project.run(*command, code=None).code in (1, 2)
    assert not (project.root / "called").exists()


@pytest.mark.slow
def test_the_presets_judge_the_default_variant(project):
    run = project.run("merge_patches=strict", "emit_registry=ci", code=1)
    stages = run.json("run.json")["stages"]
    assert "matches the unpatched model" in stages["merge_patches"]["summary"]
    assert "ships without a lock" in stages["merge_patches"]["warnings"][0]
    assert "1 graph break, above emit_registry.max_breaks=0" in stages["emit_registry"]["reason"]


def test_a_builtin_setting_has_its_type_when_it_is_interpolated(project):
    config = composed(project, "merge_patches.verify=off", "variant.flags.checked=${merge_patches.verify}")
    assert config["variant"]["flags"]["checked"] is False


def test_a_stage_that_the_project_lists_can_be_read_when_it_does_not_run(project):
    project.write({**OWN_STAGE, "conf/config.yaml": "stages: [merge_patches, budget]"})
    config = composed(project, "stages=merge_patches", "variant.flags.most=${budget.most}")
    assert config["variant"]["flags"]["most"] == 80


def test_a_base_that_lists_no_stages_runs_the_builtin_ones(project):
    base = yaml.safe_load((CONF / "torchkiln_base.yaml").read_text())
    del base["stages"]
    project.write({"conf/torchkiln_base.yaml": yaml.safe_dump(base)})
    assert composed(project)["stages"] == BUILTIN


def test_settings_may_be_paths_choices_and_pairs_and_may_refuse_a_value(project):
    stage = """
        import enum
        from dataclasses import dataclass
        from pathlib import Path

        from torchkiln.stages import Outcome, Stage


        @dataclass
        class Settings:
            place: Path
            colour: enum.Enum("Colour", {"RED": "red"})
            pair: tuple[int, str]

            def __post_init__(self):
                if self.pair[0] < 0:
                    raise ValueError("too few")


        class Budget(Stage):
            settings_type = Settings

            def run(self, settings, context):
                return Outcome(summary=f"{settings.place.name} {settings.colour.name} {settings.pair}")
    """
    keys = "_target_: my_stages.Budget\nplace: a/b\ncolour: red\npair: [1, x]"
    project.write({"my_stages.py": stage, "conf/budget/default.yaml": keys})
    sweep = project.run("-m", *ONLY_BUDGET, "budget.pair=[-1,x],[1,x]", code=1)
    assert sweep.json("sweep.json")["jobs"][0]["cause"] == "budget: ValueError: too few"
    assert sweep.json("none-2/run.json")["stages"]["budget"]["summary"] == "b RED (1, 'x')"
