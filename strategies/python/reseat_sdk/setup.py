"""What a plugin may do while its policy loads."""

from typing import Literal

from wit_world.exports.plugin import Problem
from wit_world.imports import history, needs, store, traits, usage, views

# wit/plugin.wit says what follows from each.
type Trait = Literal[
    "packs",
    "spreads",
    "proposes-groups",
    "fills-idle-nodes",
    "relieves-hot-nodes",
    "makes-room",
    "judges-each-workload-alone",
    "needs-fit",
    "ignores-fit",
    "holds-migrations",
]


class Setup:
    """Collects faults in the arguments, and requests that the policy must grant."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []

    def refuse(self, path: str, cause: str, fix: str) -> None:
        """`path` leads from `args` to the field, and `fix` says what to write."""
        self.problems.append(Problem(path, cause, fix))

    def declare(self, trait: Trait) -> None:
        """For one that depends on the arguments. The others go in `TRAITS`."""
        traits.declare(trait)

    def count_violations_by(
        self, unit: Literal["pod", "workload", "node", "group"]
    ) -> None:
        traits.violation_unit(unit)

    def need_pod_annotation(self, key: str) -> None:
        needs.pod_annotation(key)

    def need_pod_field(self, pointer: str) -> None:
        """A JSON Pointer, in which `*` is every element."""
        needs.pod_field(pointer)

    def need_node_field(self, pointer: str) -> None:
        needs.node_field(pointer)

    def need_pod_view(self, *pointers: str) -> None:
        views.need_pods(list(pointers))

    def need_node_view(self, *pointers: str) -> None:
        views.need_nodes(list(pointers))

    def need_objects(self, api_version: str, kind: str, *pointers: str) -> None:
        needs.objects(api_version, kind, list(pointers))

    def need_measured_usage(self) -> None:
        needs.measured_usage()

    def need_forecast(self) -> None:
        usage.need()

    def need_prometheus(self, query: str) -> None:
        needs.prometheus(query)

    def need_store(self) -> None:
        store.need()

    def need_past_evictions(self) -> None:
        history.need()
