// The way in to this cycle's snapshot.

import { cluster, costs, metrics, pods, report, store, survey, usage } from "./host";
import { allNodes, idsOf, type Namespace, type Node, Nodes, now, Pods } from "./objects";
import { parseSelector, type Selector } from "./text";
import { Forecast } from "./usage";

/** The cluster at one instant. What reads a further source throws if that has failed. */
export class Cluster {
  /** There is no other clock. */
  get now(): number {
    return now();
  }

  /** Those within the plugin's `namespaces` and `labelSelector`, and not yet planned. */
  pods(): Pods {
    return new Pods(pods.inScope());
  }

  allPods(): Pods {
    return new Pods(pods.all());
  }

  /** Those that wait for a node, and have no claim on one. */
  pendingPods(): Pods {
    return new Pods(survey.pending());
  }

  /** From an index, planned pods too. Call it once for each workload. */
  select(selector: Selector, ...namespaces: Namespace[]): Pods {
    return new Pods(pods.select(idsOf(namespaces), parseSelector(selector)));
  }

  /** Those that are Ready and match the policy's `nodeSelector`. */
  nodes(): Nodes {
    return this.allNodes().filter((node) => node.isInScope);
  }

  allNodes(): Nodes {
    return new Nodes(allNodes());
  }

  /** The parts of another kind that `configure` has asked for. */
  objects<T = unknown>(apiVersion: string, kind: string): T[] {
    return cluster.objects(apiVersion, kind).map((text) => JSON.parse(text));
  }

  /** The answer to a query that `configure` has asked for. */
  prometheus(query: string): { labels: Record<string, string>; value: number }[] {
    return metrics.prometheus(query).map(({ labels, value }) => ({ labels: Object.fromEntries(labels), value }));
  }

  /** Null if there is no usage. */
  forecast(): Forecast | null {
    const limits = usage.maxUsage();
    return limits && new Forecast(limits);
  }

  /** What the plugin has stored in this profile. */
  stored(): Map<string, string> {
    return new Map(store.entries());
  }

  /** Sets what the next cycle finds: at most 32 KiB. Only a `run` that may evict keeps it. */
  store(entries: Iterable<[string, string]>): void {
    store.replace([...entries]);
  }

  /** Adds a sentence to the plan, such as why nothing was proposed. */
  note(text: string): void {
    report.note(text);
  }

  /** Says how these nodes were judged. A gauge's usage is in their order. */
  reportUtilization(loads: Map<Node, report.Load>, gauges: report.Gauge[], relative = false): void {
    report.utilization(idsOf(loads.keys()), [...loads.values()], gauges, relative);
  }

  /** Gives the plan hourly prices that the plugin has read itself. */
  reportPrices(prices: Map<Node, number>): void {
    costs.reportPrices(allNodes().map((node) => prices.get(node) ?? null));
  }
}
