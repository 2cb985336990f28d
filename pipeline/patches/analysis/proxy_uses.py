"""Uses that a proxy cannot serve by itself. Each is rewritten, is given the patch in time, or fails."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...pysource.importtime import import_time
from ...pysource.index import SourceIndex
from ...pysource.source import SourceError
from ..planner.plan import PatchSite
from .class_uses import ClassUse, ClassUseFinder
from .saves import SavedOriginal
from .schedule import BindTime
from .shapes import shape_of
from .supers import supers_in_original
from .torchscript import scripted_uses
from .uses import ImportTimeUse


@dataclass
class ProxyUses:
    """The uses of one site that need its real object."""

    rewritten: list[ClassUse] = field(default_factory=list)
    at_import: list[ImportTimeUse] = field(default_factory=list)
    """Those that run during an import, where the patch must then be at hand."""


def find_proxy_uses(
    index: SourceIndex, finder: ClassUseFinder, site: PatchSite, bind_time: BindTime, saved: SavedOriginal
) -> ProxyUses:
    """Return the uses that need more than a proxy. Raises `SourceError` for one that cannot be honoured."""
    if not site.routed and not bind_time.after:
        return ProxyUses()
    uses = ProxyUses(at_import=_scripted(index, site, bind_time, saved))
    originals = {*saved.expressions, *supers_in_original(site)}
    # An eager name holds its proxy only while modules are imported.
    outlasts_imports = site.routed or not bind_time.eager
    for use in finder.to_rewrite(site):
        reads = [read for read in import_time(use.source).reads if read.node is use.node]
        if use.node in originals or not (reads or outlasts_imports):
            continue
        uses.rewritten.append(use)
        if use.is_certain and not use.needs_instance:
            uses.at_import += [ImportTimeUse(use.source, read, "call") for read in reads]
    return uses


def _scripted(
    index: SourceIndex, site: PatchSite, bind_time: BindTime, saved: SavedOriginal
) -> list[ImportTimeUse]:
    uses = [use for use in scripted_uses(index, site) if not saved.is_imported_by(use.source)]
    if not uses:
        return []
    compiled = f"TorchScript compiles it into its caller at import ({uses[0].place})"
    if site.routed:
        raise SourceError(
            f"{compiled}, which then cannot follow a flag", "Decide its condition in variant.flags."
        )
    if not bind_time.eager and any(shape_of(index, step) == "object" for step in site.steps):
        message = f"{compiled}, while its decorated patch waits for first use, since {bind_time.reason}"
        raise SourceError(message, "Move the patch to a module that the target's can import.")
    return uses
