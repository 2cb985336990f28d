import pytest

from torchkiln.errors import InputError
from torchkiln.runner.standalone import load_config


def error_of(*overrides):
    with pytest.raises(InputError) as caught:
        load_config(list(overrides))
    return str(caught.value)


def test_extends_merges_mappings_and_appends_lists_once(project):
    project.write(
        {
            "conf/variant/base.yaml": "ops: [a]\nflags: {x: 1, y: 1}\nmodel: {factory: f, modes: inference}",
            "conf/variant/left.yml": "extends: base\nops: b\nflags: {y: 2}",
            "conf/variant/right.yaml": "extends: [base]\nops: [c]\nmodel: {modes: [inference, training]}",
            "conf/variant/both.yaml": "extends: [left, right]\nmodel: {args: {shape: [2, 2], rate: 1e-3}}",
        }
    )
    variant = load_config(["variant=both"]).variant
    assert (variant.name, variant.ops, variant.flags) == ("both", ["a", "b", "c"], {"x": 1, "y": 2})
    assert variant.model.modes == ["inference", "training"]
    assert variant.model.args == {"shape": [2, 2], "rate": 0.001}


def test_a_projects_variant_hides_and_may_extend_the_builtin_one(project):
    project.write({"conf/variant/default.yaml": "extends: default\nops: [aten.mm]"})
    assert load_config([]).variant.ops == ["aten.argmax.default", "aten.mm"]


@pytest.mark.parametrize(
    "text", ["variant: none", "defaults:\n  - variant: none", "defaults: [config, {override variant: none}]"]
)
def test_a_projects_config_chooses_the_variant(project, text):
    project.write({"conf/config.yaml": f"{text}\ncache: no"})
    config = load_config([])
    assert (config.variant.name, config.cache) == ("none", False)
    assert load_config(["variant=default"]).variant.name == "default"


def test_a_stage_has_a_config_group(project):
    project.write({"conf/merge_patches/lenient.yaml": "on_error: skip"})
    assert load_config(["merge_patches=lenient"]).definitions["merge_patches"].values["on_error"] == "skip"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_config_reads_the_same_however_it_was_saved(project, encoding):
    text = "# @package _global_\r\n\r\nvariant:\r\n  selections:  ' größe a.yaml '  # note\r\n"
    project.write({"conf/experiment/größe.yml": text.encode(encoding)})
    assert load_config(["variant=none", "+experiment=größe"]).variant.selections == ["größe a.yaml"]


def test_overrides_are_taken_as_typed(project):
    config = load_config(
        [
            "variant=none",
            "stages=merge_patches",
            "variant.ops=aten::add.Tensor,aten.mm",
            "variant.selections=[~/ä b/*.yaml, a=b.pte]",
            "variant.flags.fused=false",
            "variant.flags.mode=all to all",
            "variant.model.factory=m.f",
            "variant.model.args.sizes=[1,2]",
            "cache_dir=3.10",
            "cache=off",
        ]
    )
    assert (config.stages, config.cache_dir, config.cache) == (["merge_patches"], "3.10", False)
    assert config.variant.ops == ["aten::add.Tensor", "aten.mm"]
    assert config.variant.selections == ["~/ä b/*.yaml", "a=b.pte"]
    assert config.variant.flags == {"fused": False, "mode": "all to all"}
    assert config.variant.model.args == {"sizes": [1, 2]}


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("variant=lama", "Did you mean 'llama'?"),
        ("varient=llama", "Did you mean 'variant'?"),
        ("variant.model.sead=1", "Did you mean 'variant.model.seed'?"),
        ("flags.fused=true", "Did you mean 'variant.flags.fused'?"),
        ("stages=merge_patch", "Did you mean 'merge_patches'?"),
        ("stages=[resolve_ops,resolve_ops]", "listed twice"),
        ("variant.runtime=executorc", "Did you mean 'executorch'?"),
        ("variant.model.modes=train", "Did you mean 'training'?"),
        ("variant.model.seed=abc", "expected a whole number"),
        ("variant=llama,bert", "Add -m"),
        ("variant=[llama,bert]", "extends: [a, b]"),
        ("hydra.job.env_copy=[TORCHKILN_UNSET]", "'TORCHKILN_UNSET' is not set"),
        ("hydra.output_subdir=.hydra", "cannot be set"),
        ("merge_patches=null", "must be a string"),
        ("variant.flags.x=${oc.env:TORCHKILN_UNSET}", "TORCHKILN_UNSET"),
        ("variant.flags.x='open", None),
    ],
)
def test_a_bad_override_is_named_with_its_fix(project, override, expected):
    if expected is None:
        assert load_config([override]).variant.flags["x"] == "'open"
    else:
        assert expected in error_of(override)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ops: []\npatchs: [a]", "mine.yaml:2: unknown key 'patchs'. Did you mean 'patches'?"),
        ("model:\n  seed: [1]", "mine.yaml:2: model.seed: expected a whole number, not a list"),
        ("ops: [a]\nops: [b]", "mine.yaml:2: duplicate key 'ops', first on line 1"),
        ("flags: {on: 1}", "Put it in quotes"),
        ("ops: [a,\n", "cut short"),
        ("", "is empty"),
        ("ops: []\nflags:\xa0{a: 1}", "mine.yaml:2: a no-break space follows a colon"),
        ("```yaml\nops: []\n```", "Remove the Markdown fence"),
        ("extends: default\nops: ${variant.save_ops}", "nothing can be merged with '${variant.save_ops}'"),
        ("defaults: [llama]", "mine.yaml:1: 'defaults' is no key of a variant. Build on other variants"),
        ("stages: merge_patches", "Set it in conf/config.yaml"),
        ("model: {args: {layers: 1}}", "mine.yaml: model.args is set, but model.factory is not"),
        ("- a", "expected `key: value` lines"),
        ("extends: lama", "mine.yaml:1: extends: there is no other variant 'lama'. Did you mean 'llama'?"),
        ("extends: other", "mine -> other -> mine"),
        ("flags:\n  a: '${oops'", "mine.yaml:2: '${oops' is no valid interpolation"),
        ("flags: " + "{a: " * 30 + "1" + "}" * 30, "nested deeper"),
    ],
)
def test_a_mistake_in_a_variant_is_named_with_its_line(project, text, expected):
    project.write({"conf/variant/mine.yaml": text, "conf/variant/other.yaml": "extends: mine"})
    assert expected in error_of("variant=mine")


def test_two_spellings_of_one_variant_are_refused(project):
    project.write({"conf/variant/mine.yaml": "{}", "conf/variant/mine.yml": "{}"})
    assert "also exists as mine.yml" in error_of("variant=mine")


def test_overrides_can_take_things_away(project):
    variant = load_config(["variant.model.factory=null", "~variant.patches"]).variant
    assert (variant.model.factory, variant.patches) == (None, [])


@pytest.mark.parametrize("override", ["variant=null", "+variant=none", "variant=conf/variant/none.yaml"])
def test_other_spellings_of_a_variant(project, override):
    assert load_config([override]).variant.name == "none"


def test_another_primary_config_may_build_on_the_projects_own(project):
    project.write(
        {
            "conf/variant/3.10.yaml": "{}",
            "conf/config.yaml": "variant: 3.10\ncache_dir: mine",
            "conf/ci.yaml": "defaults: [config]\ncache: false",
            "conf/bare.yaml": "defaults: [config]\nvariant: none",
        }
    )
    printed = project.run("-cn", "ci", "--cfg", "job").stdout
    assert all(line in printed for line in ("name: '3.10'", "cache_dir: mine", "cache: false"))
    assert "name: none" in project.run("-cn", "bare", "--cfg", "job").stdout
