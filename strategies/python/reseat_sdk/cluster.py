"""The way in to this cycle's snapshot."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from wit_world.imports import (
    cluster,
    costs,
    metrics,
    pods,
    report,
    store,
    survey,
    usage,
)

from .objects import Namespace, Node, Nodes, Pods, ids_of, node_rows, now
from .text import Selector, answer, decode, parse_selector
from .usage import Forecast

Gauge = report.Gauge
Load = report.Load


@dataclasses.dataclass(frozen=True)
class Sample:
    """One value of an instant query."""

    labels: dict[str, str]
    value: float


class Cluster:
    """The cluster at one instant."""

    @property
    def now(self) -> int:
        """Seconds since the Unix epoch. There is no other clock."""
        return now()

    def pods(self) -> Pods:
        """Those within the plugin's `namespaces` and `labelSelector`."""
        return Pods(pods.in_scope())

    def all_pods(self) -> Pods:
        return Pods(pods.all())

    def pending_pods(self) -> Pods:
        """Those that wait for a node, and have no claim on one."""
        return Pods(survey.pending())

    def select(self, selector: Selector, *namespaces: Namespace) -> Pods:
        """From an index, planned pods too. Call it once for each workload."""
        return Pods(pods.select(ids_of(namespaces), parse_selector(selector)))

    def nodes(self, selector: Selector = "") -> Nodes:
        """Those that are Ready and in scope, and match a selector like kubectl's."""
        in_scope = Nodes.of(node.id for node in node_rows() if node.in_scope)
        return in_scope.matching(selector)

    def all_nodes(self) -> Nodes:
        return Nodes.of(node.id for node in node_rows())

    def objects(self, api_version: str, kind: str) -> list[Any]:
        """The parts of another kind that `configure` has asked for."""
        return decode(answer(lambda: cluster.objects(api_version, kind)))

    def prometheus(self, query: str) -> list[Sample]:
        """The answer to a query that `configure` has asked for."""
        samples = answer(lambda: metrics.prometheus(query))
        return [Sample(dict(sample.labels), sample.value) for sample in samples]

    def forecast(self) -> Forecast | None:
        """None if there is no usage."""
        limits = answer(usage.max_usage)
        return Forecast(limits) if limits else None

    def stored(self) -> dict[str, str]:
        """What the plugin has stored in this profile."""
        return dict(store.entries())

    def store(self, entries: Mapping[str, str]) -> None:
        """Sets what the next cycle finds. Only a `run` that may evict keeps it."""
        store.replace(list(entries.items()))

    def note(self, text: str) -> None:
        """Adds a sentence to the plan, such as why nothing was proposed."""
        report.note(text)

    def report_utilization(
        self,
        loads: Mapping[Node, Load],
        gauges: Iterable[Gauge],
        relative: bool = False,
    ) -> None:
        """Says how these nodes were judged. A gauge's usage is in their order."""
        report.utilization(ids_of(loads), list(loads.values()), list(gauges), relative)

    def report_prices(self, prices: Mapping[Node, float]) -> None:
        """Gives the plan hourly prices that the plugin has read itself."""
        costs.report_prices([prices.get(node) for node in self.all_nodes()])
