// The two kinds of plugin, and how one becomes the component's exports.

import * as z from "zod";
import { Cluster } from "./cluster";
import { log } from "./host";
import { type Pod, Pods } from "./objects";
import { Plan } from "./plan";
import { Setup, type Trait } from "./setup";

interface Plugin<Args extends z.ZodObject> {
  /** As written in a policy. */
  name: string;
  /** One line. */
  summary: string;
  version?: string;
  traits?: Trait[];
  /** The plugin's `args` in a policy. The host adds `namespaces` and `labelSelector`. */
  args: Args;
  /** Checks the arguments beyond their types, and asks for data beyond the basics. */
  configure?(args: z.output<Args>, setup: Setup): void;
}

interface Strategy<Args extends z.ZodObject> extends Plugin<Args> {
  point?: "deschedule" | "balance";
  /** Proposes evictions, once a cycle. An exception withdraws them all. It may not be async. */
  run(args: z.output<Args>, cluster: Cluster, plan: Plan): undefined;
}

/** Keeps one pod. `code` is a short fixed word, and `holdSeconds` the whole length of a hold that ends by itself. */
export type Objection = { pod: Pod; reason: string; code?: string; holdSeconds?: number };
type Stage = "filter" | "preEvictionFilter";

interface Filter<Args extends z.ZodObject> extends Plugin<Args> {
  /** Names those of `pods` that must stay. An exception stops the whole profile's evictions. */
  screen(args: z.output<Args>, cluster: Cluster, pods: Pods, stage: Stage): Iterable<Objection>;
}

/** Logs where an exception came from, and throws its text, which the contract takes as an error. */
function guarded<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (error instanceof Error && error.stack) {
      log.write("warn", error.stack);
    }
    throw String(error);
  }
}

function own(json: string): unknown {
  const { namespaces: _, labelSelector: __, ...args } = JSON.parse(json);
  return args;
}

function exportsOf<Args extends z.ZodObject>(plugin: Plugin<Args>, extensionPoints: string[]) {
  const schema = z.toJSONSchema(plugin.args, { io: "input" });
  const properties = { ...schema.properties, namespaces: {}, labelSelector: {} };
  const argsSchema = JSON.stringify({ ...schema, properties, additionalProperties: false });
  return {
    describe: () => ({
      name: plugin.name,
      version: plugin.version ?? "0.1.0",
      summary: plugin.summary,
      extensionPoints,
      argsSchema,
    }),
    configure(json: string): Setup["problems"] {
      const setup = new Setup();
      for (const trait of plugin.traits ?? []) {
        setup.declare(trait);
      }
      try {
        const read = guarded(() => plugin.args.safeParse(own(json)));
        for (const issue of read.error?.issues ?? []) {
          setup.refuse(issue.path.join("."), issue.message, "");
        }
        guarded(() => read.success && plugin.configure?.(read.data, setup));
      } catch (cause) {
        setup.refuse("", String(cause), "");
      }
      return setup.problems;
    },
  };
}

/** Export both parts of the result from `src/index.ts`. */
export function defineStrategy<Args extends z.ZodObject>(strategy: Strategy<Args>) {
  const run = (json: string): void =>
    guarded(() => strategy.run(strategy.args.parse(own(json)), new Cluster(), new Plan()));
  return { plugin: exportsOf(strategy, [strategy.point ?? "deschedule"]), strategy: { run } };
}

/** Export both parts of the result from `src/index.ts`. */
export function defineFilter<Args extends z.ZodObject>(filter: Filter<Args>) {
  const screen = (json: string, stage: Stage, ids: number[]) =>
    guarded(() =>
      Array.from(filter.screen(filter.args.parse(own(json)), new Cluster(), new Pods(ids), stage), (kept) => ({
        pod: kept.pod.id,
        reason: kept.reason,
        code: kept.code ?? "",
        holdSeconds: kept.holdSeconds ?? null,
      })),
    );
  return { plugin: exportsOf(filter, ["filter", "preEvictionFilter"]), filter: { screen } };
}
