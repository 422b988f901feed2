// The files of a sandbox or a volume, whose routes are alike.
import type { FileInfo, FileList } from "bulkhead";
import type { ReactNode } from "react";
import { Link } from "wouter";

import { useAddress } from "../address";
import { type Query, useAccess, useGet } from "../api";
import { readAtMost } from "../download";
import { bytes, name } from "../format";
import { Action, type Answers } from "./action";
import { Field } from "./fields";
import { FileView } from "./file_view";
import { Empty, Loaded } from "./states";
import { LongTable } from "./table";
import { Time } from "./values";

interface Place {
  /** The route that ends in "/files". */
  files: string;
  query: Query;
  isReadOnly?: boolean;
}

const typeOf = (file: FileInfo): FileInfo["type"] => file.resolved?.type ?? file.type;
const below = (folder: string, child: string): string => `${folder.replace(/\/$/, "")}/${child}`;
const lastPart = (path: string): string => path.split("/").at(-1) ?? "";

export function FileBrowser({ home, ...place }: Place & { home: string }): ReactNode {
  const { api, may } = useAccess();
  const path = useAddress().get("path") ?? home;
  const query = { ...place.query, path };
  const read = async (limit: number): Promise<Blob> =>
    readAtMost(await api.download(place.files, { query }), limit);
  return (
    <Loaded query={useGet<FileInfo>(`${place.files}/stat`, { query })}>
      {(file) => {
        const isFolder = typeOf(file) === "DIRECTORY";
        const isReadOnly = place.isReadOnly === true || !may("runner");
        return (
          <>
            <div className="heading">
              <Folders path={isFolder ? below(file.path, "") : file.path} />
              <div className="actions">
                {isFolder && !isReadOnly && <Upload {...place} folder={file.path} />}
              </div>
            </div>
            {isFolder ? (
              <Listing {...place} folder={file.path} isReadOnly={isReadOnly} />
            ) : typeOf(file) === "FILE" ? (
              <FileView
                path={file.path}
                size={file.size}
                identity={[place, file.modifiedAt]}
                read={read}
              />
            ) : (
              <Empty>This is neither a file nor a folder.</Empty>
            )}
          </>
        );
      }}
    </Loaded>
  );
}

/** A link to each folder on the way to the path. */
function Folders({ path }: { path: string }): ReactNode {
  const address = useAddress();
  const parts = ["", ...path.split("/").slice(0, -1).filter(Boolean)];
  return (
    <nav className="folders mono" aria-label="Folders">
      {parts.map((part, index) => (
        <Link
          key={index}
          href={address.with({ path: parts.slice(0, index + 1).join("/") || "/", page: "" })}
        >
          {name(part)}/
        </Link>
      ))}
    </nav>
  );
}

function Upload({ files, folder }: Place & { folder: string }): ReactNode {
  const { api } = useAccess();
  const upload = async (answers: Answers): Promise<void> => {
    const file = answers.file("file");
    const body = new Uint8Array(await file.arrayBuffer());
    await api.request("PUT", files, { query: { path: below(folder, file.name) }, body });
  };
  return (
    <Action label="Upload" title="Upload a file" run={upload}>
      <Field label="File" name="file" type="file" required />
      <p className="muted">It replaces a file of its name in {name(folder)}.</p>
    </Action>
  );
}

function Listing({ files, query, folder, isReadOnly }: Place & { folder: string }): ReactNode {
  const { api } = useAccess();
  const address = useAddress();
  const list = useGet<FileList>(`${files}/list`, {
    query: { ...query, path: folder },
    everyMs: 5000,
  });
  const isFolder = (file: FileInfo): boolean => typeOf(file) === "DIRECTORY";
  const pathOf = (file: FileInfo): string => below(folder, lastPart(file.path));
  const remove = (file: FileInfo): Promise<unknown> =>
    api.request("DELETE", files, { query: { path: pathOf(file), recursive: true } });
  return (
    <Loaded query={list}>
      {({ entries }) => (
        <LongTable
          label="Files"
          rows={entries.toSorted(
            (a, b) => +isFolder(b) - +isFolder(a) || (a.path < b.path ? -1 : 1),
          )}
          keyOf={pathOf}
          empty="This folder is empty."
          columns={{
            Name: (file) => (
              <span className="mono clipped">
                <Link href={address.with({ path: pathOf(file), page: "" })}>
                  {name(lastPart(file.path))}
                  {isFolder(file) && "/"}
                </Link>
                {file.target && <span className="muted"> → {name(file.target)}</span>}
              </span>
            ),
            "Size#": (file) => file.type === "FILE" && bytes(file.size),
            Mode: (file) => <span className="mono">{(file.mode & 0o7777).toString(8)}</span>,
            Owner: (file) => name(file.owner),
            Changed: (file) => <Time at={file.modifiedAt} />,
            Actions:
              !isReadOnly &&
              ((file) => (
                <Action
                  label="Delete"
                  kind="danger"
                  title="Delete this file?"
                  run={() => remove(file)}
                >
                  <p>
                    <code>{name(pathOf(file))}</code> is deleted
                    {file.type === "DIRECTORY" && ", with all that it holds"}.
                  </p>
                </Action>
              )),
          }}
        />
      )}
    </Loaded>
  );
}
