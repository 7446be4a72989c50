"""What pods and nodes are expected to use, in millicores and mebibytes."""

import dataclasses
from collections.abc import Iterable, Iterator

from wit_world.imports import usage

from .objects import Node, Pods, ids_of

_SLOTS = 25


@dataclasses.dataclass(frozen=True)
class PodForecast:
    """A pod's coming day."""

    day: usage.Day
    is_lasting: bool
    is_doubtful: bool


@dataclasses.dataclass(frozen=True)
class Forecast:
    """The coming day, and the policy's `maxUsage` in percent."""

    max_usage: usage.Limits

    def of_nodes(self, nodes: Iterable[Node]) -> list[usage.NodeForecast]:
        """As the plan so far leaves them."""
        return usage.of_nodes(ids_of(nodes))

    def of_pods(self, pods: Pods) -> Iterator[PodForecast]:
        found = usage.of_pods(pods.ids)
        for at, states in enumerate(found.states):
            start = found.positions[at] * _SLOTS
            shape = found.shapes[start : start + _SLOTS]
            cpu = [share * found.scales[at] // 1000 for share in shape]
            day = usage.Day(
                found.cpu_now[at], cpu, found.memory_now[at], found.memory_peak[at]
            )
            yield PodForecast(day, states & 1 != 0, states & 2 != 0)
