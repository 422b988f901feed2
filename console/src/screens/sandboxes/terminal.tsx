// A process's screen and keyboard. It is loaded on first use, since it is half of the console.
import "@xterm/xterm/css/xterm.css";

import { FitAddon } from "@xterm/addon-fit";
import { Terminal as Xterm } from "@xterm/xterm";
import type { Bulkhead, ErrorReply, OutputChunk, ProcessInfo } from "bulkhead";
import { type ReactNode, useEffect, useEffectEvent, useRef, useState } from "react";

import { route, useAccess } from "../../api";
import { Checkbox } from "../../ui/fields";
import { Failure } from "../../ui/states";

/** xterm.js makes style elements as it opens, and has no option for their nonce. */
function withStyleNonce(open: () => void): void {
  const create = (tag: string): HTMLElement =>
    document.createElementNS("http://www.w3.org/1999/xhtml", tag);
  const nonce = document.querySelector("script")?.nonce;
  const createElement = (tag: string): HTMLElement =>
    Object.assign(create(tag), tag === "style" && { nonce });
  Object.assign(document, { createElement });
  try {
    open();
  } finally {
    Reflect.deleteProperty(document, "createElement");
  }
}

function openScreen(
  box: HTMLElement,
  process: ProcessInfo,
  takesKeys: boolean,
  speaks: boolean,
): Xterm {
  const screen = new Xterm({
    fontFamily: getComputedStyle(box).fontFamily,
    fontSize: 13,
    theme: { background: "#14171c", foreground: "#dfe3ea" },
    minimumContrastRatio: 4.5,
    scrollback: 5000,
    screenReaderMode: speaks,
    convertEol: !process.onTerminal,
    disableStdin: !takesKeys,
    linkHandler: { activate: () => undefined }, // A guest's link could lead anywhere.
  });
  screen.attachCustomKeyEventHandler(
    ({ key, shiftKey }) => !(key === "Tab" && (shiftKey || !takesKeys)),
  );
  withStyleNonce(() => {
    screen.open(box);
  });
  return screen;
}

/** Sends what is typed in order, and all that gathers during one request in the next. */
function typist(
  api: Bulkhead,
  path: string,
  fail: (error: unknown) => void,
): (keys: string) => void {
  let waiting = "";
  let isSending = false;
  const send = async (): Promise<void> => {
    for (isSending = true; waiting;) {
      const body = new TextEncoder().encode(waiting);
      waiting = "";
      await api.request("POST", `${path}/stdin`, { body, query: { wake: false } }).catch(fail);
    }
    isSending = false;
  };
  return (keys) => {
    // A guest can ask its terminal questions without end, and never read the answers.
    if (waiting.length < 2 ** 20) waiting += keys;
    if (!isSending) void send();
  };
}

export default function Terminal({
  sandbox,
  process,
}: {
  sandbox: string;
  process: ProcessInfo;
}): ReactNode {
  const { api, patient, may } = useAccess();
  const box = useRef<HTMLDivElement>(null);
  const [error, setError] = useState<Error>();
  const [tries, setTries] = useState(0);
  // In that mode xterm.js takes no text from a phone's keyboard, so it is a choice.
  const [speaks, setSpeaks] = useState(false);

  const attach = useEffectEvent((element: HTMLElement): (() => void) => {
    const path = route`/v1/sandboxes/${sandbox}/processes/${process.id}`;
    const takesKeys = may("runner") && process.onTerminal && process.running;
    const screen = openScreen(element, process, takesKeys, speaks);
    const stop = new AbortController();
    const fail = (failure: unknown): void => {
      if (!stop.signal.aborted) setError(failure as Error);
    };

    // What was printed before now has had its answers, so those of this screen are dropped.
    let toReplay = process.stdoutBytes;
    const follow = async (): Promise<void> => {
      const events = patient.events(`${path}/output`, {
        query: { wake: false },
        signal: stop.signal,
      });
      for await (const { name, data } of events) {
        if (name === "exit") return;
        if (name === "error") throw new Error((data as ErrorReply).error?.message);
        if (name === "gap") toReplay = process.stdoutBytes - (data as { offset: number }).offset;
        const { text = "" } = data as Partial<OutputChunk>;
        await new Promise<void>((resolve) => {
          screen.write(text, resolve);
        });
        toReplay -= new TextEncoder().encode(text).length;
      }
    };
    follow().catch(fail);

    if (takesKeys) {
      const type = typist(api, path, fail);
      screen.onData((keys) => {
        if (toReplay <= 0) type(keys);
      });
      screen.onResize(({ cols, rows }) => {
        api
          .request("POST", `${path}/resize`, {
            body: { columns: cols, rows },
            query: { wake: false },
          })
          .catch(fail);
      });
      screen.focus();
    }
    const fitter = new FitAddon();
    screen.loadAddon(fitter);
    const sizes = new ResizeObserver(() => {
      fitter.fit();
    });
    sizes.observe(element);
    return () => {
      stop.abort();
      sizes.disconnect();
      screen.dispose();
    };
  });
  useEffect(() => (box.current ? attach(box.current) : undefined), [tries, speaks]);

  const retry = (): void => {
    setError(undefined);
    setTries(tries + 1);
  };
  return (
    <>
      {error && <Failure error={error} retry={retry} />}
      <Checkbox label="For a screen reader" checked={speaks} onChoice={setSpeaks} />
      <div className="screen">
        <div ref={box} />
      </div>
    </>
  );
}
