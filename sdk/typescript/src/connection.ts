// Requests and streams that outlast a restart of the server.
import type { ErrorReply } from "./types.js";

/** `code` is the server's, such as "NOT_FOUND", or "UNAVAILABLE" if it could not be reached. */
export class BulkheadError extends Error {
  override readonly name = "BulkheadError";

  constructor(
    readonly code: string,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export interface Access {
  url: string;
  headers: Record<string, string>;
}

export interface Request {
  method?: string;
  query?: Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string>;
  /** Bytes as they are, and anything else as JSON. */
  body?: unknown;
  /** False if sending it twice could do it twice. */
  isRepeatable?: boolean;
  signal?: AbortSignal;
}

// A server that has never answered is more likely mistyped than restarting.
const patienceWithAStrangerMs = 2000;

export class Connection {
  #access?: Access;
  #hasHeard = false;

  constructor(
    private readonly findAccess: () => Promise<Access>,
    private readonly patienceMs: number,
  ) {}

  async call<Reply>(path: string, request: Request = {}): Promise<Reply> {
    return JSON.parse(new TextDecoder().decode(await this.fetch(path, request))) as Reply;
  }

  async fetch(path: string, request: Request = {}): Promise<Uint8Array> {
    const access = (this.#access ??= await this.findAccess());
    for (let failingSince: number | undefined; ; ) {
      try {
        return new Uint8Array(await (await this.#open(access, path, request)).arrayBuffer());
      } catch (failure) {
        await this.#pauseAfter(failure, request, (failingSince ??= Date.now()));
      }
    }
  }

  /** One try, whose body is the caller's to read. */
  async open(path: string, request: Request = {}): Promise<Response> {
    return this.#open((this.#access ??= await this.findAccess()), path, request);
  }

  /** Endless, with null as each connection begins. `resume` gives its request. */
  async *lines(path: string, resume: () => Request): AsyncGenerator<string | null> {
    const access = (this.#access ??= await this.findAccess());
    for (let failingSince: number | undefined; ; ) {
      const request = resume();
      let reader: ReadableStreamDefaultReader<string> | undefined;
      try {
        const reply = await this.#open(access, path, request);
        reader = reply.body?.pipeThrough(new TextDecoderStream()).getReader();
        yield null;
        for (let unfinished = "", piece; (piece = (await reader?.read())?.value) !== undefined; ) {
          failingSince = undefined;
          const [first = "", ...rest] = piece.split("\n");
          const lines = [unfinished + first, ...rest];
          unfinished = lines.pop() ?? "";
          yield* lines;
        }
        throw new BulkheadError("UNAVAILABLE", "the stream ended early");
      } catch (failure) {
        await this.#pauseAfter(failure, request, (failingSince ??= Date.now()));
      } finally {
        await reader?.cancel().catch(() => undefined);
      }
    }
  }

  async #open({ url, headers }: Access, path: string, request: Request): Promise<Response> {
    const query = new URLSearchParams();
    for (const [name, value] of Object.entries(request.query ?? {})) {
      if (value !== undefined) query.set(name, String(value));
    }
    const { body } = request;
    const reply = await fetch(`${url}${path}${query.size > 0 ? "?" : ""}${query.toString()}`, {
      method: request.method,
      headers: { ...headers, ...request.headers },
      body: body instanceof Uint8Array ? (body as Uint8Array<ArrayBuffer>) : JSON.stringify(body),
      signal: request.signal,
    });
    this.#hasHeard = true;
    if (reply.ok) return reply;
    throw errorIn(reply.status, await reply.text());
  }

  /** Throws if there is to be no other try. */
  async #pauseAfter(failure: unknown, request: Request, failingSince: number): Promise<void> {
    request.signal?.throwIfAborted();
    const cause = (failure as { cause?: { code?: string; message?: string } }).cause;
    const error =
      failure instanceof BulkheadError
        ? failure
        : new BulkheadError("UNAVAILABLE", `no answer: ${cause?.message ?? String(failure)}`, {
            cause: failure,
          });
    const didNothing = error.code === "RESOURCE_EXHAUSTED" || cause?.code === "ECONNREFUSED";
    const mayPass = request.isRepeatable !== false && /^(UNAVAILABLE|TIMED_OUT)$/.test(error.code);
    const waited = Date.now() - failingSince;
    const patience = Math.min(this.patienceMs, this.#hasHeard ? Infinity : patienceWithAStrangerMs);
    if (!(didNothing || mayPass) || waited >= patience) throw error;
    const pause = (Math.min(50 + waited / 2, 2000) * (1 + Math.random())) / 2;
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

function errorIn(status: number, body: string): BulkheadError {
  try {
    const { error } = JSON.parse(body) as Required<ErrorReply>;
    if (error.code) return new BulkheadError(error.code, error.message);
  } catch {
    // It is a proxy's.
  }
  const code = status >= 502 && status <= 504 ? "UNAVAILABLE" : "INTERNAL";
  return new BulkheadError(code, `HTTP ${String(status)}: ${body.slice(0, 200)}`);
}

/** The path of one of a collection. No URL can hold a name of dots, and no such thing exists. */
export function pathOf(collection: string, id: string): string {
  if (/^\.*$/.test(id)) throw new BulkheadError("NOT_FOUND", `there is no "${id}" in ${collection}`);
  return `/v1/${collection}/${encodeURIComponent(id)}`;
}
