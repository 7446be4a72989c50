// Pods and nodes. A list's method that returns an array answers for each, in order.

import {
  cluster,
  costs,
  devices,
  history,
  metrics,
  nodes,
  placement,
  pods,
  survey,
  type types,
  usage,
  views,
} from "./host";
import { decode, decodeView, parseSelector, type Selector } from "./text";

/** So many pods are read at a time, so that a large cluster's are never all in memory. */
const BATCH = 2048;
const NONE = 2 ** 32 - 1;
const QOS = ["BestEffort", "Burstable", "Guaranteed"] as const;

export type Rule =
  | "nodeSelector"
  | "topologySpread"
  | `${"required" | "preferred"}${"NodeAffinity" | "PodAffinity" | "PodAntiAffinity"}`;
export type Condition = { type: string; status: string; reason: string; lastTransition: number | null };
type Count = { all: number; taken: number };

function once<T>(read: () => T): () => T {
  let known: T | undefined;
  return () => (known ??= read());
}

// An instance lives for one call, so these never go stale.
export const now = once(() => Number(cluster.now()));
export const allNodes = once(() => nodes.all().map((row) => new Node(row)));

export const idsOf = (all: Iterable<{ id: number }>): number[] => Array.from(all, (one) => one.id);
const maybeNumber = (value: bigint | null): number | null => (value === null ? null : Number(value));
const amounts = (pairs: types.Pairs<bigint>): Record<string, number> =>
  Object.fromEntries(pairs.map(([name, amount]) => [name, Number(amount)]));
const toCount = ({ all, taken }: devices.Count): Count => ({ all: Number(all), taken: Number(taken) });
const toCondition = ({ kind, status, reason, lastTransition }: types.Condition): Condition => ({
  type: kind,
  status,
  reason,
  lastTransition: maybeNumber(lastTransition),
});
const toNodes = (ids: number[]): Nodes => new Nodes(ids.map((id) => allNodes()[id]));
const toPod = (id: number): Pod => new Pod(id, survey.columns([id]), 0);

export class Namespace {
  constructor(readonly id: number) {}

  get name(): string {
    return cluster.namespaceNames([this.id])[0];
  }

  get labels(): Record<string, string> {
    return Object.fromEntries(cluster.namespaceLabels(this.id));
  }
}

/** There is one object for each node, so it can be a key. */
export class Node {
  readonly id: number;
  readonly created: number;
  readonly isReady: boolean;
  readonly isCordoned: boolean;
  /** Ready, and matching the policy's `nodeSelector`. */
  readonly isInScope: boolean;

  constructor(row: nodes.Row) {
    this.id = row.id;
    this.created = Number(row.created);
    this.isReady = row.ready;
    this.isCordoned = row.unschedulable;
    this.isInScope = row.inScope;
  }

  get name(): string {
    return nodes.name(this.id);
  }

  get labels(): Record<string, string> {
    return Object.fromEntries(nodes.labels(this.id));
  }

  get taints(): types.Taint[] {
    return nodes.taints(this.id);
  }

  get conditions(): Condition[] {
    return nodes.conditions(this.id).map(toCondition);
  }

  /** Those bound to it that are not planned. */
  pods(): Pods {
    return new Pods(pods.onNode(this.id));
  }

  /** Those that keep it in use. DaemonSet, static, finished and terminating pods do not. */
  holders(): Pods {
    return new Pods(survey.holders(this.id));
  }

  /** Tells the plan why it was not emptied. */
  reportPin(why: string, cause?: Pod): void {
    costs.reportPin(this.id, cause?.id ?? null, why);
  }
}

export class Nodes implements Iterable<Node> {
  readonly #all: Node[];
  readonly #ids: number[];

  constructor(all: Iterable<Node>) {
    this.#all = [...all];
    this.#ids = idsOf(this.#all);
  }

  get length(): number {
    return this.#all.length;
  }

  [Symbol.iterator](): Iterator<Node> {
    return this.#all.values();
  }

  filter(keeps: (node: Node, at: number) => boolean): Nodes {
    return new Nodes(this.#all.filter(keeps));
  }

  matching(selector: Selector): Nodes {
    return toNodes(nodes.matching(this.#ids, parseSelector(selector)));
  }

  /** Those that are not being emptied, not held for a Pending pod, and not too new for a steered one. */
  open(): Nodes {
    return toNodes(survey.openNodes(this.#ids));
  }

  /** Those that reseat has emptied, and that still have its taint. */
  emptied(): Nodes {
    return toNodes(survey.emptiedNodes(this.#ids));
  }

  label(key: string): (string | null)[] {
    return nodes.label(this.#ids, key);
  }

  allocatable(resource: string): (number | null)[] {
    return nodes.allocatable(this.#ids, resource).map(maybeNumber);
  }

  /** By its pods, as the plan so far leaves it. */
  requested(resource: string): number[] {
    return nodes.requested(this.#ids, resource).map(Number);
  }

  /** What metrics.k8s.io has measured. Throws if that could not be read. */
  usage(resource: string): (number | null)[] {
    return metrics.nodeUsage(this.#ids, resource).map(maybeNumber);
  }

  devices(driver: string): Count[] {
    return devices.onNodes(this.#ids, driver).map(toCount);
  }

  gpus(): Count[] {
    return devices.gpus(this.#ids).map(toCount);
  }

  /** For an hour, by `reseat.prices`. Null if the policy has none. */
  prices(): (number | null)[] | null {
    return costs.prices(this.#ids);
  }

  /** Why no autoscaler would remove it once it is empty. */
  whyKept(): (string | null)[] {
    return survey.whyKept(this.#ids);
  }

  /** One that `configure` has asked for. */
  field<T = unknown>(pointer: string): (T | null)[] {
    return decode(nodes.field(this.#ids, pointer));
  }

  /** Each node, cut down to the pointers of one `needNodeView`. */
  view<T = unknown>(...pointers: string[]): T[] {
    return decodeView(views.ofNodes(this.#ids, pointers));
  }
}

/** A pod as it was when it was read. Tell pods apart by `id`. What gives text asks the host. */
export class Pod {
  readonly #columns: survey.Columns;
  readonly #at: number;

  constructor(
    readonly id: number,
    columns: survey.Columns,
    at: number,
  ) {
    this.#columns = columns;
    this.#at = at;
  }

  get name(): string {
    return pods.name(this.id);
  }

  get namespace(): Namespace {
    return new Namespace(this.#columns.namespaces[this.#at]);
  }

  /** For a planned pod, where its replacement is expected. */
  get node(): Node | null {
    return allNodes()[this.#columns.nodes[this.#at]] ?? null;
  }

  /** Seconds since its creation. */
  get age(): number {
    return now() - Number(this.#columns.created[this.#at]);
  }

  get priority(): number | null {
    const priority = Number(this.#columns.priorities[this.#at]);
    return priority === (priority | 0) ? priority : null;
  }

  get qos(): (typeof QOS)[number] {
    return QOS[this.#columns.qos[this.#at]];
  }

  get isReady(): boolean {
    return (this.#columns.states[this.#at] & 1) !== 0;
  }

  get isFinished(): boolean {
    return (this.#columns.states[this.#at] & 2) !== 0;
  }

  get isTerminating(): boolean {
    return (this.#columns.states[this.#at] & 4) !== 0;
  }

  get isLive(): boolean {
    return !this.isFinished && !this.isTerminating;
  }

  /** Whether it is in this cycle's plan by now. */
  get isPlanned(): boolean {
    return pods.get([this.id])[0].planned;
  }

  /** Equal for pods of the same template: ask about one, and reuse the answer. */
  get group(): number {
    return this.#columns.groups[this.#at];
  }

  /** Equal exactly for pods with the same namespace and owners. */
  get siblings(): number | null {
    const family = this.#columns.families[this.#at];
    return family === NONE ? null : family;
  }

  /** Equal for pods with the same `allowed`, `tolerated` and `preference`. */
  get nodeClass(): number {
    return placement.nodeClass(this.id);
  }

  get phase(): string {
    return pods.phase(this.id);
  }

  get reason(): string {
    return pods.reason(this.id);
  }

  get labels(): Record<string, string> {
    return Object.fromEntries(pods.labels(this.id));
  }

  get requests(): Record<string, number> {
    return amounts(pods.requests(this.id));
  }

  /** How many of each driver's its own claims take. */
  get devices(): Record<string, number> {
    return amounts(devices.ofPod(this.id));
  }

  get owners(): pods.Owner[] {
    return pods.owners(this.id);
  }

  get containers(): pods.Container[] {
    return pods.containers(this.id);
  }

  get conditions(): Condition[] {
    return pods.conditions(this.id).map(toCondition);
  }

  /** Of its workload. */
  get replicas(): survey.Replicas | null {
    return survey.workloadReplicas([this.id])[0];
  }

  /** Its PodGroup or Job, with how many more must have room before that can start. */
  get gang(): { name: string; waiting: Pods; needed: number } | null {
    const gang = survey.gangOf(this.id);
    return gang && { ...gang, waiting: new Pods(gang.waiting) };
  }

  get spreadConstraints(): placement.SpreadConstraint[] {
    return placement.spreadConstraints(this.id);
  }

  get affinityTerms(): (Omit<placement.Term, "namespaces"> & { namespaces: Namespace[] })[] {
    const terms = placement.podAffinityTerms(this.id);
    return terms.map((term) => ({ ...term, namespaces: term.namespaces.map((id) => new Namespace(id)) }));
  }

  /** Of its workload's busiest pod, in the last 48 hours and the present one. */
  usageHistory(): usage.Hours | null {
    return usage.history(this.id);
  }

  /** Those of its workload, the oldest first. */
  pastEvictions(): (Omit<history.Eviction, "at"> & { at: number })[] {
    return history.ofWorkload(this.id).map((eviction) => ({ ...eviction, at: Number(eviction.at) }));
  }

  /** Those that meet its node selector and required node affinity. */
  allowed(among: Iterable<Node>): Nodes {
    return toNodes(placement.allowed(this.id, idsOf(among)));
  }

  tolerated(among: Iterable<Node>): Nodes {
    return toNodes(placement.tolerated(this.id, idsOf(among)));
  }

  tolerates(...taints: types.Taint[]): boolean {
    return placement.tolerates(this.id, taints);
  }

  /** For each, the summed weights of the preferred terms that it matches. */
  preference(among: Iterable<Node>): number[] {
    return placement.preference(this.id, idsOf(among));
  }

  /** Why its replacement could not run there; null if it could. */
  misfit(node: Node): string | null {
    return placement.misfit(this.id, node.id);
  }

  fitsButForRoom(among: Iterable<Node>): Nodes {
    return toNodes(survey.fitButForRoom(this.id, idsOf(among)));
  }

  fitsWithItsGang(among: Iterable<Node>): Nodes {
    return toNodes(survey.fitWithItsGang(this.id, idsOf(among)));
  }

  /** Whether its whole workload would then be on one node, or in one zone. */
  gathersOn(node: Node): boolean {
    return survey.gathers(this.id, node.id);
  }
}

/** Narrow a list before you read its pods one by one. */
export class Pods implements Iterable<Pod> {
  constructor(readonly ids: number[]) {}

  static of(some: Iterable<Pod>): Pods {
    return new Pods(idsOf(some));
  }

  get length(): number {
    return this.ids.length;
  }

  *#batches(): Generator<number[]> {
    for (let start = 0; start < this.ids.length; start += BATCH) {
      yield this.ids.slice(start, start + BATCH);
    }
  }

  *[Symbol.iterator](): Generator<Pod> {
    for (const ids of this.#batches()) {
      const columns = survey.columns(ids);
      yield* ids.map((id, at) => new Pod(id, columns, at));
    }
  }

  *#having<T>(ask: (ids: number[]) => (T | null)[]): Generator<[Pod, T]> {
    for (const ids of this.#batches()) {
      const answers = ask(ids);
      const values = answers.filter((value) => value !== null);
      const found = new Pods(ids.filter((_, at) => answers[at] !== null));
      yield* Array.from(found, (pod, at): [Pod, T] => [pod, values[at]]);
    }
  }

  /** Those that have the label, each with its value. */
  labelled(key: string): Generator<[Pod, string]> {
    return this.#having((ids) => pods.label(ids, key));
  }

  /** The same for an annotation that `configure` has asked for. */
  annotated(key: string): Generator<[Pod, string]> {
    return this.#having((ids) => pods.annotation(ids, key));
  }

  /** Each with a pod that runs where its required anti-affinity forbids. */
  withRival(): Generator<[Pod, { pod: Pod; topologyKey: string }]> {
    return this.#having((ids) => survey.rivals(ids).map((rival) => rival && { ...rival, pod: toPod(rival.pod) }));
  }

  /** Those that exceed the maxSkew of a constraint of one of these kinds, such as DoNotSchedule. */
  skewed(...kinds: string[]): Pods {
    return new Pods(survey.skewed(this.ids, kinds));
  }

  /** `time` is in seconds since the epoch. */
  createdBefore(time: number): Pods {
    return new Pods(survey.createdBefore(this.ids, BigInt(Math.trunc(time))));
  }

  terminating(): Pods {
    return new Pods(survey.terminating(this.ids));
  }

  inPhase(...phases: string[]): Pods {
    return new Pods(pods.inPhase(this.ids, phases));
  }

  /** Those with one of these in `status.reason` or a container's state. */
  withReason(...reasons: string[]): Pods {
    return new Pods(pods.withReason(this.ids, reasons));
  }

  withRule(kind: Rule): Pods {
    return new Pods(placement.withRule(this.ids, kind));
  }

  /** Those that fit one of these nodes other than their own. */
  fitElsewhere(among: Iterable<Node>): Pods {
    return new Pods(placement.fitElsewhere(this.ids, idsOf(among)));
  }

  request(resource: string): (number | null)[] {
    return pods.request(this.ids, resource).map(maybeNumber);
  }

  restarts(roles: pods.Role[] = ["app"]): number[] {
    return pods.restarts(this.ids, roles);
  }

  /** What metrics.k8s.io has measured. Throws if that could not be read. */
  usage(resource: string): (number | null)[] {
    return metrics.podUsage(this.ids, resource).map(maybeNumber);
  }

  /** One that `configure` has asked for. */
  field<T = unknown>(pointer: string): (T | null)[] {
    return decode(pods.field(this.ids, pointer));
  }

  /** Each pod, cut down to the pointers of one `needPodView`. */
  view<T = unknown>(...pointers: string[]): T[] {
    return decodeView(views.ofPods(this.ids, pointers));
  }
}
