"""The settings and the result of `emit_registry`."""

from dataclasses import dataclass, field


@dataclass(kw_only=True)
class EmitRegistrySettings:
    scan: list[str] = field(default_factory=lambda: ["torch"])
    baseline: str | None = "torch"
    check: bool = False


@dataclass(kw_only=True)
class EmitRegistryResult:
    breaks: int = 0
