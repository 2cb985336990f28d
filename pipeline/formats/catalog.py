"""The jobs that list the operators of a torch installation."""

from dataclasses import dataclass
from typing import Literal

from .request import ModelRequest, Request

OperatorKind = Literal["dispatcher", "torchscript", "higher_order"]


@dataclass(frozen=True, order=True)
class Operator:
    """One overload of an operator."""

    name: str
    """As a selection spells it: `aten::add.Tensor`, and `aten::mm` for a default overload."""
    kind: OperatorKind = "dispatcher"
    """`torchscript`: known to the TorchScript interpreter alone."""
    schema: str = ""

    @property
    def packet(self) -> str:
        """The name that all its overloads share, such as `aten::add`."""
        return self.name.partition(".")[0]

    @property
    def namespace(self) -> str:
        """The part before the colons, such as `aten`."""
        return self.name.partition("::")[0]

    @property
    def base(self) -> str:
        """The name without namespace and overload, such as `add`."""
        return self.packet.partition("::")[2]

    @property
    def overload(self) -> str:
        """The name of the overload, such as `Tensor` or `default`."""
        return self.name.partition(".")[2] or "default"

    @property
    def dotted(self) -> str:
        """Its path below `torch.ops`."""
        return dotted_name(self.name)


def dotted_name(name: str) -> str:
    """Give an operator's path below `torch.ops`: `aten.mm.default` for `aten::mm`."""
    dotted = name.replace("::", ".")
    if "." in name or name.startswith("higher_order::"):
        return dotted
    return f"{dotted}.default"


@dataclass(kw_only=True)
class CatalogAnswer:
    """The operators that one process has registered."""

    torch_version: str
    operators: list[Operator]


@dataclass(kw_only=True)
class CatalogRequest(Request[CatalogAnswer]):
    """List torch's operators, and those that the modules in `imports` register."""

    job = "catalog.installed"

    imports: list[str]


@dataclass(kw_only=True)
class ModelCatalogRequest(ModelRequest[CatalogAnswer]):
    """List the operators that are registered once the model has been imported and built."""

    job = "catalog.with_model"
