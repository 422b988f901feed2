// Code, and what was printed, as text and nothing else.
import { memo, type ReactNode, useState } from "react";

import { bytes, printed } from "../format";

const shownAtFirst = 128 * 1024;
const blockLength = 8 * 1024;

/** In blocks, of which the browser lays out only those in view. They end with a line if they can. */
export function* blocksOf(text: string): Generator<string> {
  for (let start = 0, end; start < text.length; start = end) {
    const line = text.slice(start, start + blockLength).lastIndexOf("\n") + 1;
    end = start + (text.length - start > blockLength && line > 0 ? line : blockLength);
    if (/[\udc00-\udfff]/.test(text.charAt(end))) end++;
    yield text.slice(start, end);
  }
}

export const Block = memo(function Block({
  text,
  kind,
}: {
  text: string;
  kind?: string;
}): ReactNode {
  return <pre className={kind}>{printed(text)}</pre>;
});

export function Text({ label, text }: { label: string; text: string }): ReactNode {
  const [showsAll, setShowsAll] = useState(false);
  const shown = showsAll ? text : text.slice(0, shownAtFirst);
  return (
    <div className="text" role="group" aria-label={label} tabIndex={0}>
      {Array.from(blocksOf(shown), (block, index) => (
        <Block key={index} text={block} />
      ))}
      {shown !== text && (
        <button
          onClick={() => {
            setShowsAll(true);
          }}
        >
          Show all {bytes(text.length)}
        </button>
      )}
    </div>
  );
}
