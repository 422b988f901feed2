// Output as it comes. Of a long one that has ended, only the start is read until more is asked for.
import {
  type ReactNode,
  useEffect,
  useEffectEvent,
  useLayoutEffect,
  useRef,
  useState,
} from "react";

import { Empty, Failure, Loading } from "./states";
import { Block, blocksOf } from "./text";

export interface Piece {
  /** "restart" drops what came before it. */
  kind: "stdout" | "stderr" | "step" | "restart";
  text: string;
}

type Numbered = Piece & { id: number };

const readAtFirst = 128 * 1024;
const mostBlocks = 2000;

function append(blocks: Numbered[], { kind, text }: Piece): Numbered[] {
  if (kind === "restart") return [];
  const last = blocks.at(-1);
  const goesOn = last?.kind === kind;
  const first = last ? last.id + (goesOn ? 0 : 1) : 0;
  const added = Array.from(blocksOf((goesOn ? last.text : "") + text), (block, index) => ({
    kind,
    text: block,
    id: first + index,
  }));
  return [...(goesOn ? blocks.slice(0, -1) : blocks), ...added].slice(-mostBlocks);
}

interface Reading {
  blocks: Numbered[];
  state: "reading" | "stopped" | "done";
  error?: Error;
}

export function Log(props: {
  label: string;
  read: (signal: AbortSignal) => AsyncIterable<Piece>;
  isLive: boolean;
}): ReactNode {
  const [wantsAll, setWantsAll] = useState(props.isLive);
  const [tries, setTries] = useState(0);
  const [{ blocks, state, error }, show] = useState<Reading>({ blocks: [], state: "reading" });
  const read = useEffectEvent(props.read);
  useEffect(() => {
    const stop = new AbortController();
    let blocks: Numbered[] = [];
    let length = 0;
    const follow = async (): Promise<void> => {
      for await (const piece of read(stop.signal)) {
        blocks = append(blocks, piece);
        length += piece.text.length;
        if (!wantsAll && length > readAtFirst) {
          show({ blocks, state: "stopped" });
          return;
        }
        show({ blocks, state: "reading" });
      }
      show({ blocks, state: "done" });
    };
    follow().catch((failure: unknown) => {
      if (!stop.signal.aborted) show({ blocks, state: "done", error: failure as Error });
    });
    return () => {
      stop.abort();
    };
  }, [wantsAll, tries]);

  // It keeps to the end of what is live, unless the reader has scrolled up.
  const box = useRef<HTMLDivElement>(null);
  const sticks = useRef(props.isLive);
  useLayoutEffect(() => {
    if (sticks.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [blocks]);

  const retry = (): void => {
    setTries(tries + 1);
  };
  if (error) return <Failure error={error} retry={retry} />;
  if (blocks.length === 0 && state === "done") return <Empty>Nothing was printed.</Empty>;
  if (blocks.length === 0) return props.isLive ? <Empty>Waiting for output…</Empty> : <Loading />;
  return (
    <div
      ref={box}
      className="text"
      role="group"
      aria-label={props.label}
      aria-busy={state === "reading"}
      tabIndex={0}
      onScroll={({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) => {
        sticks.current = props.isLive && scrollHeight - scrollTop - clientHeight < 40;
      }}
    >
      {blocks[0]?.id !== 0 && <p className="muted">What came earlier is not shown.</p>}
      {blocks.map(({ id, kind, text }) => (
        <Block key={id} {...{ kind, text }} />
      ))}
      {state === "stopped" && (
        <button
          onClick={() => {
            setWantsAll(true);
          }}
        >
          Show the rest
        </button>
      )}
    </div>
  );
}
