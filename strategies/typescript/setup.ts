// What a plugin may do while its policy loads.

import { history, needs, store, traits, usage, views } from "./host";

/** What the host may assume of a plugin. wit/plugin.wit says what follows from each. */
export type Trait =
  | "packs"
  | "spreads"
  | "proposes-groups"
  | "fills-idle-nodes"
  | "relieves-hot-nodes"
  | "makes-room"
  | "judges-each-workload-alone"
  | "needs-fit"
  | "ignores-fit"
  | "holds-migrations";

/** Collects faults in the arguments, and requests that the policy must grant. */
export class Setup {
  readonly problems: { path: string; cause: string; mend: string }[] = [];

  /** Refuses the policy. `path` leads from `args` to the field, and `fix` says what to write. */
  refuse(path: string, cause: string, fix: string): void {
    this.problems.push({ path, cause, mend: fix });
  }

  /** For one that depends on the arguments. The others go in `traits`. */
  declare(trait: Trait): void {
    traits.declare(trait);
  }

  /** What `reseat simulate` counts as one. */
  countViolationsBy(unit: "pod" | "workload" | "node" | "group"): void {
    traits.violationUnit(unit);
  }

  needPodAnnotation(key: string): void {
    needs.podAnnotation(key);
  }

  /** A JSON Pointer, in which `*` is every element. */
  needPodField(pointer: string): void {
    needs.podField(pointer);
  }

  needNodeField(pointer: string): void {
    needs.nodeField(pointer);
  }

  needPodView(...pointers: string[]): void {
    views.needPods(pointers);
  }

  needNodeView(...pointers: string[]): void {
    views.needNodes(pointers);
  }

  needObjects(apiVersion: string, kind: string, ...pointers: string[]): void {
    needs.objects(apiVersion, kind, pointers);
  }

  needMeasuredUsage(): void {
    needs.measuredUsage();
  }

  needForecast(): void {
    usage.need();
  }

  needPrometheus(query: string): void {
    needs.prometheus(query);
  }

  needStore(): void {
    store.need();
  }

  needPastEvictions(): void {
    history.need();
  }
}
