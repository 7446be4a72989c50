"""The two kinds of plugin, and how one becomes the component's exports."""

import contextlib
import dataclasses
import json
import sys
import traceback
import typing
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

from componentize_py_types import Err
from wit_world.exports.plugin import Description, Problem
from wit_world.imports import log

from .cluster import Cluster
from .objects import Pod, Pods
from .plan import Plan
from .setup import Setup, Trait

# Only what is imported now is in the component, and a strategy's world lacks this.
with contextlib.suppress(ImportError):
    from wit_world.exports.filter import Objection as _Objection

_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}


class Objection(typing.NamedTuple):
    """Keeps one pod. A plain pair of the pod and the reason will do."""

    pod: Pod
    reason: str
    code: str = ""
    hold_seconds: int | None = None


@dataclasses.dataclass
class _Plugin:
    NAME: ClassVar[str]
    SUMMARY: ClassVar[str]
    VERSION: ClassVar[str] = "0.1.0"
    TRAITS: ClassVar[Sequence[Trait]] = ()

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

    # Where it is being called: at `filter` or `preEvictionFilter`.
    extension_point: ClassVar[str]

    def screen(
        self, cluster: Cluster, pods: Pods
    ) -> Iterable[tuple[Pod, str] | Objection]:
        """Gives the pods that must stay, each with the reason."""
        raise NotImplementedError


def warn(message: str) -> None:
    """A line that is always shown. What it prints is shown by `run`, and with -v."""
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


def _start[P: _Plugin](kind: type[P], args: str) -> P:
    given = json.loads(args)
    fields = [field for field in dataclasses.fields(kind) if _key(field) in given]
    return kind(**{field.name: given[_key(field)] for field in fields})


def _guarded[T](work: Callable[[], T]) -> T:
    """An exception would be a bare trap. This logs it, and makes it the call's error."""
    try:
        return work()
    except Exception as error:
        log.write(log.Level.ERROR, traceback.format_exc())
        raise Err(f"{type(error).__name__}: {error}") from error
    finally:
        sys.stdout.flush()


def _export_plugin(kind: type[_Plugin], points: Sequence[str]) -> type:
    schema = _schema(kind)

    class Plugin:
        def describe(self) -> Description:
            return Description(
                kind.NAME, kind.VERSION, kind.SUMMARY, list(points), schema
            )

        def configure(self, args: str) -> list[Problem]:
            setup = Setup()
            for trait in kind.TRAITS:
                setup.declare(trait)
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
        def screen(self, args: str, point: str, ids: list[int]) -> list["_Objection"]:
            kind.extension_point = point
            kept = _guarded(
                lambda: list(_start(kind, args).screen(Cluster(), Pods(ids)))
            )
            whole = (Objection(*objection) for objection in kept)
            return [_Objection(one.pod.id, *one[1:]) for one in whole]

    return _export_plugin(kind, ["filter", "preEvictionFilter"]), Exported
