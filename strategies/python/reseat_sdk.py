"""Write a strategy or a filter for reseat.

A plugin is a dataclass, whose fields are its `args` in a policy: `max_age` is `maxAge`
there. Derive it from `Strategy` or `Filter`, and end `app.py` with

    Plugin, Strategy = reseat_sdk.export_strategy(MyStrategy)

Whatever this module leaves out is in `wit_world.imports`, as `wit/plugin.wit` has it.
"""

import dataclasses
import json
import traceback
import typing
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar

from componentize_py_types import Err
from wit_world.exports.plugin import Description, Problem
from wit_world.imports import cluster, log, needs, nodes, placement, pods, report
from wit_world.imports import survey as host_survey
from wit_world.imports.pods import Container, Owner
from wit_world.imports.types import Condition, Taint

# Only what is imported now is in the component, and each world has one of these.
try:
    from wit_world.imports import evictions
except ImportError:
    from wit_world.exports.filter import Objection

_P = typing.TypeVar("_P", bound="_Plugin")
_T = typing.TypeVar("_T")
_BATCH = 1000
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}


@dataclasses.dataclass(frozen=True)
class Node:
    """A node."""

    id: int

    @property
    def name(self) -> str:
        return nodes.name(self.id)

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
        """Millicores for `cpu`, whole units otherwise."""
        return nodes.allocatable([self.id], resource)[0]

    def requested(self, resource: str) -> int:
        """By its pods, as the plan so far leaves it."""
        return nodes.requested([self.id], resource)[0]

    def pods(self) -> "Pods":
        """Those bound to it that are not planned yet."""
        return Pods(pods.on_node(self.id))


class Pod:
    """A pod. What gives text asks the host; the rest is free."""

    def __init__(self, row: pods.Pod) -> None:
        self.id = row.id
        self.node = None if row.node is None else Node(row.node)
        self.priority = row.priority
        self.is_ready = row.ready
        self.is_live = not row.finished and not row.terminating
        self._row = row

    @property
    def age(self) -> int:
        """Seconds since its creation."""
        return cluster.now() - self._row.created

    @property
    def name(self) -> str:
        return pods.name(self.id)

    @property
    def namespace(self) -> str:
        return cluster.namespace_names([self._row.namespace])[0]

    @property
    def phase(self) -> str:
        return pods.phase(self.id)

    @property
    def labels(self) -> dict[str, str]:
        return dict(pods.labels(self.id))

    @property
    def requests(self) -> dict[str, int]:
        """Millicores for `cpu`, whole units otherwise."""
        return dict(pods.requests(self.id))

    @property
    def owners(self) -> list[Owner]:
        return pods.owners(self.id)

    @property
    def containers(self) -> list[Container]:
        return pods.containers(self.id)

    @property
    def conditions(self) -> list[Condition]:
        return pods.conditions(self.id)

    def annotation(self, key: str) -> str | None:
        """One that `configure` has asked for."""
        return pods.annotation([self.id], key)[0]

    def field(self, pointer: str) -> object:
        """One that `configure` has asked for, or None."""
        return json.loads(pods.field([self.id], pointer)[0] or "null")

    def misfit(self, node: Node) -> str | None:
        """Why its replacement could not run there; None if it could."""
        return placement.misfit(self.id, node.id)


class Pods:
    """A list of pods. Narrow it before you read them one by one."""

    def __init__(self, ids: list[int]) -> None:
        self.ids = ids

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Pod]:
        # In batches, so that a large cluster's rows are never all in memory.
        for start in range(0, len(self.ids), _BATCH):
            yield from map(Pod, pods.get(self.ids[start : start + _BATCH]))

    def in_phase(self, *phases: str) -> "Pods":
        return Pods(pods.in_phase(self.ids, list(phases)))

    def with_reason(self, *reasons: str) -> "Pods":
        """Those with one of these in `status.reason` or a container's state."""
        return Pods(pods.with_reason(self.ids, list(reasons)))

    def labelled(self, key: str) -> Iterator[tuple[Pod, str]]:
        """Those that have the label, each with its value."""
        pairs = zip(self.ids, pods.label(self.ids, key))
        values = {pod: value for pod, value in pairs if value is not None}
        return zip(Pods(list(values)), values.values())


class Cluster:
    """The cluster at one instant."""

    @property
    def now(self) -> int:
        """Seconds since the Unix epoch. There is no other clock."""
        return cluster.now()

    def pods(self) -> Pods:
        """Those within the plugin's `namespaces` and `labelSelector`."""
        return Pods(pods.in_scope())

    def nodes(self, selector: str = "") -> list[Node]:
        """Those that are Ready and in scope, and match a selector like kubectl's."""
        ids = [node.id for node in nodes.all() if node.in_scope]
        matching = nodes.matching(ids, host_survey.parse_selector(selector))
        return [Node(node) for node in matching]

    def note(self, text: str) -> None:
        """Adds a sentence to the plan, such as why nothing was proposed."""
        report.note(text)


class Plan:
    """Takes proposals to the gate. Each says whether the pod is now in the plan."""

    def __init__(self) -> None:
        self.is_full = False

    def renew(self, pod: Pod, reason: str) -> bool:
        """The pod should be replaced, wherever the new one lands."""
        return self._propose(lambda: evictions.propose(pod.id, reason))

    def move_away(self, pod: Pod, reason: str) -> bool:
        """The pod should leave its node."""
        return self._propose(lambda: evictions.propose_leave(pod.id, reason))

    def move_to(self, pod: Pod, targets: Iterable[Node], reason: str) -> bool:
        """The pod should go to one of these nodes, and only if it fits."""
        ids = [node.id for node in targets]
        return self._propose(lambda: evictions.propose_move(pod.id, ids, True, reason))

    def _propose(self, send: Callable[[], "evictions.Verdict"]) -> bool:
        if self.is_full:
            return False
        verdict = send()
        self.is_full = verdict == evictions.Verdict.STOP
        return verdict == evictions.Verdict.ACCEPTED


class Setup:
    """Collects faults in the arguments, and requests that the policy must grant."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []

    def refuse(self, path: str, cause: str, fix: str) -> None:
        self.problems.append(Problem(path, cause, fix))

    def need_pod_annotation(self, key: str) -> None:
        needs.pod_annotation(key)

    def need_pod_field(self, pointer: str) -> None:
        needs.pod_field(pointer)


@dataclasses.dataclass
class _Plugin:
    NAME: ClassVar[str]
    SUMMARY: ClassVar[str]
    VERSION: ClassVar[str] = "0.1.0"

    def configure(self, setup: Setup) -> None:
        """Checks the arguments beyond their types."""


class Strategy(_Plugin):
    """Chooses pods to evict."""

    POINT: ClassVar[typing.Literal["deschedule", "balance"]] = "deschedule"

    def run(self, cluster: Cluster, plan: Plan) -> None:
        """Proposes evictions, once a cycle. An exception withdraws them all."""
        raise NotImplementedError


class Filter(_Plugin):
    """Protects pods from every strategy of its profile."""

    def screen(self, cluster: Cluster, pods: Pods) -> Iterable[tuple[Pod, str]]:
        """Gives the pods that must stay, each with the reason."""
        raise NotImplementedError


def warn(message: str) -> None:
    """A line for reseat's log. `print` goes nowhere in the sandbox."""
    log.write(log.Level.WARN, message)


def _key(field: dataclasses.Field[Any]) -> str:
    first, *rest = field.name.split("_")
    return first + "".join(word.capitalize() for word in rest)


def _schema_of(hint: Any) -> dict[str, object]:
    parts = [part for part in typing.get_args(hint) if part is not type(None)]
    if typing.get_origin(hint) is list:
        return {"type": "array", "items": _schema_of(parts[0])}
    if typing.get_origin(hint) is dict:
        return {"type": "object", "additionalProperties": _schema_of(parts[1])}
    if typing.get_origin(hint) is typing.Literal:
        return {"enum": parts}
    if len(parts) == 1:
        return _schema_of(parts[0])
    return {"type": _JSON_TYPES[hint]}


def _schema(kind: type[_Plugin]) -> str:
    hints = typing.get_type_hints(kind)
    fields = dataclasses.fields(kind)
    own = {_key(field): _schema_of(hints[field.name]) for field in fields}
    required = [
        _key(field)
        for field in fields
        if field.default is field.default_factory is dataclasses.MISSING
    ]
    return json.dumps(
        {
            "type": "object",
            "additionalProperties": False,
            "required": required,
            "properties": {**own, "namespaces": {}, "labelSelector": {}},
        }
    )


def _start(kind: type[_P], args: str) -> _P:
    given = json.loads(args)
    fields = [field for field in dataclasses.fields(kind) if _key(field) in given]
    return kind(**{field.name: given[_key(field)] for field in fields})


def _guarded(work: Callable[[], _T]) -> _T:
    """An exception would be a bare trap. This logs it, and makes it the call's error."""
    try:
        return work()
    except Exception as error:
        log.write(log.Level.ERROR, traceback.format_exc())
        raise Err(f"{type(error).__name__}: {error}") from error


def _export_plugin(kind: type[_Plugin], points: Sequence[str]) -> type:
    schema = _schema(kind)

    class Plugin:
        def describe(self) -> Description:
            return Description(
                kind.NAME, kind.VERSION, kind.SUMMARY, list(points), schema
            )

        def configure(self, args: str) -> list[Problem]:
            setup = Setup()
            _guarded(lambda: _start(kind, args).configure(setup))
            return setup.problems

    return Plugin


def export_strategy(kind: type[Strategy]) -> tuple[type, type]:
    """The component's exports, which `app.py` must name `Plugin` and `Strategy`."""

    class Exported:
        def run(self, args: str) -> None:
            _guarded(lambda: _start(kind, args).run(Cluster(), Plan()))

    return _export_plugin(kind, [kind.POINT]), Exported


def export_filter(kind: type[Filter]) -> tuple[type, type]:
    """The component's exports, which `app.py` must name `Plugin` and `Filter`."""

    class Exported:
        def screen(self, args: str, _point: str, ids: list[int]) -> list["Objection"]:
            kept = _guarded(
                lambda: list(_start(kind, args).screen(Cluster(), Pods(ids)))
            )
            return [Objection(pod.id, reason, "", None) for pod, reason in kept]

    return _export_plugin(kind, ["filter", "preEvictionFilter"]), Exported
