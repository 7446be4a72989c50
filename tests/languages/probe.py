"""One strategy for comparing languages, with modes that try the SDK and the sandbox."""

import contextlib
import os
import socket
import time
from dataclasses import dataclass

import reseat_sdk
from reseat_sdk import Gauge, Load, Refused, parse_duration, parse_quantity


def explode():
    raise ValueError("boom")


def escape(cluster):
    read = dialed = False
    with contextlib.suppress(OSError), open("/etc/passwd"):
        read = True
    with contextlib.suppress(OSError), socket.socket():
        dialed = True
    time.sleep(3600)
    print("printed")
    reached = f"reached {read} {dialed}".lower()
    cluster.note(
        f"{reached} variables {len(os.environ.get('PROBE_ADDRESS', ''))} at {int(time.time())}"
    )
    cluster.note(f"random {os.urandom(8).hex()}")


def names(nodes):
    return f"[{''.join(node.name for node in nodes)}]"


def survey(cluster, plan):
    def say(*values):
        words = (
            str(one).lower() if isinstance(one, bool) else str(one) for one in values
        )
        cluster.note(" ".join(words) + ".")

    nodes, pods = cluster.all_nodes(), cluster.pods()
    (web, sibling), (waiting,), (n1, n2, _) = pods, cluster.pending_pods(), nodes
    say(
        "cluster",
        cluster.now,
        len(cluster.all_pods()),
        len(cluster.select("app=web", web.namespace_object)),
        len(web.namespace_object.labels),
        int(parse_quantity("2Ki")),
        parse_duration("1m30s").seconds,
    )
    say(
        "sources",
        cluster.objects("v1", "ConfigMap")[0]["data"]["key"],
        cluster.prometheus("up")[0].labels["job"],
        cluster.stored()["seen"],
        web.past_evictions()[0].outcome,
    )
    say(
        "node",
        n1.labels["pool"],
        n2.taints[0].key,
        n1.conditions[0].kind,
        n1.is_ready,
        n1.is_cordoned,
        len(n1.pods()),
        len(n1.holders()),
    )
    say(
        "nodes",
        names(nodes.matching("pool=blue")),
        names(nodes.open()),
        names(nodes.emptied()),
        nodes.label("pool")[0],
        nodes.usage("cpu")[0],
        nodes.devices("d")[0].all,
        nodes.gpus()[2].all,
        nodes.prices()[0],
        nodes.why_kept()[0] is None,
    )
    say(
        "fields",
        web.field("/spec/priority"),
        nodes.field("/metadata/name")[2],
        pods.view("/spec/nodeName")[1]["spec"]["nodeName"],
        len(nodes.view("/spec/taints")),
    )
    say(
        "pod",
        f"{web.namespace}/{web.name}",
        web.node.name,
        web.age,
        web.priority,
        web.qos.name == "BURSTABLE",
        web.is_ready,
        web.is_live,
        web.phase,
        web.reason == "",
        web.labels["app"],
        web.requests["cpu"],
        len(web.devices),
        web.owners[0].kind,
        web.containers[0].restarts,
        web.conditions[0].status,
        web.replicas.ready,
    )
    say(
        "pods",
        len(pods.in_phase("Running")),
        len(pods.with_reason("Evicted")),
        len(pods.with_rule("topologySpread")),
        len(pods.fit_elsewhere(nodes)),
        pods.restarts()[0],
        pods.usage("cpu")[0],
    )
    for pod, value in pods.annotated("note"):
        say("annotated", pod.name, value)
    for pod, rival, key in pods.with_rival():
        say("rival", pod.name, rival.name, key)
    say(
        "placement",
        names(web.allowed(nodes)),
        names(web.tolerated(nodes)),
        web.tolerates(*n2.taints),
        web.preference(nodes)[0],
        web.misfit(n2) is not None,
        web.gathers_on(n2),
        web.node_class == sibling.node_class,
        web.spread_constraints[0].max_skew,
        reseat_sdk.Namespace(web.affinity_terms[0].namespaces[0]).name,
    )
    say(
        "waiting",
        names(waiting.fits_but_for_room(nodes)),
        names(waiting.fits_with_its_gang(nodes)),
        len(waiting.gang.waiting),
    )
    forecast = cluster.forecast()
    say(
        "usage",
        int(forecast.max_usage.cpu),
        forecast.of_nodes(nodes)[0].expected.cpu_now,
        next(forecast.of_pods(pods)).day.cpu[0],
        len(web.usage_history().cpu),
    )

    cluster.store({"seen": "twice"})
    cluster.report_utilization({n1: Load.OVER}, [Gauge("cpu", 1.0, 2.0, [3.0])])
    cluster.report_prices({n1: 1.0})
    n1.report_pin("it is pinned", web)

    def cause(opening, fill):
        try:
            with opening as group:
                fill(group)
        except Refused as refusal:
            return refusal.cause
        return "none"

    def move(group):
        group.in_turns()
        group.move_to(web, nodes, "first")
        group.take_back()
        say("landing", group.move_to(web, nodes, "again").name)

    say(
        "groups",
        cause(plan.empty_node(n1), move),
        cause(plan.make_room(waiting, n1), id),
        cause(plan.together(), move),
        web.is_planned,
        plan.revoke_last_group(),
    )
    nowhere = cause(plan.together(), lambda group: group.move_to(web, [n2], "tainted"))
    say(
        "gate",
        nowhere,
        plan.checks_fit,
        len(plan.movable(pods)),
        plan.guards(pods)[0] or "none",
        plan.move_reopening(web, n2, "no"),
        plan.refusal(web).cause,
        plan.move_away(web, "yes"),
        plan.departures()[0].origin.name,
    )


@dataclass
class Probe(reseat_sdk.Strategy):
    NAME = "Probe"
    SUMMARY = "Tries the SDK"
    POINT = "balance"
    TRAITS = ("spreads",)

    mode: str = ""
    percent: int = 70

    def configure(self, setup):
        if self.mode != "survey":
            return
        setup.count_violations_by("node")
        setup.need_pod_field("/spec/priority")
        setup.need_node_field("/metadata/name")
        setup.need_pod_view("/spec/nodeName")
        setup.need_node_view("/spec/taints")
        setup.need_pod_annotation("note")
        setup.need_objects("v1", "ConfigMap", "/data")
        setup.need_measured_usage()
        setup.need_forecast()
        setup.need_prometheus("up")
        setup.need_store()
        setup.need_past_evictions()

    def run(self, cluster, plan):
        match self.mode:
            case "survey":
                survey(cluster, plan)
            case "escape":
                escape(cluster)
            case "crash":
                explode()
            case _:
                self.relieve(cluster, plan)

    def relieve(self, cluster, plan):
        """Moves the cheapest pods off the nodes whose CPU requests are above the mark."""
        nodes = cluster.nodes()
        loads = list(zip(nodes, nodes.allocatable("cpu"), nodes.requested("cpu")))
        targets = [
            node for node, room, asked in loads if 200 * asked < self.percent * room
        ]
        for node, room, asked in loads:
            if 100 * asked <= self.percent * room:
                continue
            pods = plan.cheapest_first(plan.evictable(node.pods()))
            for pod, size in zip(pods, pods.request("cpu")):
                reason = f"{node.name} has {100 * asked // room}% of its CPU requested"
                if 100 * asked > self.percent * room and plan.move_to(
                    pod, targets, reason
                ):
                    asked -= size or 0


Plugin, Strategy = reseat_sdk.export_strategy(Probe)
