"""A strategy in Python, on the raw contract: renews pods that run but have long been unready."""

import json

from wit_world import exports
from wit_world.exports.plugin import Description, Problem
from wit_world.imports import cluster, evictions, pods

SCHEMA = {
    "type": "object",
    "required": ["minutes"],
    "additionalProperties": False,
    "properties": {
        "minutes": {"type": "integer", "minimum": 1},
        "namespaces": {},
        "labelSelector": {},
    },
}


class Plugin(exports.Plugin):
    def describe(self) -> Description:
        return Description(
            name="StuckUnready",
            version="0.1.0",
            summary="Renews pods that run but have long been unready",
            extension_points=["deschedule"],
            args_schema=json.dumps(SCHEMA),
        )

    def configure(self, args: str) -> list[Problem]:
        return []


def unready_minutes(pod: int) -> int:
    for condition in pods.conditions(pod):
        if condition.kind == "Ready" and condition.last_transition is not None:
            return (cluster.now() - condition.last_transition) // 60
    return 0


class Strategy(exports.Strategy):
    def run(self, args: str) -> None:
        limit = json.loads(args)["minutes"]
        running = pods.in_phase(pods.in_scope(), ["Running"])
        # In batches, so that a large cluster's rows are never all in memory.
        for start in range(0, len(running), 1000):
            for pod in pods.get(running[start : start + 1000]):
                if not pod.ready and (minutes := unready_minutes(pod.id)) > limit:
                    reason = f"unready for {minutes} minutes, limit {limit}"
                    if evictions.propose(pod.id, reason) == evictions.Verdict.STOP:
                        return
