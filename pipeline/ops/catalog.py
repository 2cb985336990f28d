"""The operators of one torch installation, as plain data."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..formats.catalog import Operator


class Catalog:
    """The operators of one torch, by name. Iterating gives them sorted."""

    def __init__(self, operators: Iterable[Operator], torch_version: str) -> None:
        self.torch_version = torch_version
        ordered = sorted(operators, key=lambda operator: operator.name)
        self._by_name = {operator.name: operator for operator in ordered}
        self._packets: dict[str, dict[str, list[Operator]]] = {}
        """By namespace, then by base."""
        for operator in self._by_name.values():
            self._packets.setdefault(operator.namespace, {}).setdefault(operator.base, []).append(operator)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Catalog:
        """Build a catalog from `{"torch": version, "operators": [[name, kind, schema], ...]}`."""
        return cls((Operator(*row) for row in data["operators"]), data["torch"])

    def __iter__(self) -> Iterator[Operator]:
        return iter(self._by_name.values())

    def __len__(self) -> int:
        return len(self._by_name)

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def get(self, name: str) -> Operator | None:
        """Find the overload with exactly this name."""
        return self._by_name.get(name)

    @property
    def namespaces(self) -> list[str]:
        """The namespaces that hold an operator."""
        return list(self._packets)

    def bases(self, namespace: str) -> list[str]:
        """List the names of a namespace's packets, such as `add`."""
        return list(self._packets.get(namespace, ()))

    def overloads(self, packet: str) -> list[Operator]:
        """List every overload of a packet such as `aten::add`, TorchScript's included."""
        namespace, _, base = packet.partition("::")
        return list(self._packets.get(namespace, {}).get(base, ()))

    def tensor_overloads(self, packet: str) -> list[Operator]:
        """List the overloads that a call with tensors can reach."""
        return [operator for operator in self.overloads(packet) if operator.kind != "torchscript"]
