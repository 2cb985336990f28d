"""Tell the user how a real compile went."""

from __future__ import annotations

from ...errors import Problem
from ...formats.compile import CompileDocument, CompileFinding
from ...wording import count
from .report import RegistryMessages

_MOST_OUTPUT_LINES = 10


def report_compilation(document: CompileDocument, messages: RegistryMessages) -> None:
    """Add the compile to the summary, and make each of its errors a failure."""
    if not document.findings:
        messages.findings.append("compiles with Inductor")
        return
    messages.findings.append(count(len(document.findings), "compile error"))
    messages.failures += map(_failure, document.findings)


def _failure(finding: CompileFinding) -> str:
    subject = finding.exception
    if finding.operator:
        subject += f" in {finding.operator}({', '.join(finding.arguments)})"
    message = f"{subject}, in {finding.mode}: {finding.message}"
    if finding.place is None:
        problem = Problem(message, fix=finding.remedy)
    else:
        problem = Problem(message, finding.place.file, finding.place.line, finding.remedy)
    output = finding.output.strip().splitlines()[:_MOST_OUTPUT_LINES]
    return "\n  ".join([str(problem), *output])
