export { Bulkhead } from "./client.js";
export type { JobFilter, Options, Output, ServerEvent } from "./client.js";
export { BulkheadError } from "./connection.js";
export { SandboxHandle } from "./sandbox.js";
export type { Input, Program } from "./specs.js";
export type * from "./types.js";
