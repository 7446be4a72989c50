// What pods and nodes are expected to use, in millicores and mebibytes.

import { usage } from "./host";
import { idsOf, type Node, type Pods } from "./objects";

const SLOTS = 25;

/** `cpu` has the level that has lasted, the rest of this hour, and each of the next 23. */
export type Day = { cpuNow: number; cpu: number[]; memoryNow: number; memoryPeak: number };

const toDay = (day: usage.Day): Day => ({
  cpuNow: Number(day.cpuNow),
  cpu: day.cpu.map(Number),
  memoryNow: Number(day.memoryNow),
  memoryPeak: Number(day.memoryPeak),
});

/** The coming day. Too little is known of what is doubtful for a balancing move. */
export class Forecast {
  /** `maxUsage` is the policy's, in percent. */
  constructor(readonly maxUsage: usage.Limits) {}

  /** As the plan so far leaves them. */
  ofNodes(nodes: Iterable<Node>): { expected: Day; lasting: Day; isDoubtful: boolean }[] {
    return usage.ofNodes(idsOf(nodes)).map((node) => ({
      expected: toDay(node.expected),
      lasting: toDay(node.lasting),
      isDoubtful: node.doubtful,
    }));
  }

  ofPods(pods: Pods): { day: Day; isLasting: boolean; isDoubtful: boolean }[] {
    const all = usage.ofPods(pods.ids);
    return all.positions.map((position, at) => {
      const shape = all.shapes.slice(position * SLOTS, (position + 1) * SLOTS);
      const cpu = shape.map((share) => Math.floor((share * all.scales[at]) / 1000));
      return {
        day: { cpuNow: all.cpuNow[at], cpu, memoryNow: all.memoryNow[at], memoryPeak: all.memoryPeak[at] },
        isLasting: (all.states[at] & 1) !== 0,
        isDoubtful: (all.states[at] & 2) !== 0,
      };
    });
  }
}
