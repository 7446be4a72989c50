// The imports of wit/plugin.wit, which explains them. A function with a `result` throws its error.

declare module "reseat:plugin/types@1.1.0" {
  export type Requirement = { key: string; operator: "In" | "NotIn" | "Exists" | "DoesNotExist"; values: string[] };
  export type Condition = { kind: string; status: string; reason: string; lastTransition: bigint | null };
  export type Taint = { key: string; value: string; effect: string };
  export type Pairs<T> = [string, T][];
  export type Each<T> = (T | null)[];
}

declare module "reseat:plugin/log@1.1.0" {
  export function write(level: "debug" | "info" | "warn" | "error", message: string): void;
}

declare module "reseat:plugin/needs@1.1.0" {
  export function podField(pointer: string): void;
  export function nodeField(pointer: string): void;
  export function podAnnotation(key: string): void;
  export function objects(apiVersion: string, kind: string, pointers: string[]): void;
  export function measuredUsage(): void;
  export function prometheus(query: string): void;
}

declare module "reseat:plugin/traits@1.1.0" {
  export function declare(name: string): void;
  export function violationUnit(unit: string): void;
}

declare module "reseat:plugin/cluster@1.1.0" {
  import type { Pairs } from "reseat:plugin/types@1.1.0";
  export function now(): bigint;
  export function namespaceNames(namespaces: number[]): string[];
  export function namespaceLabels(namespace: number): Pairs<string>;
  export function objects(apiVersion: string, kind: string): string[];
}

declare module "reseat:plugin/nodes@1.1.0" {
  import type { Condition, Each, Pairs, Requirement, Taint } from "reseat:plugin/types@1.1.0";
  export type Row = { id: number; created: bigint; ready: boolean; unschedulable: boolean; inScope: boolean };
  export function all(): Row[];
  export function matching(nodes: number[], selector: Requirement[]): number[];
  export function label(nodes: number[], key: string): Each<string>;
  export function allocatable(nodes: number[], resource: string): Each<bigint>;
  export function requested(nodes: number[], resource: string): bigint[];
  export function field(nodes: number[], pointer: string): Each<string>;
  export function name(node: number): string;
  export function labels(node: number): Pairs<string>;
  export function taints(node: number): Taint[];
  export function conditions(node: number): Condition[];
}

declare module "reseat:plugin/pods@1.1.0" {
  import type { Condition, Each, Pairs, Requirement } from "reseat:plugin/types@1.1.0";
  export type Role = "app" | "init" | "ephemeral";
  export type Owner = { apiVersion: string; kind: string; name: string; uid: string; controller: boolean };
  export type Container = {
    name: string;
    role: Role;
    image: string;
    restarts: number;
    state: string;
    reason: string;
    exitCode: number | null;
  };
  export function all(): number[];
  export function inScope(): number[];
  export function onNode(node: number): number[];
  export function select(namespaces: number[], selector: Requirement[]): number[];
  export function inPhase(pods: number[], phases: string[]): number[];
  export function withReason(pods: number[], reasons: string[]): number[];
  export function get(pods: number[]): { planned: boolean }[];
  export function request(pods: number[], resource: string): Each<bigint>;
  export function restarts(pods: number[], roles: Role[]): number[];
  export function label(pods: number[], key: string): Each<string>;
  export function annotation(pods: number[], key: string): Each<string>;
  export function field(pods: number[], pointer: string): Each<string>;
  export function name(pod: number): string;
  export function phase(pod: number): string;
  export function reason(pod: number): string;
  export function labels(pod: number): Pairs<string>;
  export function requests(pod: number): Pairs<bigint>;
  export function owners(pod: number): Owner[];
  export function containers(pod: number): Container[];
  export function conditions(pod: number): Condition[];
}

declare module "reseat:plugin/placement@1.1.0" {
  import type { Requirement, Taint } from "reseat:plugin/types@1.1.0";
  export type SpreadConstraint = {
    topologyKey: string;
    maxSkew: number;
    minDomains: number | null;
    whenUnsatisfiable: string;
    selector: Requirement[] | null;
    honorsNodeAffinity: boolean;
    honorsNodeTaints: boolean;
  };
  export type Term = {
    repels: boolean;
    weight: number | null;
    topologyKey: string;
    namespaces: number[];
    selector: Requirement[] | null;
  };
  export function withRule(pods: number[], kind: string): number[];
  export function spreadConstraints(pod: number): SpreadConstraint[];
  export function podAffinityTerms(pod: number): Term[];
  export function nodeClass(pod: number): number;
  export function allowed(pod: number, nodes: number[]): number[];
  export function tolerated(pod: number, nodes: number[]): number[];
  export function preference(pod: number, nodes: number[]): number[];
  export function tolerates(pod: number, taints: Taint[]): boolean;
  export function misfit(pod: number, node: number): string | null;
  export function fitElsewhere(pods: number[], nodes: number[]): number[];
}

declare module "reseat:plugin/metrics@1.1.0" {
  import type { Each, Pairs } from "reseat:plugin/types@1.1.0";
  export function nodeUsage(nodes: number[], resource: string): Each<bigint>;
  export function podUsage(pods: number[], resource: string): Each<bigint>;
  export function prometheus(query: string): { labels: Pairs<string>; value: number }[];
}

declare module "reseat:plugin/report@1.1.0" {
  export type Load = "under" | "between" | "over";
  export type Gauge = { resourceName: string; low: number; high: number; usage: number[] };
  export function note(text: string): void;
  export function utilization(nodes: number[], loads: Load[], gauges: Gauge[], relative: boolean): void;
}

declare module "reseat:plugin/evictions@1.1.0" {
  export type Verdict = "accepted" | "skip-pod" | "skip-node" | "stop";
  export function evictable(pods: number[]): number[];
  export function movable(pods: number[]): number[];
  export function checksFit(): boolean;
  export function cheapestFirst(pods: number[]): number[];
  export function planned(): { pod: number; origin: number; isOwn: boolean }[];
  export function propose(pod: number, reason: string): Verdict;
  export function proposeLeave(pod: number, reason: string): Verdict;
  export function proposeMove(pod: number, targets: number[], mustFit: boolean, reason: string): Verdict;
  export function proposeReopening(pod: number, target: number, reason: string): Verdict;
}

declare module "reseat:plugin/survey@1.1.0" {
  import type { Each, Requirement } from "reseat:plugin/types@1.1.0";
  export type Replicas = { wanted: number; ready: number };
  export type Columns = {
    namespaces: number[];
    nodes: number[];
    created: bigint[];
    priorities: bigint[];
    qos: Uint8Array;
    states: Uint8Array;
    groups: number[];
    families: number[];
  };
  export function columns(pods: number[]): Columns;
  export function workloadReplicas(pods: number[]): Each<Replicas>;
  export function pending(): number[];
  export function holders(node: number): number[];
  export function whyKept(nodes: number[]): Each<string>;
  export function gathers(pod: number, node: number): boolean;
  export function openNodes(nodes: number[]): number[];
  export function emptiedNodes(nodes: number[]): number[];
  export function fitButForRoom(pod: number, nodes: number[]): number[];
  export function fitWithItsGang(pod: number, nodes: number[]): number[];
  export function gangOf(pod: number): { name: string; waiting: number[]; needed: number } | null;
  export function skewed(pods: number[], kinds: string[]): number[];
  export function createdBefore(pods: number[], time: bigint): number[];
  export function terminating(pods: number[]): number[];
  export function rivals(pods: number[]): Each<{ pod: number; topologyKey: string }>;
  export function parseSelector(text: string): Requirement[];
  export function parseDuration(text: string): bigint;
}

declare module "reseat:plugin/devices@1.1.0" {
  import type { Pairs } from "reseat:plugin/types@1.1.0";
  export type Count = { all: bigint; taken: bigint };
  export function ofPod(pod: number): Pairs<bigint>;
  export function onNodes(nodes: number[], driver: string): Count[];
  export function gpus(nodes: number[]): Count[];
}

declare module "reseat:plugin/usage@1.1.0" {
  import type { Each } from "reseat:plugin/types@1.1.0";
  export type Limits = { cpu: number; memory: number };
  export type Day = { cpuNow: bigint; cpu: bigint[]; memoryNow: bigint; memoryPeak: bigint };
  export type Hours = { cpu: Each<number>; memory: Each<number> };
  export type PodForecasts = {
    shapes: number[];
    positions: number[];
    scales: number[];
    cpuNow: number[];
    memoryNow: number[];
    memoryPeak: number[];
    states: Uint8Array;
  };
  export function need(): void;
  export function maxUsage(): Limits | null;
  export function ofNodes(nodes: number[]): { expected: Day; lasting: Day; doubtful: boolean }[];
  export function ofPods(pods: number[]): PodForecasts;
  export function history(pod: number): Hours | null;
}

declare module "reseat:plugin/costs@1.1.0" {
  import type { Each } from "reseat:plugin/types@1.1.0";
  export function prices(nodes: number[]): Each<number> | null;
  export function reportPrices(prices: Each<number>): void;
  export function reportPin(node: number, pod: number | null, why: string): void;
}

declare module "reseat:plugin/views@1.1.0" {
  export type Documents = { distinct: string[]; positions: number[] };
  export function needPods(pointers: string[]): void;
  export function needNodes(pointers: string[]): void;
  export function ofPods(pods: number[], pointers: string[]): Documents;
  export function ofNodes(nodes: number[], pointers: string[]): Documents;
  export function parseQuantity(text: string): number;
}

declare module "reseat:plugin/groups@1.1.0" {
  import type { Each } from "reseat:plugin/types@1.1.0";
  export type Refusal = { cause: string; detail: string };
  export type Aim =
    | { tag: "together" }
    | { tag: "empty-node"; val: { node: number; price: number | null } }
    | { tag: "room-for"; val: { pod: number; node: number } };
  export function begin(aim: Aim): void;
  export function place(pod: number, targets: number[], reason: string): number | null;
  export function takeTurns(): void;
  export function takeBack(): boolean;
  export function commit(): void;
  export function abandon(): void;
  export function revoke(): boolean;
  export function guards(pods: number[]): Each<Refusal>;
  export function lastRefusal(pod: number): Refusal | null;
}

declare module "reseat:plugin/store@1.1.0" {
  import type { Pairs } from "reseat:plugin/types@1.1.0";
  export function need(): void;
  export function entries(): Pairs<string>;
  export function replace(entries: Pairs<string>): void;
}

declare module "reseat:plugin/history@1.1.0" {
  export type Eviction = {
    at: bigint;
    pod: string;
    node: string;
    strategy: string;
    outcome: string;
    landedOn: string | null;
  };
  export function need(): void;
  export function ofWorkload(pod: number): Eviction[];
}
