"""The model's graph breaks, with torch's hints."""

from __future__ import annotations

from markupsafe import Markup

from ..formats import Break, Breaks, Reason
from ..phrases import frame_place
from .document import Section
from .markup import Content, tag
from .widgets import badge, code_list, folded, note, with_code


def breaks_section(found: Breaks | None) -> Section | None:
    if found is None or not found["modes"]:
        return None
    body: list[Content] = [_card(each) for each in found["breaks"]]
    if not found["complete"]:
        body.insert(0, tag("p.caution", "The trace is incomplete, so breaks may be missing from this list."))
    elif not body:
        body.append(
            note(f"torch.compile traces the model without a break, in {' and '.join(found['modes'])}.")
        )
    return Section("Graph breaks", body, len(found["breaks"]))


def _card(found: Break) -> Markup:
    frames = [frame_place(frame) for frame in found["stack"]]
    return tag(
        "article",
        tag("h3", _title(found)),
        note(tag("code", frame_place(found)), f" · {', '.join(found['modes'])}"),
        tag("pre", found["source"]) if found["source"] else None,
        _advice(found),
        [folded(["Leads to ", _title(each)], _advice(each)) for each in found["leads_to"]],
        folded("Stack", code_list(frames, shown=len(frames))) if len(frames) > 1 else None,
    )


def _title(reason: Reason) -> Content:
    link = reason["link"]
    is_page = link is not None and link.startswith("https://")
    return [
        badge(reason["id"] or "no ID", "warn"),
        " ",
        tag("a.outside", reason["type"], href=link, rel="noreferrer") if is_page else reason["type"],
    ]


def _advice(reason: Reason) -> Content:
    """After its first paragraph, an explanation is a dump of Dynamo's state."""
    explanation, _, rest = reason["explanation"].partition("\n\n")
    hints = [tag("li", with_code(hint)) for hint in reason["hints"]]
    return [
        tag("p", with_code(explanation)),
        tag("ul.hints", hints) if hints else None,
        folded("Details", tag("pre", rest)) if rest else None,
    ]
