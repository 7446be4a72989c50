// Kubernetes' and Go's forms of text.

import { survey, type types, views } from "./host";

/** As kubectl takes it, such as `pool=blue,zone in (a,b)`, or its requirements. */
export type Selector = string | types.Requirement[];

/** Throws if the text is none, as do the next two. */
export function parseSelector(selector: Selector): types.Requirement[] {
  return typeof selector === "string" ? survey.parseSelector(selector) : selector;
}

/** Reads one such as `250m` or `1Gi` into whole units. */
export function parseQuantity(text: string): number {
  return views.parseQuantity(text);
}

/** Reads one such as `1h30m` into seconds. */
export function parseDuration(text: string): number {
  return Number(survey.parseDuration(text)) / 1e9;
}

export function decode<T>(texts: (string | null)[]): (T | null)[] {
  return texts.map((text) => JSON.parse(text ?? "null"));
}

export function decodeView<T>({ distinct, positions }: views.Documents): T[] {
  const values = distinct.map((text): T => JSON.parse(text));
  return positions.map((at) => values[at]);
}
