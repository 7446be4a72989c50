"""Pods and nodes. A list's method that returns a `list` answers for each, in order."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from wit_world.imports import (
    cluster,
    costs,
    devices,
    history,
    metrics,
    nodes,
    placement,
    pods,
    survey,
    usage,
    views,
)
from wit_world.imports.devices import Count
from wit_world.imports.pods import Container, Owner, Qos
from wit_world.imports.types import Condition, Taint

from .text import Selector, answer, decode, decode_view, parse_selector

Role = pods.Role
type Rule = Literal[
    "nodeSelector",
    "topologySpread",
    "requiredNodeAffinity",
    "preferredNodeAffinity",
    "requiredPodAffinity",
    "preferredPodAffinity",
    "requiredPodAntiAffinity",
    "preferredPodAntiAffinity",
]

# So that a large cluster's pods are never all in memory.
_BATCH = 1000
_NONE = 2**32 - 1

# An instance lives for one call, so these never go stale.
now = functools.cache(lambda: cluster.now())
node_rows = functools.cache(lambda: nodes.all())


def ids_of(objects: Iterable[Node | Pod | Namespace]) -> list[int]:
    return [one.id for one in objects]


@dataclasses.dataclass(frozen=True)
class Namespace:
    """A namespace."""

    id: int

    @property
    def name(self) -> str:
        return cluster.namespace_names([self.id])[0]

    @property
    def labels(self) -> dict[str, str]:
        return dict(cluster.namespace_labels(self.id))


@dataclasses.dataclass(frozen=True)
class Node:
    """A node."""

    id: int

    @property
    def name(self) -> str:
        return nodes.name(self.id)

    @property
    def created(self) -> int:
        return node_rows()[self.id].created

    @property
    def is_ready(self) -> bool:
        return node_rows()[self.id].ready

    @property
    def is_cordoned(self) -> bool:
        return node_rows()[self.id].unschedulable

    @property
    def labels(self) -> dict[str, str]:
        return dict(nodes.labels(self.id))

    @property
    def taints(self) -> list[Taint]:
        return nodes.taints(self.id)

    @property
    def conditions(self) -> list[Condition]:
        return nodes.conditions(self.id)

    def allocatable(self, resource: str) -> int | None:
        return nodes.allocatable([self.id], resource)[0]

    def requested(self, resource: str) -> int:
        """By its pods, as the plan so far leaves it."""
        return nodes.requested([self.id], resource)[0]

    def pods(self) -> Pods:
        """Those bound to it that are not planned yet."""
        return Pods(pods.on_node(self.id))

    def holders(self) -> Pods:
        """Those that keep it in use. A DaemonSet's pod does not, nor one that ends."""
        return Pods(survey.holders(self.id))

    def report_pin(self, why: str, cause: Pod | None = None) -> None:
        """Tells the plan why it was not emptied."""
        costs.report_pin(self.id, cause.id if cause else None, why)


class Nodes(list[Node]):
    """A list of nodes."""

    @classmethod
    def of(cls, ids: Iterable[int]) -> Nodes:
        return cls(map(Node, ids))

    def matching(self, selector: Selector) -> Nodes:
        return Nodes.of(nodes.matching(ids_of(self), parse_selector(selector)))

    def open(self) -> Nodes:
        """Those that are not being emptied, held for a Pending pod, or too new."""
        return Nodes.of(survey.open_nodes(ids_of(self)))

    def emptied(self) -> Nodes:
        """Those that reseat has emptied, and that still have its taint."""
        return Nodes.of(survey.emptied_nodes(ids_of(self)))

    def label(self, key: str) -> list[str | None]:
        return nodes.label(ids_of(self), key)

    def allocatable(self, resource: str) -> list[int | None]:
        return nodes.allocatable(ids_of(self), resource)

    def requested(self, resource: str) -> list[int]:
        return nodes.requested(ids_of(self), resource)

    def usage(self, resource: str) -> list[int | None]:
        """What metrics.k8s.io has measured."""
        return answer(lambda: metrics.node_usage(ids_of(self), resource))

    def devices(self, driver: str) -> list[Count]:
        return devices.on_nodes(ids_of(self), driver)

    def gpus(self) -> list[Count]:
        return devices.gpus(ids_of(self))

    def prices(self) -> list[float | None] | None:
        """For an hour, by `reseat.prices`. None if the policy has none."""
        return answer(lambda: costs.prices(ids_of(self)))

    def why_kept(self) -> list[str | None]:
        """Why no autoscaler would remove it once it is empty."""
        return survey.why_kept(ids_of(self))

    def field(self, pointer: str) -> list[Any]:
        """One that `configure` has asked for."""
        return decode(nodes.field(ids_of(self), pointer))

    def view(self, *pointers: str) -> list[Any]:
        """Each node, cut down to the pointers of one `need_node_view`."""
        return decode_view(views.of_nodes(ids_of(self), list(pointers)))


@dataclasses.dataclass(frozen=True)
class Gang:
    """Pods that are of use only together."""

    name: str
    waiting: Pods
    needed: int


class Pod:
    """A pod as it was when it was read. What gives text asks the host."""

    def __init__(self, number: int, columns: survey.PodColumns, at: int) -> None:
        self.id = number
        self._columns, self._at = columns, at

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pod) and other.id == self.id

    def __hash__(self) -> int:
        return self.id

    @property
    def node(self) -> Node | None:
        """For a planned pod, where its replacement is expected."""
        node = self._columns.nodes[self._at]
        return None if node == _NONE else Node(node)

    @property
    def priority(self) -> int | None:
        priority = self._columns.priorities[self._at]
        return priority if -(2**31) <= priority < 2**31 else None

    @property
    def qos(self) -> Qos:
        return Qos(self._columns.qos[self._at])

    @property
    def is_ready(self) -> bool:
        return self._columns.states[self._at] & 1 != 0

    @property
    def is_finished(self) -> bool:
        return self._columns.states[self._at] & 2 != 0

    @property
    def is_terminating(self) -> bool:
        return self._columns.states[self._at] & 4 != 0

    @property
    def is_live(self) -> bool:
        return not self.is_finished and not self.is_terminating

    @property
    def is_planned(self) -> bool:
        """Whether it is in this cycle's plan by now."""
        return pods.get([self.id])[0].planned

    @property
    def group(self) -> int:
        """Equal for pods of the same template: ask about one, and reuse the answer."""
        return self._columns.groups[self._at]

    @property
    def siblings(self) -> int | None:
        """Equal exactly for pods with the same namespace and owners."""
        family = self._columns.families[self._at]
        return None if family == _NONE else family

    @property
    def node_class(self) -> int:
        """Equal for pods with the same `allowed`, `tolerated` and `preference`."""
        return placement.node_class(self.id)

    @property
    def age(self) -> int:
        """Seconds since its creation."""
        return now() - self._columns.created[self._at]

    @property
    def name(self) -> str:
        return pods.name(self.id)

    @property
    def namespace(self) -> str:
        return self.namespace_object.name

    @property
    def namespace_object(self) -> Namespace:
        return Namespace(self._columns.namespaces[self._at])

    @property
    def phase(self) -> str:
        return pods.phase(self.id)

    @property
    def reason(self) -> str:
        return pods.reason(self.id)

    @property
    def labels(self) -> dict[str, str]:
        return dict(pods.labels(self.id))

    @property
    def requests(self) -> dict[str, int]:
        return dict(pods.requests(self.id))

    @property
    def devices(self) -> dict[str, int]:
        """How many of each driver's its own claims take."""
        return dict(devices.of_pod(self.id))

    @property
    def owners(self) -> list[Owner]:
        return pods.owners(self.id)

    @property
    def containers(self) -> list[Container]:
        return pods.containers(self.id)

    @property
    def conditions(self) -> list[Condition]:
        return pods.conditions(self.id)

    @property
    def replicas(self) -> survey.Replicas | None:
        """Of its workload."""
        return survey.workload_replicas([self.id])[0]

    @property
    def gang(self) -> Gang | None:
        gang = survey.gang_of(self.id)
        return Gang(gang.name, Pods(gang.waiting), gang.needed) if gang else None

    @property
    def spread_constraints(self) -> list[placement.SpreadConstraint]:
        return placement.spread_constraints(self.id)

    @property
    def affinity_terms(self) -> list[placement.PodAffinityTerm]:
        """Their `namespaces` are the ids of `Namespace`s."""
        return placement.pod_affinity_terms(self.id)

    def annotation(self, key: str) -> str | None:
        """One that `configure` has asked for."""
        return pods.annotation([self.id], key)[0]

    def field(self, pointer: str) -> Any:
        """One that `configure` has asked for, or None."""
        return Pods([self.id]).field(pointer)[0]

    def usage_history(self) -> usage.Hours | None:
        """Of its workload's busiest pod, in the last 48 hours and the present one."""
        return usage.history(self.id)

    def past_evictions(self) -> list[history.Eviction]:
        """Those of its workload, the oldest first."""
        return history.of_workload(self.id)

    def allowed(self, among: Iterable[Node]) -> Nodes:
        """Those that meet its node selector and required node affinity."""
        return Nodes.of(placement.allowed(self.id, ids_of(among)))

    def tolerated(self, among: Iterable[Node]) -> Nodes:
        return Nodes.of(placement.tolerated(self.id, ids_of(among)))

    def tolerates(self, *taints: Taint) -> bool:
        return placement.tolerates(self.id, list(taints))

    def preference(self, among: Iterable[Node]) -> list[int]:
        """For each, the summed weights of the preferred terms that it matches."""
        return placement.preference(self.id, ids_of(among))

    def misfit(self, node: Node) -> str | None:
        """Why its replacement could not run there; None if it could."""
        return placement.misfit(self.id, node.id)

    def fits_but_for_room(self, among: Iterable[Node]) -> Nodes:
        return Nodes.of(survey.fit_but_for_room(self.id, ids_of(among)))

    def fits_with_its_gang(self, among: Iterable[Node]) -> Nodes:
        return Nodes.of(survey.fit_with_its_gang(self.id, ids_of(among)))

    def gathers_on(self, node: Node) -> bool:
        """Whether its whole workload would then be on one node, or in one zone."""
        return survey.gathers(self.id, node.id)


class Pods:
    """A list of pods. Narrow it before you read them one by one."""

    def __init__(self, ids: list[int]) -> None:
        self.ids = ids

    @classmethod
    def of(cls, some: Iterable[Pod]) -> Pods:
        return cls(ids_of(some))

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Pod]:
        for ids in itertools.batched(self.ids, _BATCH):
            columns = survey.columns(list(ids))
            yield from (Pod(pod, columns, at) for at, pod in enumerate(ids))

    def _having[T](
        self, ask: Callable[[list[int]], list[T | None]]
    ) -> Iterator[tuple[Pod, T]]:
        for ids in itertools.batched(self.ids, _BATCH):
            pairs = zip(ids, ask(list(ids)))
            values = {pod: value for pod, value in pairs if value is not None}
            yield from zip(Pods(list(values)), values.values())

    def labelled(self, key: str) -> Iterator[tuple[Pod, str]]:
        """Those that have the label, each with its value."""
        return self._having(lambda ids: pods.label(ids, key))

    def annotated(self, key: str) -> Iterator[tuple[Pod, str]]:
        """The same for an annotation that `configure` has asked for."""
        return self._having(lambda ids: pods.annotation(ids, key))

    def with_rival(self) -> Iterator[tuple[Pod, Pod, str]]:
        """Each with a pod that its anti-affinity forbids, and the topology key."""
        for pod, rival in self._having(survey.rivals):
            yield pod, next(iter(Pods([rival.pod]))), rival.topology_key

    def skewed(self, *kinds: str) -> Pods:
        """Those past the maxSkew of a constraint of a kind such as DoNotSchedule."""
        return Pods(survey.skewed(self.ids, list(kinds)))

    def created_before(self, time: int) -> Pods:
        """`time` is in seconds since the epoch."""
        return Pods(survey.created_before(self.ids, time))

    def terminating(self) -> Pods:
        return Pods(survey.terminating(self.ids))

    def in_phase(self, *phases: str) -> Pods:
        return Pods(pods.in_phase(self.ids, list(phases)))

    def with_reason(self, *reasons: str) -> Pods:
        """Those with one of these in `status.reason` or a container's state."""
        return Pods(pods.with_reason(self.ids, list(reasons)))

    def with_rule(self, kind: Rule) -> Pods:
        return Pods(placement.with_rule(self.ids, kind))

    def fit_elsewhere(self, among: Iterable[Node]) -> Pods:
        """Those that fit one of these nodes other than their own."""
        return Pods(placement.fit_elsewhere(self.ids, ids_of(among)))

    def request(self, resource: str) -> list[int | None]:
        return pods.request(self.ids, resource)

    def restarts(self, *roles: Role) -> list[int]:
        """Of its containers in these roles, or else of its app's."""
        return pods.restarts(self.ids, list(roles or [Role.APP]))

    def usage(self, resource: str) -> list[int | None]:
        """What metrics.k8s.io has measured."""
        return answer(lambda: metrics.pod_usage(self.ids, resource))

    def field(self, pointer: str) -> list[Any]:
        return decode(pods.field(self.ids, pointer))

    def view(self, *pointers: str) -> list[Any]:
        """Each pod, cut down to the pointers of one `need_pod_view`."""
        return decode_view(views.of_pods(self.ids, list(pointers)))
