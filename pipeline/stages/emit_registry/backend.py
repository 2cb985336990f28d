"""Find the kernels that the model needs and a back end lacks, tell the user, and hold that gate."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from ... import files, ops
from ...errors import InputError, Problem, suggest
from ...formats.backend import BackendAnswer, BackendDocument, BackendRequest, MissingKernel
from ...formats.storage import write_document
from ...ops.backend_support import BackendSupport, resolve_support
from ...ops.native_functions import BUILT_IN_BACKENDS, CORE_ATEN, built_in_kernels
from ...pysource.finder import Finder
from ...registry import Portable
from ...wording import count, listing
from ..catalog import operator_catalog
from ..merge_patches.locations import baked_patches
from ..model import ask_model
from ..protocol import StageContext
from .report import RegistryMessages

_KEY = "emit_registry.backend"
_NATIVE_FUNCTIONS = "packaged/ATen/native/native_functions.yaml"


class BackendCheck:
    """Reads the back end's lists when it is made, so that a bad one stops the stage before its long work."""

    def __init__(self, lists: list[str], context: StageContext, messages: RegistryMessages) -> None:
        self._name = ", ".join(lists)
        self._context = context
        self._messages = messages
        self._support = _read_support(lists, context, messages)

    def run(self, most: int | None, portable: Portable) -> list[str] | None:
        """Write `backend.json`, and name the missing kernels. `most` is the gate."""
        context, messages = self._context, self._messages
        if not context.variant.model.is_given:
            messages.warnings.append(f"{_KEY} is set, but the variant has no model to run")
            return None
        context.progress(f"running the model on a device with the kernels of {self._name}")
        request = BackendRequest(kernels=self._support.kernels, baked_patches=baked_patches(context))
        answer = ask_model(context, request)
        document = self._document(answer, portable)
        write_document(context.out, document)
        names = [kernel.name for kernel in document.missing]
        messages.findings.append(self._summary(document))
        self._warn(answer, portable)
        gate = f"emit_registry.max_backend_missing={most}"
        if most is not None and len(names) > most:
            lines = [f"{self._name} lacks {count(len(names), 'kernel')}, above {gate}:"]
            lines += [_line(kernel) for kernel in document.missing[:20]]
            messages.failures.append("\n  ".join(lines))
        elif most is not None and not document.complete:
            messages.failures.append(f"{gate} cannot be confirmed, as the model has no values to read")
        return names

    def _document(self, answer: BackendAnswer, portable: Portable) -> BackendDocument:
        listed = {
            *self._support.kernels.names,
            *(name for names in answer.matched.values() for name in names),
        }
        missing = []
        for kernel in answer.missing:
            places = [portable.frame(place) for place in kernel.places]
            missing.append(dataclasses.replace(kernel, places=places, advice=_advice(kernel)))
        return BackendDocument(
            backend=self._name,
            listed=len(listed),
            modes=answer.modes,
            missing=missing,
            used=answer.used,
            unknown=sorted({entry.text for entry in self._support.unknown(answer.matched)}),
            not_run=answer.not_run,
            complete=not answer.unknown_values,
        )

    def _summary(self, document: BackendDocument) -> str:
        asked = count(len(document.used) + len(document.missing), "kernel")
        if not document.missing:
            return f"{self._name} has all {asked}"
        names = listing((kernel.name for kernel in document.missing), 3)
        return f"{self._name} lacks {len(document.missing):,} of {asked} ({names})"

    def _warn(self, answer: BackendAnswer, portable: Portable) -> None:
        warnings = self._messages.warnings
        if unknown := {entry.text: entry for entry in reversed(self._support.unknown(answer.matched))}:
            entries = sorted(unknown.values(), key=lambda entry: (entry.file or "", entry.line or 0))
            named = listing((f"{entry.text} ({entry.place})" for entry in entries), 3)
            warnings.append(f"this torch lacks {count(len(entries), 'name')} of {self._name}: {named}")
        if answer.not_run:
            warnings.append(
                f"the inputs do not reach {listing(answer.not_run, 3)}, whose kernels are not checked"
            )
        if answer.unknown_values:
            places = listing(map(portable.text, answer.unknown_values), 3)
            warnings.append(
                f"the model has no values, and reads some at {places}. They were taken as zero: "
                "a real run may ask for other kernels."
            )
        if answer.on_cpu:
            places = listing(map(portable.text, answer.on_cpu), 3)
            warnings.append(
                f"the model uses tensors on the CPU at {places}. Their kernels are not checked, and a real "
                "device may refuse them: make them on its inputs' device."
            )
        if answer.without_derivative:
            warnings.append(
                f"torch has no derivative for {listing(answer.without_derivative, 3)} once a back end has "
                f"the kernel, so {self._name} is taken to bring its own backward pass"
            )


def _read_support(lists: list[str], context: StageContext, messages: RegistryMessages) -> BackendSupport:
    built_in = [name for name in lists if name in BUILT_IN_BACKENDS]
    given = ops.read_listing([name for name in lists if name not in built_in], context.project, key=_KEY)
    if given.problems:
        raise InputError(*given.problems)
    messages.warnings += given.warnings
    entries = [ops.ListEntry(name, _KEY) for backend in built_in for name in _built_in(backend, context)]
    support = resolve_support([*entries, *given.entries], operator_catalog(context))
    for entry, _ in support.unmatched:
        if entry.file is None and entry.text.isidentifier():
            fix = suggest(entry.text, BUILT_IN_BACKENDS)
            message = (
                f"{_KEY}: '{entry.text}' is no file or operator, and none of {', '.join(BUILT_IN_BACKENDS)}"
            )
            raise InputError(Problem(message, fix=fix))
    support.kernels.is_operator_set = CORE_ATEN in built_in
    return support


def _built_in(backend: str, context: StageContext) -> list[str]:
    def read() -> list[str]:
        package = Finder(context.import_roots()).file_of("torchgen")
        if package is None:
            raise InputError(f"{_KEY}: '{backend}' is read from torchgen, which is not installed")
        return built_in_kernels(files.read_yaml(Path(package).parent / _NATIVE_FUNCTIONS), backend)

    names: list[str] = context.memo("built-in-kernels", backend, read, always=True)
    return names


def _advice(kernel: MissingKernel) -> str:
    ways = ["Write this kernel"]
    if kernel.through:
        ways.append(f"or one for {'each of ' if len(kernel.through) > 1 else ''}{listing(kernel.through, 3)}")
    if kernel.functional:
        ways.append(f"or wrap {kernel.functional}, which the back end has")
    if kernel.decomposition:
        parts = listing(kernel.decomposition.parts) or "no kernel"
        ways.append(f"or register torch's decomposition {kernel.decomposition.function}, which calls {parts}")
    return f"{', '.join(ways)}."


def _line(kernel: MissingKernel) -> str:
    text = f"{kernel.name} on {', '.join(kernel.dtypes) or 'no tensor'}"
    if kernel.places:
        text += f", at {kernel.places[0]}"
    return text
