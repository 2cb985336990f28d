"""A saved run is untrusted: whatever its files hold, the answer is a result or an `InputError`."""

import contextlib
import json

import pytest

from tests.report.support import DOCUMENTS, edit, read
from torchkiln.errors import InputError
from torchkiln.report import compare_runs, explain_operator, write_run_report
from torchkiln.report.comparison_text import comparison_lines
from torchkiln.report.explanation_text import explanation_lines

ABSENT = object()
WRONG = [ABSENT, None, "", -1, 10**400, float("nan"), [], [[]], {}, {"x": None}, "\ud800"]


def places(value):
    """Each container and key, going into the first item of a list only."""
    keys = list(value) if isinstance(value, dict) else [0] if isinstance(value, list) and value else []
    for key in keys:
        yield value, key
        yield from places(value[key])


def use(sweep):
    with contextlib.suppress(InputError):
        comparison = compare_runs(sweep / "plain", sweep / "ported")
        json.dumps(comparison.to_json(), allow_nan=False)
        list(comparison_lines(comparison))
    with contextlib.suppress(InputError):
        explanation = explain_operator("*", sweep / "ported")
        json.dumps(explanation.to_json(), allow_nan=False)
        list(explanation_lines(explanation))


@pytest.mark.slow
@pytest.mark.parametrize("name", DOCUMENTS)
def test_no_wrong_value_gives_a_traceback(sweep, name):
    path, record = sweep / "ported" / name, read(sweep / "ported/run.json")
    data = read(path)
    for container, key in list(places(data)):
        original = container.copy()
        for wrong in WRONG:
            container[key] = wrong
            if wrong is ABSENT:
                del container[key]
            path.write_text(json.dumps(data), encoding="utf-8")
            use(sweep)
            write_run_report(sweep / "ported", record)
            container.clear()
            (container.update if isinstance(container, dict) else container.extend)(original)


@pytest.mark.parametrize("name", [*DOCUMENTS, "run.yaml"])
@pytest.mark.parametrize(
    "content", [b"", b"[]", b"null", b'{"format": 1', b"\xff\x00", b"[" * 100_000], ids=len
)
def test_a_broken_file_is_named(sweep, name, content):
    (sweep / "ported" / name).write_bytes(content)
    with pytest.raises(InputError, match=f"ported/{name}"):
        compare_runs(sweep / "plain", sweep / "ported")


def test_a_wrong_value_is_named_by_its_key(sweep):
    edit(sweep / "ported/resolve_ops/ops.json", lambda ops: ops["operators"][2]["origins"][0].update(name=7))
    with pytest.raises(InputError, match=r"ops.json: operators\[2\].origins\[0\].name is not text"):
        explain_operator("mm", sweep / "ported")


def test_a_lost_key_is_not_taken_for_an_empty_list(sweep):
    edit(sweep / "ported/resolve_ops/ops.json", lambda ops: ops["operators"][2].pop("origins"))
    with pytest.raises(InputError, match=r"ops.json: operators\[2\].origins is missing"):
        explain_operator("mm", sweep / "ported")


def test_a_newer_format_is_refused_and_a_new_key_is_not(sweep):
    edit(sweep / "ported/resolve_ops/ops.json", lambda ops: ops.update(new_key=1))
    assert explain_operator("sigmoid", sweep / "ported").found
    edit(sweep / "ported/resolve_ops/ops.json", lambda ops: ops.update(format=2))
    with pytest.raises(InputError, match=r"has format 2.*Upgrade"):
        explain_operator("sigmoid", sweep / "ported")


def test_a_job_cannot_lie_outside_its_sweep(sweep):
    edit(sweep / "sweep.json", lambda record: record["jobs"][0].update(name="../elsewhere"))
    with pytest.raises(InputError, match="leads outside"):
        explain_operator("mm", sweep)
