"""How a dataset is to be built."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Settings:
    name: str
    labels: dict[str, str] = field(default_factory=dict)
    salvage: bool = False
    jobs: int | None = None
    memory_limit: int | None = None
