import re
import subprocess
import sys
from urllib.parse import unquote

import pytest

from tests.report.support import HOSTILE, Page, edit, make_hostile, make_large, read
from torchkiln.report import write_run_report


def rewritten(run):
    write_run_report(run)
    return Page(run)


def test_findings_come_first_then_the_evidence(sweep):
    page = Page(sweep / "ported")
    order = ["findings", "stages", "operators", "patches", "graph-breaks", "recompiles"]
    order += ["checkpointing", "inputs"]
    assert list(page.sections) == order
    for name, stage in read(sweep / "ported/run.json")["stages"].items():
        assert stage["summary"] in page.sections["findings"]
        _, status, time, why, _ = page.row("stages", name)
        assert (status, why) == (stage["status"], stage["reason"])
        assert re.fullmatch(r"[\d.]+ m?s", time)


def test_errors_come_before_warnings_and_summaries(sweep):
    edit(sweep / "ported/run.json", lambda run: run["stages"]["emit_registry"].update(errors=["too many"]))
    findings = rewritten(sweep / "ported").sections["findings"]
    assert findings.index("too many") < findings.index("cumsum") < findings.index("for libtorch")


def test_operator_rows_join_the_stages(sweep):
    page = Page(sweep / "ported")
    name, origins, modes, flags, inductor = page.row("operators", "aten::sigmoid")
    assert "aten::sigmoid(Tensor self) -> Tensor" in name
    assert origins == "patch port.checked_sigmoid module {0-3}"
    assert (modes, flags, inductor) == ("inference, training", "root training", "lowered")
    assert page.row("operators", "aten::argmax")[1:3] == ["file extra.txt:2", ""]
    assert page.row("operators", "aten::mul.Tensor")[3] == "root training all overloads"
    assert page.row("operators", "aten::addmm")[0].startswith("aten::addmm saved")


def test_a_missing_operator_leads_the_table(sweep):
    edit(
        sweep / "ported/emit_registry/op_registry.json", lambda x: x.update(missing=["aten.sigmoid.default"])
    )
    assert rewritten(sweep / "ported").rows["operators"][1][0].startswith("aten::sigmoid ")


def test_patches_show_their_status_and_diff(sweep):
    page = Page(sweep / "ported")
    (patch,) = read(sweep / "ported/merge_patches/patches.json")["patches"]
    names, status, notes, places = page.row("patches", "net.squash")
    assert (names, status) == ("net.squash replaced by port.checked_sigmoid", patch["status"])
    assert "the device has no <tanh>" in notes
    assert places == "net.py port.yaml:2"
    diff = (sweep / "ported/merge_patches/changes.diff").read_text(encoding="utf-8").splitlines()
    changed = [line for line in diff if line.startswith(("+", "-")) and not line.startswith(("+++", "---"))]
    assert changed
    assert all(line in page.sections["patches"] for line in changed)


def test_a_diff_in_another_encoding_is_shown_and_a_long_one_is_cut(sweep):
    diff = b"diff --git a/a b.py b/a b.py\n@@ -1 +1 @@\r\n-caf\xe9\r\n" + b"+x\n" * 2500
    (sweep / "ported/merge_patches/changes.diff").write_bytes(diff)
    text = rewritten(sweep / "ported").sections["patches"]
    assert "a b.py+2500-1" in text
    assert "-caf\\xe9\n" in text
    assert "502 more lines are in merge_patches/changes.diff" in text


def test_breaks_have_hints_and_links_but_not_the_registry(sweep):
    page = Page(sweep / "ported")
    (found,) = read(sweep / "ported/emit_registry/graph_breaks.json")["breaks"]
    assert found["link"] in page.links
    assert found["hints"]
    for text in (found["id"], "if x.sum() > 1e9:", *found["hints"]):
        assert text.replace("`", "") in page.sections["graph-breaks"]
    assert len(set(re.findall(r"GB\d{4}", page.source))) <= 1 + len(found["leads_to"])
    assert "without a break, in inference and training" in Page(sweep / "plain").sections["graph-breaks"]


def test_an_incomplete_trace_does_not_pass_for_a_clean_one(sweep):
    edit(sweep / "plain/emit_registry/graph_breaks.json", lambda trace: trace.update(complete=False))
    text = rewritten(sweep / "plain").sections["graph-breaks"]
    assert "incomplete" in text
    assert "without a break" not in text


def test_the_plot_places_each_plan_by_its_figures(sweep):
    plans = {"none": (4000, 0), "full": (0, 2000), "list": (1000, 500)}
    figures = {name: {"bytes_kept": x, "flops_recomputed": y} for name, (x, y) in plans.items()}
    study = {"plans": {**figures, "proposal": {"error": "it raised"}}, "budget": 2000}
    edit(sweep / "plain/resolve_ops/ops.json", lambda ops: ops["checkpoint"].update(study, frontier=[]))
    page = rewritten(sweep / "plain")
    paths = {each["class"]: each["d"] for each in reversed(page.attributes("path"))}
    none, full, own = (list(map(float, paths[f"mark {name}"][1:].split("m")[0].split())) for name in plans)
    assert (own[0] - full[0]) / (none[0] - full[0]) == (none[1] - own[1]) / (none[1] - full[1]) == 0.25
    assert none[0] > full[0] and none[1] > full[1]
    assert paths["budget"].startswith(f"M{(none[0] + full[0]) / 2} ")
    assert page.row("checkpointing", "your")[2:] == ["1.0 kB", "500 FLOP"]
    assert page.row("checkpointing", "proposed")[:2] == ["proposed planit raised", "fails"]


def test_every_link_leads_somewhere_and_nothing_is_loaded(sweep):
    page = Page(sweep / "ported")
    anchors = {f"#{attributes['id']}" for _, attributes in page.elements if "id" in attributes}
    for link in page.links:
        assert link in anchors or link.startswith("https://") or (sweep / "ported" / unquote(link)).is_file()
    assert not any("src" in attributes for _, attributes in page.elements)
    assert not re.search(r"url\(|@import", page.source)
    assert page.attributes("meta")[1]["content"].startswith("default-src 'none'; ")


def test_hostile_text_adds_no_element_or_attribute(sweep):
    def vocabulary(page):
        return {(tag, name) for tag, attributes in page.elements for name in (None, *attributes)}

    before = vocabulary(Page(sweep / "ported"))
    make_hostile(sweep / "ported")
    page = rewritten(sweep / "ported")
    assert vocabulary(page) <= before
    assert len(page.attributes("script")) == 1
    shown = HOSTILE.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e")
    assert all(shown in text for text in page.sections.values())
    assert len(page.sections) == 8


def test_a_link_that_is_no_web_page_is_not_followed(sweep):
    path = sweep / "ported/emit_registry/graph_breaks.json"
    edit(path, lambda trace: trace["breaks"][0].update(link="javascript:alert(1)"))
    edit(sweep / "ported/run.json", lambda run: run["inputs"]["port.yaml"].update(copy="javascript:alert(1)"))
    assert all(link.startswith(("#", "./", "https://")) for link in rewritten(sweep / "ported").links)


def test_a_failed_run_and_one_without_a_configuration(sweep):
    failed = Page(sweep / "broken")
    assert "aten.mmm" in failed.sections["findings"]
    assert failed.row("stages", "emit_registry")[1:4] == ["skipped", "", "resolve_ops failed"]
    assert not (sweep / "absent/run.yaml").exists()
    assert list(Page(sweep / "absent").sections) == ["findings"]
    assert "nowhere" in Page(sweep / "absent").sections["findings"]


@pytest.mark.slow
def test_one_stage_alone_gets_only_its_own_columns(project):
    project.write({"names.txt": "aten::mm\n"})
    page = Page(project.run("variant=none", "variant.selections=names.txt", "stages=merge_selective").folder)
    assert page.rows["operators"][0] == ["Operator", "Needed by", "Selection"]
    assert page.row("operators", "aten::mm")[1] == "selection names.txt"


def test_a_stage_of_the_project(project):
    stage = """
        from torchkiln.stages import Outcome, Stage

        class Weigh(Stage):
            def run(self, settings, context):
                return Outcome(summary="<b>3</b> kg", warnings=["heavy"], measurements={"drift": [0.5]})
    """
    project.write({"own.py": stage, "conf/config.yaml": "extra_stages: {weigh: {stage: own.Weigh}}"})
    page = Page(project.run("variant=none", "stages=weigh").folder)
    assert "heavy" in page.sections["findings"]
    assert "<b>3</b> kg" in page.sections["findings"]
    assert "drift: [0.5]" in page.row("stages", "weigh")[3]


@pytest.mark.slow
def test_a_large_run_loses_no_row(sweep):
    make_large(sweep / "ported")
    page = rewritten(sweep / "ported")
    assert len(page.rows["operators"]) > 4000
    assert len(page.rows["patches"]) == 1 + 241


def test_a_damaged_file_is_named_and_the_rest_is_shown(sweep):
    (sweep / "ported/resolve_ops/ops.json").write_text('{"operators": [', encoding="utf-8")
    page = rewritten(sweep / "ported")
    assert "ops.json:1: is not valid JSON" in page.sections["findings"]
    assert {"operators", "patches", "graph-breaks"} <= set(page.sections)


def test_importing_the_package_loads_nothing_else():
    code = "import sys, torchkiln.report; print([m for m in sys.modules if m.startswith('torchkiln.')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "['torchkiln.report']\n"
