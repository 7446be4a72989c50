import { defineFilter } from "reseat";
import * as z from "zod";

export const { plugin, filter } = defineFilter({
  name: "PLUGIN_NAME",
  summary: "Spares labelled pods",

  // The plugin's `args` in a policy.
  args: z.object({
    label: z.string().describe("Pods with this label stay."),
  }),

  *screen(args, _cluster, pods) {
    for (const [pod, value] of pods.labelled(args.label)) {
      yield { pod, reason: `it has the label ${args.label}=${value}` };
    }
  },
});
