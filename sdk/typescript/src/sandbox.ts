// A VM that lasts.
import { BulkheadError, type Connection, pathOf } from "./connection.js";
import { type Input, type Program, specOf, withLanguage } from "./specs.js";
import type { FileInfo, JobSpec, Result, Sandbox, SandboxList, Snapshot } from "./types.js";

export class SandboxHandle {
  readonly #api: Connection;
  readonly #path: string;

  constructor(
    api: Connection,
    readonly id: string,
  ) {
    this.#api = api;
    this.#path = pathOf("sandboxes", id);
  }

  async info(): Promise<Sandbox> {
    return this.#api.call(this.#path);
  }

  async run(program: Program, more: Input<JobSpec> = {}): Promise<Result> {
    return this.#post("exec", withLanguage({ ...specOf(program), ...more }), false);
  }

  async write(path: string, contents: string | Uint8Array): Promise<FileInfo> {
    const body = typeof contents === "string" ? new TextEncoder().encode(contents) : contents;
    return this.#api.call(`${this.#path}/files`, { method: "PUT", query: { path }, body });
  }

  async read(path: string): Promise<Uint8Array> {
    return this.#api.fetch(`${this.#path}/files`, { query: { path } });
  }

  async pause(): Promise<void> {
    await this.#post("pause", {}, true);
  }

  async resume(): Promise<void> {
    await this.#post("resume", {}, true);
  }

  async snapshot(name = ""): Promise<Snapshot> {
    return this.#post("snapshots", { name }, false);
  }

  async rollback(snapshotId: string): Promise<void> {
    await this.#post("rollback", { snapshotId }, true);
  }

  async fork(count = 1): Promise<SandboxHandle[]> {
    const { sandboxes } = await this.#post<SandboxList>("fork", { count }, false);
    return sandboxes.map(({ id }) => new SandboxHandle(this.#api, id));
  }

  /** Does nothing if it has gone already. */
  async delete(): Promise<void> {
    try {
      await this.#api.call(this.#path, { method: "DELETE" });
    } catch (error) {
      if (!(error instanceof BulkheadError && error.code === "NOT_FOUND")) throw error;
    }
  }

  async #post<Reply>(action: string, body: object, isRepeatable: boolean): Promise<Reply> {
    return this.#api.call(`${this.#path}/${action}`, { method: "POST", body, isRepeatable });
  }
}
