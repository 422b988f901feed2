// Jobs and batches, and the way to sandboxes.
import { type Credentials, findAccess } from "./access.js";
import { Connection, pathOf, type Request } from "./connection.js";
import { SandboxHandle } from "./sandbox.js";
import { type Input, onceOnly, type Program, specOf, withLanguage } from "./specs.js";
import type * as types from "./types.js";
import type { Batch, BatchSpec, Job, JobSpec, Result } from "./types.js";

export interface Options extends Credentials {
  /** For how long a request that fails is tried again, unless that could do it twice. */
  patienceMs?: number;
}

export interface JobFilter {
  state?: Job["state"];
  outcome?: Result["outcome"];
  verdict?: Result["verdict"];
  batchId?: string;
  labels?: Record<string, string>;
}

/** Some of what a job printed. After a "restart" it runs again, and its output starts over. */
export interface Output {
  stream: "stdout" | "stderr" | "restart";
  text: string;
}

export interface ServerEvent {
  name: string;
  data: unknown;
}

interface Abortable {
  signal?: AbortSignal;
}

const mostBatchJobs = 100_000;

/** Without options it uses BULKHEAD_URL and BULKHEAD_API_KEY, or else the local stack. */
export class Bulkhead {
  readonly #api: Connection;

  constructor(options: Options = {}) {
    this.#api = new Connection(() => findAccess(options), options.patienceMs ?? 60_000);
  }

  /** Runs a program in a fresh VM. If `signal` aborts, the job is cancelled. */
  async run(program: Program, more: Input<JobSpec> & Abortable = {}): Promise<Result> {
    const { signal, ...spec } = more;
    const { id } = await this.submit(program, spec);
    try {
      return resultOf(await this.wait(id, { signal }));
    } finally {
      if (signal?.aborted) await this.cancel(id);
    }
  }

  /** Runs each program as a job of a batch. The results are in order. */
  async map(programs: Iterable<Program>, more: Input<JobSpec> & Abortable = {}): Promise<Result[]> {
    const { signal, ...defaults } = more;
    const results: Result[] = [];
    for (const rest = [...programs]; rest.length > 0; ) {
      const { id } = await this.submitBatch(rest.splice(0, mostBatchJobs), { defaults });
      try {
        for await (const job of this.results(id, { signal })) results.push(resultOf(job));
      } finally {
        if (signal?.aborted) await this.cancelBatch(id);
      }
    }
    return results;
  }

  /** Resolves as soon as the job is stored. */
  async submit(program: Program, more: Input<JobSpec> = {}): Promise<Job> {
    const body = withLanguage({ ...specOf(program), ...more });
    return this.#api.call("/v1/jobs", { method: "POST", body, headers: onceOnly(body) });
  }

  async job(id: string): Promise<Job> {
    return this.#api.call(pathOf("jobs", id));
  }

  async wait(id: string, { signal }: Abortable = {}): Promise<Job> {
    for (;;) {
      const job = await this.#api.call<Job>(pathOf("jobs", id), { query: { wait: 30 }, signal });
      if (job.state === "FINISHED") return job;
    }
  }

  async cancel(id: string): Promise<Job> {
    return this.#api.call(`${pathOf("jobs", id)}/cancel`, { method: "POST" });
  }

  async spec(id: string): Promise<JobSpec> {
    return this.#api.call(`${pathOf("jobs", id)}/spec`);
  }

  async rerun(id: string): Promise<Job> {
    return this.#api.call(`${pathOf("jobs", id)}/rerun`, { method: "POST", headers: onceOnly({}) });
  }

  /** Most recently changed first, and without their output. */
  async *jobs({ labels = {}, ...filter }: JobFilter = {}): AsyncGenerator<Job> {
    const query: Request["query"] = { ...filter };
    for (const [name, value] of Object.entries(labels)) query[`labels[${name}]`] = value;
    do {
      const page: types.JobList = await this.#api.call("/v1/jobs", { query });
      yield* page.jobs;
      query.pageToken = page.nextPageToken;
    } while (query.pageToken);
  }

  /** A job's output as it comes, until the job has finished. */
  async *logs(id: string, { signal }: Abortable = {}): AsyncGenerator<Output> {
    for await (const { name, data } of this.events(`${pathOf("jobs", id)}/logs`, { signal })) {
      if (name === "result") return;
      yield { stream: name as Output["stream"], text: (data as Input<types.OutputChunk>).text ?? "" };
    }
  }

  /** Resolves as soon as all of the jobs are stored. If one is bad, none is. */
  async submitBatch(
    programs: Iterable<Program>,
    batch: Omit<Input<BatchSpec>, "jobs"> = {},
  ): Promise<Batch> {
    const jobs = Array.from(programs, (each) => withLanguage(specOf(each), batch.defaults));
    const body = { ...batch, jobs };
    return this.#api.call("/v1/batches", { method: "POST", body, headers: onceOnly(batch) });
  }

  async batch(id: string): Promise<Batch> {
    return this.#api.call(pathOf("batches", id));
  }

  async cancelBatch(id: string): Promise<Batch> {
    return this.#api.call(`${pathOf("batches", id)}/cancel`, { method: "POST" });
  }

  /** A batch's jobs from `offset` on, in order, each once it has finished. */
  async *results(
    batchId: string,
    { offset = 0, signal }: { offset?: number } & Abortable = {},
  ): AsyncGenerator<Job> {
    const { total } = await this.batch(batchId);
    if (offset >= total) return;
    const path = `${pathOf("batches", batchId)}/results`;
    for await (const line of this.#api.lines(path, () => ({ query: { offset }, signal }))) {
      if (!line) continue;
      yield JSON.parse(line) as Job;
      if (++offset === total) return;
    }
  }

  async languages(): Promise<types.Language[]> {
    return (await this.#api.call<types.LanguageList>("/v1/languages")).languages;
  }

  async createSandbox(body: Input<types.SandboxSpec> = {}): Promise<SandboxHandle> {
    const request = { method: "POST", body, headers: onceOnly(body) };
    return this.sandbox((await this.#api.call<types.Sandbox>("/v1/sandboxes", request)).id);
  }

  sandbox(id: string): SandboxHandle {
    return new SandboxHandle(this.#api, id);
  }

  /** The JSON of any other route. Only a GET or a PUT is repeated once it may have arrived. */
  async request<Reply>(
    method: string,
    path: string,
    more: Pick<Request, "body" | "query" | "signal"> = {},
  ): Promise<Reply> {
    return this.#api.call(path, { ...more, method, isRepeatable: ["GET", "PUT"].includes(method) });
  }

  /** The server-sent events of any route. It reconnects until the caller stops reading. */
  async *events(path: string, more: Pick<Request, "query" | "signal"> = {}): AsyncGenerator<ServerEvent> {
    const headers: Record<string, string> = {};
    let event: Record<string, string | undefined> = {};
    for await (const line of this.#api.lines(path, () => ({ ...more, headers }))) {
      if (line) {
        const colon = line.indexOf(": ");
        event[line.slice(0, colon)] = line.slice(colon + 2);
        continue;
      }
      if (line !== null && event.event) {
        if (event.id) headers["Last-Event-ID"] = event.id;
        yield { name: event.event, data: JSON.parse(event.data ?? "{}") };
      }
      event = {};
    }
  }

  /** The reply of any route that gives a file, to be read as it comes. */
  async download(path: string, more: Pick<Request, "query" | "signal"> = {}): Promise<Response> {
    return this.#api.open(path, more);
  }
}

function resultOf(job: Job): Result {
  if (!job.result) throw new TypeError("a finished job has a result");
  return job.result;
}
