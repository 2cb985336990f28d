import shutil

from tests.report.support import HOSTILE, Page, edit, read
from torchkiln.report import write_sweep_report


def test_failures_come_first_with_their_causes_and_reports(sweep):
    page = Page(sweep)
    assert list(page.sections) == ["findings", "jobs", "union", "operators"]
    for job in read(sweep / "sweep.json")["jobs"]:
        assert f"./{job['name']}/report.html" in page.links
        assert page.row("jobs", job["name"])[1] == job["status"]
        assert job["status"] == "ok" or job["cause"] in page.sections["findings"]
    assert page.sections["findings"].index("aten.mmm") < page.sections["findings"].index("cumsum")
    assert "only if every job succeeds" in page.sections["union"]


def test_the_matrix_says_who_needs_what(sweep):
    page = Page(sweep)
    assert page.rows["operators"][0] == ["Operator", "Jobs", "plain", "ported"]
    assert page.row("operators", "aten::tanh")[1:] == ["1", "●", ""]
    assert page.row("operators", "aten::sigmoid")[1:] == ["1", "", "●"]
    assert page.row("operators", "aten::addmm")[1:] == ["2", "○", "○"]
    assert "recorded no operators: broken, absent" in page.sections["operators"]


def test_the_union_and_families(project):
    family = "{is_root_operator: true, is_used_for_training: false, include_all_overloads: %s}"
    project.write(
        {
            "a.yaml": f"operators:\n  aten::add: {family % 'true'}\n",
            "b.yaml": f"operators:\n  aten::add.Tensor: {family % 'false'}\n  aten::mm: {family % 'false'}\n",
            "conf/variant/a.yaml": "selections: a.yaml",
            "conf/variant/b.yaml": "selections: b.yaml",
        }
    )
    page = Page(project.run("-m", "variant=a,b", "stages=merge_selective").folder)
    assert page.row("union", "b") == ["b", "2", "+1", "aten::mm"]
    assert page.row("operators", "aten::add.Tensor")[1:] == ["2", "–", "●"]
    assert "./merge_selective/selected_operators.yaml" in page.links


def test_a_job_may_be_absent_or_incomplete(sweep):
    shutil.rmtree(sweep / "broken")
    (sweep / "plain/report.html").unlink()
    shutil.rmtree(sweep / "plain/merge_selective")
    (sweep / "absent/run.json").write_text("{", encoding="utf-8")
    write_sweep_report(sweep)
    page = Page(sweep)
    assert {link for link in page.links if link.endswith(".html")} == {
        "./ported/report.html",
        "./absent/report.html",
    }
    assert page.row("operators", "aten::tanh")[1:] == ["1", "●", ""]
    assert "run.json:1: is not valid JSON" in page.sections["findings"]


def test_hostile_text_stays_text(sweep):
    name = "<img src=x onerror=alert(1)>\"'#?%"
    (sweep / "plain").rename(sweep / name)
    union = {"operators": 1, "variants": [{"name": name, "operators": 1, "adds": [HOSTILE]}]}
    job = {
        "name": name,
        "status": "failed",
        "cause": HOSTILE,
        "overrides": [HOSTILE],
        "stages": {HOSTILE: HOSTILE},
    }
    edit(sweep / "sweep.json", lambda record: record["jobs"][0].update(job))
    edit(sweep / "sweep.json", lambda record: record.update(id=HOSTILE, notes=[HOSTILE], union=union))
    write_sweep_report(sweep)
    page = Page(sweep)
    assert (len(page.attributes("script")), page.attributes("img")) == (1, [])
    assert all(name in text for text in page.sections.values())
    assert "./%3Cimg%20src%3Dx%20onerror%3Dalert%281%29%3E%22%27%23%3F%25/report.html" in page.links
