import { defineStrategy } from "reseat";
import * as z from "zod";

export const { plugin, strategy } = defineStrategy({
  name: "PLUGIN_NAME",
  summary: "Renews labelled pods that have been up too long",

  // The plugin's `args` in a policy.
  args: z.object({
    label: z.string().describe("Only pods with this label are renewed."),
    maxAgeHours: z.int().describe("How old they may get."),
  }),

  configure(args, setup) {
    if (args.maxAgeHours < 1) {
      setup.refuse("maxAgeHours", "every pod would be too old", "use 1 or more");
    }
  },

  run(args, cluster, plan) {
    for (const [pod] of cluster.pods().labelled(args.label)) {
      if (pod.age > args.maxAgeHours * 3600) {
        const hours = Math.floor(pod.age / 3600);
        plan.renew(pod, `up for ${hours}h, limit ${args.maxAgeHours}h`);
      }
    }
  },
});
