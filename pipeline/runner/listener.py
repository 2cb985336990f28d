"""What the runner tells whoever is watching."""

from pathlib import Path

from .record import RunRecord, StageRecord


class Listener:
    """Hears nothing by default, as suits a job on another machine."""

    def run_started(self, name: str) -> None:
        pass

    def progress(self, stage: str, text: str) -> None:
        pass

    def stage_finished(self, stage: str, record: StageRecord) -> None:
        pass

    def stage_foreseen(self, stage: str, verdict: str, reason: str) -> None:
        """A dry run's answer."""

    def run_finished(self, record: RunRecord, folder: Path) -> None:
        pass

    def warn(self, text: str) -> None:
        pass
