"""What a spec expands to: settings, each with the agents that play it."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class AgentConfig:
    """An agent with its options. `swept` holds those that differ between the members of a sweep."""

    label: str
    agent: str
    options: dict[str, Any]
    swept: dict[str, Any]
    training_seeds: list[int] = field(default_factory=list)

    @property
    def replicates(self) -> list[int | None]:
        """The training seeds, each of which plays every run; `[None]` for an agent without any."""
        return [*self.training_seeds] or [None]


@dataclass(frozen=True)
class Setting:
    """One combination of env options. `swept` holds those that differ between the settings of a part."""

    label: str
    part: str
    env: str
    options: dict[str, Any]
    swept: dict[str, Any]
    agents: tuple[AgentConfig, ...]
    reference: str
    runs: int
    batch: int
    metrics: dict[str, str] = field(default_factory=dict)  # `module:function` by column name
    wrappers: list[str] = field(default_factory=list)
    task: str = ""  # a key of `TASKS`; set by `make_plan`, since it takes the user's code to find it

    @property
    def episode_count(self) -> int:
        return self.runs * sum(len(agent.replicates) for agent in self.agents)
