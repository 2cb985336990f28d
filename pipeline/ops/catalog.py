"""The operators of one torch installation, as plain data."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, order=True)
class Operator:
    """One overload."""

    name: str
    """As a selection spells it: `aten::add.Tensor`, and `aten::mm` for a default overload."""
    kind: Literal["dispatcher", "torchscript", "higher_order"] = "dispatcher"
    """`torchscript`: known to the TorchScript interpreter alone."""
    schema: str = ""

    @property
    def packet(self) -> str:
        """`aten::add`."""
        return self.name.partition(".")[0]

    @property
    def namespace(self) -> str:
        return self.name.partition("::")[0]

    @property
    def base(self) -> str:
        """`add`."""
        return self.packet.partition("::")[2]

    @property
    def overload(self) -> str:
        return self.name.partition(".")[2] or "default"

    @property
    def dotted(self) -> str:
        """Its path below `torch.ops`."""
        return dotted_name(self.name)


def dotted_name(name: str) -> str:
    """`aten.mm.default` for `aten::mm`."""
    suffix = "" if "." in name or name.startswith("higher_order::") else ".default"
    return name.replace("::", ".") + suffix


class Catalog:
    """Operators by name. Iterating gives them sorted."""

    def __init__(self, operators: Iterable[Operator], torch_version: str) -> None:
        self.torch_version = torch_version
        self._by_name = {each.name: each for each in sorted(operators, key=lambda each: each.name)}
        self._packets: dict[str, dict[str, list[Operator]]] = {}
        for each in self._by_name.values():
            self._packets.setdefault(each.namespace, {}).setdefault(each.base, []).append(each)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Catalog:
        """From the probe's answer."""
        return cls((Operator(*row) for row in data["operators"]), data["torch"])

    def __iter__(self) -> Iterator[Operator]:
        return iter(self._by_name.values())

    def __len__(self) -> int:
        return len(self._by_name)

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def get(self, name: str) -> Operator | None:
        """The overload with exactly this name."""
        return self._by_name.get(name)

    @property
    def namespaces(self) -> list[str]:
        return list(self._packets)

    def bases(self, namespace: str) -> list[str]:
        """The names of a namespace's packets, such as `add`."""
        return list(self._packets.get(namespace, ()))

    def overloads(self, packet: str) -> list[Operator]:
        """Every overload of a packet such as `aten::add`, TorchScript's included."""
        namespace, _, base = packet.partition("::")
        return list(self._packets.get(namespace, {}).get(base, ()))

    def tensor_overloads(self, packet: str) -> list[Operator]:
        """The overloads that a call with tensors can reach."""
        return [each for each in self.overloads(packet) if each.kind != "torchscript"]
