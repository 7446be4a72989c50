// The engine has no console. This one writes to the plugin's log.

import { log } from "./host";

type Write = (...parts: unknown[]) => void;

declare global {
  /** `warn` and `error` are always shown, `log` and `info` by `run` and with `-v`, and `debug` from `-v 4`. */
  var console: Record<"debug" | "log" | "info" | "warn" | "error", Write>;
}

const show = (part: unknown): string =>
  typeof part === "object" && !(part instanceof Error) ? JSON.stringify(part) : String(part);

const at =
  (level: Parameters<typeof log.write>[0]): Write =>
  (...parts) =>
    log.write(level, parts.map(show).join(" "));

globalThis.console = { debug: at("debug"), log: at("info"), info: at("info"), warn: at("warn"), error: at("error") };
