import type { File } from "bulkhead";
import { type ReactNode, useMemo } from "react";
import { Link } from "wouter";

import { useAddress } from "../../address";
import { decodeBase64 } from "../../download";
import { name } from "../../format";
import { FileView } from "../../ui/file_view";
import { LongTable } from "../../ui/table";

export function JobFiles(props: { id: string; given: File[]; collected: File[] }): ReactNode {
  const { id, given, collected } = props;
  const address = useAddress();
  const files = [...collected, ...given];
  const index = Number(address.get("file")) || 0;
  const chosen = files[index];
  return (
    <>
      <LongTable
        label="Files"
        rows={[...files.entries()]}
        empty="It was given no file, and none was collected."
        columns={{
          Path: ([at, { path }]) => (
            <Link
              className="mono"
              href={address.with({ file: String(at) })}
              aria-current={at === index}
            >
              {name(path)}
            </Link>
          ),
          Kind: ([at]) => (at < collected.length ? "collected" : "input"),
        }}
      />
      {chosen && <Contents file={chosen} identity={[id, index]} />}
    </>
  );
}

function Contents({ file, identity }: { file: File; identity: unknown[] }): ReactNode {
  const { path, base64, text = "" } = file;
  const contents = useMemo(
    () => (base64 ? decodeBase64(base64) : new Blob([text])),
    [base64, text],
  );
  const read = (limit: number): Promise<Blob> => Promise.resolve(contents.slice(0, limit));
  return <FileView {...{ path, identity, read }} size={contents.size} />;
}
