// A file of a guest's: a picture, in which no script runs and nothing loads, or else text.
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";

import { useAccess } from "../api";
import { save } from "../download";
import * as format from "../format";
import { Action } from "./action";
import { Empty, Loaded } from "./states";
import { Text } from "./text";

const mostShown = 4 * 2 ** 20;
const pictures = new Map([
  ["gif", "image/gif"],
  ["jpeg", "image/jpeg"],
  ["jpg", "image/jpeg"],
  ["png", "image/png"],
  ["svg", "image/svg+xml"],
  ["webp", "image/webp"],
]);

// Unlike a blob's URL, it has no origin when it is opened in a tab of its own.
async function dataUrl(contents: Blob, type: string): Promise<string> {
  const reader = new FileReader();
  reader.readAsDataURL(new Blob([contents], { type }));
  await new Promise((resolve) => (reader.onloadend = resolve));
  return reader.result as string;
}

export function FileView(props: {
  path: string;
  size: number;
  /** What tells it from other files of that path, and from its earlier contents. */
  identity: unknown[];
  read: (limit: number) => Promise<Blob>;
}): ReactNode {
  const { path, size, read } = props;
  const shown = format.name(path);
  const type = pictures.get(path.split(".").at(-1)?.toLowerCase() ?? "");
  const contents = useQuery({
    queryKey: [useAccess().tenant, path, size, ...props.identity],
    queryFn: async () => {
      const start = await read(mostShown);
      return type && size <= mostShown
        ? { picture: await dataUrl(start, type) }
        : { text: await start.text() };
    },
    staleTime: "static",
    gcTime: 0,
  });
  const download = async (): Promise<void> => {
    save(shown.split("/").at(-1) ?? "", await read(Math.max(size, mostShown)));
  };
  return (
    <>
      <div className="heading">
        <h2 className="mono">{shown}</h2>
        <span className="muted">
          {format.bytes(size)}
          {size > mostShown && `, of which the first ${format.bytes(mostShown)} are here`}
        </span>
        <div className="actions">
          <Action label="Download" least="viewer" run={download} />
        </div>
      </div>
      <Loaded query={contents}>
        {({ picture, text = "" }) => {
          if (picture) return <img className="picture" src={picture} alt={shown} />;
          if (text.includes("\0")) return <Empty>This file is not text.</Empty>;
          return text ? <Text label="Contents" text={text} /> : <Empty>This file is empty.</Empty>;
        }}
      </Loaded>
    </>
  );
}
