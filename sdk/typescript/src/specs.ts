// What callers write, and how it becomes what the server takes.
import type { JobSpec } from "./types.js";

/** A message as it is sent: any field may be left out. */
export type Input<T> = T extends (infer Item)[]
  ? readonly Input<Item>[]
  : T extends object
    ? { [Field in keyof T]?: Input<T[Field]> }
    : T;

/** A spec, or just its code. */
export type Program = Input<JobSpec> | string;

function namesLanguage(spec: Input<JobSpec>): boolean {
  return [spec.language, spec.filename, spec.command].some((field) => field?.length);
}

export function specOf(program: Program): Input<JobSpec> {
  return typeof program === "string" ? { code: program } : program;
}

/** Code is Python unless something says otherwise. */
export function withLanguage(spec: Input<JobSpec>, defaults: Input<JobSpec> = {}): Input<JobSpec> {
  return namesLanguage(spec) || namesLanguage(defaults) ? spec : { ...spec, language: "python" };
}

/** The headers with which a request can be repeated and still make one thing. */
export function onceOnly(spec: { idempotencyKey?: string }): Record<string, string> {
  if (spec.idempotencyKey) return {};
  return { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
}
