"""The public functions take plain JSON in place of the probe's dataclasses."""

from dataclasses import asdict

from torchkiln import registry

PORTABLE = registry.Portable(lambda path: path.name)
FRAME = {"file": "/src/net.py", "line": 3, "function": "forward", "source": "print(x)"}
LABELLED = registry.Frame("net.py", 3, "forward", "print(x)")


def test_a_break_met_in_two_modes_is_one():
    message = {"type": "own", "explanation": " No. ", "hints": []}
    event = {**message, "stack": (FRAME,), "skipped": [FRAME], "leads_to": [{**message, "type": "later"}]}
    events = [{**event, "mode": "inference"}, {**event, "mode": "training"}]
    (found,) = registry.collect_breaks(events, {"GB0007": [{"Gb_type": "own"}]}, {}, PORTABLE)
    assert (found.id, found.explanation, found.link, found.file) == ("GB0007", "No.", None, "net.py")
    assert (found.modes, found.stack, found.skipped) == (["inference", "training"], [LABELLED], [LABELLED])
    assert [reason.type for reason in found.leads_to] == ["later"]


def test_an_error_keeps_the_line_where_it_was_first_met():
    event = {"type": "KeyError", "message": "x", "mode": "training"}
    events = [{**event, "stack": [FRAME]}, {**event, "stack": []}]
    expected = registry.TraceError(type="KeyError", message="x", file="net.py", line=3, modes=["training"])
    assert registry.collect_errors(events, PORTABLE) == [expected]


def test_nodes_overrule_names():
    count = {"mode": "training", "graph": "backward", "count": 2}
    nodes = [
        {"name": "a::b", "status": "fallback", "reason": "registered", "places": [FRAME], "uses": [count]}
    ]
    lowered = {"status": "lowered", "reason": "lowering"}
    verdicts = registry.judge(nodes, {"a::b": lowered, "a::c": lowered}, PORTABLE)
    assert (verdicts["a::b"].status, verdicts["a::b"].basis) == (registry.Status.FALLBACK, "graph")
    assert (verdicts["a::c"].status, verdicts["a::c"].basis) == (registry.Status.LOWERED, "name")
    (group,) = verdicts["a::b"].uses
    assert (group.places, group.graphs[0]["count"], asdict(group)["graphs"]) == ([LABELLED], 2, [count])


def test_a_finding_has_the_kind_of_its_nearest_known_class():
    classes = ["Mine", "CppCompileError", "RuntimeError"]
    raw = {"classes": classes, "message": "m", "operator": None, "arguments": [], "command": [], "output": ""}
    finding = registry.make_finding({**raw, "place": FRAME}, PORTABLE)
    assert (finding.kind, finding.exception) == (registry.ErrorKind.CPP_COMPILE_ERROR, "Mine")
    assert (finding.place, finding.mode) == (LABELLED, None)
