/**
 * Write a strategy or a filter for reseat, with `defineStrategy` or `defineFilter`.
 *
 * Times are seconds, since the Unix epoch where they are a moment. Amounts are millicores for `cpu`, and whole units
 * otherwise. Ask about many pods at once, and read text last: a call that returns strings costs the most.
 */

import "./console";

export type { Cluster } from "./cluster";
export type { Condition, Namespace, Node, Pod, Rule } from "./objects";
export { Nodes, Pods } from "./objects";
export type { Group, Plan } from "./plan";
export { Refused } from "./plan";
export type { Objection } from "./plugin";
export { defineFilter, defineStrategy } from "./plugin";
export type { Setup, Trait } from "./setup";
export type { Selector } from "./text";
export { parseDuration, parseQuantity, parseSelector } from "./text";
export type { Day, Forecast } from "./usage";
