"""The stage protocol, for the built-in stages and for a project's own."""

from ..formats.run import ReportSection
from .protocol import NoSettings, Outcome, Stage, StageContext
from .variant import Model, Variant

__all__ = ["Model", "NoSettings", "Outcome", "ReportSection", "Stage", "StageContext", "Variant"]
