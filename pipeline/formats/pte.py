"""The request to export a variant's model to ExecuTorch."""

from dataclasses import dataclass

from .request import ModelRequest


@dataclass(kw_only=True)
class PteRequest(ModelRequest[None]):
    """Write the model, in inference mode, as an ExecuTorch program."""

    job = "pte.export"

    path: str
    """The file to write."""
