"""What the runner tells whoever is watching."""

from pathlib import Path

from ..formats.run import RunRecord, StageRecord


class Listener:
    """Hears nothing by default, as suits a job on another machine."""

    def run_started(self, name: str) -> None:
        """Hear that the run of this variant or job begins."""

    def progress(self, stage: str, text: str) -> None:
        """Hear what a stage is doing now."""

    def stage_finished(self, stage: str, record: StageRecord) -> None:
        """Hear how a stage ended."""

    def stage_predicted(self, stage: str, prediction: str, reason: str) -> None:
        """Hear from a dry run whether a stage would run."""

    def run_finished(self, record: RunRecord, folder: Path) -> None:
        """Hear how the run ended."""

    def warn(self, text: str) -> None:
        """Hear a warning that belongs to no stage."""
