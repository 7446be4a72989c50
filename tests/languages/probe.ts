// One strategy for comparing languages, with modes that try the SDK and the sandbox.

import { type Cluster, defineStrategy, type Group, type Nodes, type Plan, parseDuration, parseQuantity } from "reseat";
import * as z from "zod";

function explode(): void {
  throw new Error("boom");
}

/** Moves the cheapest pods off the nodes whose CPU requests are above the mark. */
function relieve(percent: number, cluster: Cluster, plan: Plan): void {
  const nodes = cluster.nodes();
  const room = nodes.allocatable("cpu").map((amount) => amount ?? 0);
  const asked = nodes.requested("cpu");
  const targets = nodes.filter((_, at) => 200 * asked[at] < percent * room[at]);
  for (const [at, node] of [...nodes].entries()) {
    if (100 * asked[at] <= percent * room[at]) {
      continue;
    }
    const pods = plan.cheapestFirst(plan.evictable(node.pods()));
    const sizes = pods.request("cpu");
    for (const [index, pod] of [...pods].entries()) {
      const reason = `${node.name} has ${Math.floor((100 * asked[at]) / room[at])}% of its CPU requested`;
      if (100 * asked[at] > percent * room[at] && plan.moveIfFits(pod, targets, reason) === "accepted") {
        asked[at] -= sizes[index] ?? 0;
      }
    }
  }
}

function tryToEscape(cluster: Cluster): void {
  console.log("printed");
  const variables = "process" in globalThis ? 1 : 0;
  cluster.note(
    `reached ${"require" in globalThis} ${"fetch" in globalThis} variables ${variables} at ${Date.now() / 1000}`,
  );
  cluster.note(`random ${Math.random()}`);
}

const names = (nodes: Nodes) => `[${Array.from(nodes, (node) => node.name).join("")}]`;

function survey(cluster: Cluster, plan: Plan): void {
  const say = (...values: unknown[]) => cluster.note(`${values.join(" ")}.`);
  const [nodes, pods] = [cluster.allNodes(), cluster.pods()];
  const [[web, sibling], [waiting], [n1, n2]] = [pods, cluster.pendingPods(), nodes];
  say(
    "cluster",
    cluster.now,
    cluster.allPods().length,
    cluster.select("app=web", web.namespace).length,
    Object.keys(web.namespace.labels).length,
    parseQuantity("2Ki"),
    parseDuration("1m30s"),
  );
  say(
    "sources",
    cluster.objects<{ data: { key: string } }>("v1", "ConfigMap")[0].data.key,
    cluster.prometheus("up")[0].labels.job,
    cluster.stored().get("seen"),
    web.pastEvictions()[0].outcome,
  );
  say(
    "node",
    n1.labels.pool,
    n2.taints[0].key,
    n1.conditions[0].type,
    n1.isReady,
    n1.isCordoned,
    n1.pods().length,
    n1.holders().length,
  );
  say(
    "nodes",
    names(nodes.matching("pool=blue")),
    names(nodes.open()),
    names(nodes.emptied()),
    nodes.label("pool")[0],
    nodes.usage("cpu")[0],
    nodes.devices("d")[0].all,
    nodes.gpus()[2].all,
    nodes.prices()?.[0],
    nodes.whyKept()[0] === null,
  );
  say(
    "fields",
    pods.field("/spec/priority")[0],
    nodes.field("/metadata/name")[2],
    pods.view<{ spec: { nodeName: string } }>("/spec/nodeName")[1].spec.nodeName,
    nodes.view("/spec/taints").length,
  );
  say(
    "pod",
    `${web.namespace.name}/${web.name}`,
    web.node?.name,
    web.age,
    web.priority,
    web.qos === "Burstable",
    web.isReady,
    web.isLive,
    web.phase,
    web.reason === "",
    web.labels.app,
    web.requests.cpu,
    Object.keys(web.devices).length,
    web.owners[0].kind,
    web.containers[0].restarts,
    web.conditions[0].status,
    web.replicas?.ready,
  );
  say(
    "pods",
    pods.inPhase("Running").length,
    pods.withReason("Evicted").length,
    pods.withRule("topologySpread").length,
    pods.fitElsewhere(nodes).length,
    pods.restarts()[0],
    pods.usage("cpu")[0],
  );
  for (const [pod, value] of pods.annotated("note")) {
    say("annotated", pod.name, value);
  }
  for (const [pod, rival] of pods.withRival()) {
    say("rival", pod.name, rival.pod.name, rival.topologyKey);
  }
  say(
    "placement",
    names(web.allowed(nodes)),
    names(web.tolerated(nodes)),
    web.tolerates(...n2.taints),
    web.preference(nodes)[0],
    web.misfit(n2) !== null,
    web.gathersOn(n2),
    web.nodeClass === sibling.nodeClass,
    web.spreadConstraints[0].maxSkew,
    web.affinityTerms[0].namespaces[0].name,
  );
  say(
    "waiting",
    names(waiting.fitsButForRoom(nodes)),
    names(waiting.fitsWithItsGang(nodes)),
    waiting.gang?.waiting.length,
  );
  const forecast = cluster.forecast();
  say(
    "usage",
    forecast?.maxUsage.cpu,
    forecast?.ofNodes(nodes)[0].expected.cpuNow,
    forecast?.ofPods(pods)[0].day.cpu[0],
    web.usageHistory()?.cpu.length,
  );

  cluster.store([["seen", "twice"]]);
  cluster.reportUtilization(new Map([[n1, "over"]]), [{ resourceName: "cpu", low: 1, high: 2, usage: [3] }]);
  cluster.reportPrices(new Map([[n1, 1]]));
  n1.reportPin("it is pinned", web);
  const cause = (refusal: { cause: string } | null) => refusal?.cause ?? "none";
  const move = (group: Group) => {
    group.inTurns();
    group.moveTo(web, nodes, "first");
    group.takeBack();
    say("landing", group.moveTo(web, nodes, "again")?.name);
  };
  say(
    "groups",
    cause(plan.emptyNode(n1, move)),
    cause(plan.makeRoom(waiting, n1, () => {})),
    cause(plan.together(move)),
    web.isPlanned,
    plan.revokeLastGroup(),
  );
  const nowhere = plan.together((group) => group.moveTo(web, [n2], "tainted"));
  say(
    "gate",
    cause(nowhere),
    plan.checksFit,
    plan.movable(pods).length,
    cause(plan.guards(pods)[0]),
    plan.moveReopening(web, n2, "no") === "accepted",
    cause(plan.refusal(web)),
    plan.moveAway(web, "yes") === "accepted",
    plan.departures()[0].origin.name,
  );
}

export const { plugin, strategy } = defineStrategy({
  name: "Probe",
  summary: "Tries the SDK",
  point: "balance",
  traits: ["spreads"],
  args: z.object({ mode: z.string().default(""), percent: z.int().default(70) }),

  configure({ mode }, setup) {
    if (mode !== "survey") {
      return;
    }
    setup.countViolationsBy("node");
    setup.needPodField("/spec/priority");
    setup.needNodeField("/metadata/name");
    setup.needPodView("/spec/nodeName");
    setup.needNodeView("/spec/taints");
    setup.needPodAnnotation("note");
    setup.needObjects("v1", "ConfigMap", "/data");
    setup.needMeasuredUsage();
    setup.needForecast();
    setup.needPrometheus("up");
    setup.needStore();
    setup.needPastEvictions();
  },

  run({ mode, percent }, cluster, plan) {
    const modes: Record<string, typeof survey> = { survey, escape: tryToEscape, crash: explode };
    (modes[mode] ?? relieve.bind(null, percent))(cluster, plan);
  },
});
