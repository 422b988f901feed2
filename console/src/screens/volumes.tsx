import type { Volume, VolumeList, VolumeVersionList } from "bulkhead";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";

import { useAddress } from "../address";
import { route, useAccess, useGet } from "../api";
import * as format from "../format";
import { Action, type Answers } from "../ui/action";
import { Field } from "../ui/fields";
import { FileBrowser } from "../ui/file_browser";
import { Page, Tabs } from "../ui/page";
import { Loaded } from "../ui/states";
import { LongTable } from "../ui/table";
import { Badge, Time } from "../ui/values";

export function Volumes(): ReactNode {
  const { api } = useAccess();
  const create = ({ text }: Answers): Promise<unknown> =>
    api.request("POST", "/v1/volumes", { body: { name: text("name").trim() } });
  return (
    <Page
      title="Volumes"
      actions={
        <Action label="Create volume" kind="primary" title="New volume" run={create}>
          <Field label="Name" name="name" required />
        </Action>
      }
    >
      <Loaded query={useGet<VolumeList>("/v1/volumes", { everyMs: 5000 })}>
        {({ volumes }) => (
          <LongTable
            label="Volumes"
            rows={volumes}
            keyOf={({ name }) => name}
            empty="No volumes yet. A volume has files that outlive sandboxes, and that many can share."
            columns={{
              Name: ({ name }) => <Link href={route`/volumes/${name}`}>{name}</Link>,
              "Size#": ({ latest }) => format.bytes(latest?.sizeBytes ?? 0),
              "Entries#": ({ latest }) => format.count(latest?.entries ?? 0),
              "Version#": ({ latest }) => latest?.version,
              "Changed#": ({ latest }) => <Time at={latest?.createdAt} />,
            }}
          />
        )}
      </Loaded>
    </Page>
  );
}

export function VolumeScreen({ name, tab }: { name: string; tab?: string }): ReactNode {
  const { api } = useAccess();
  const [, navigate] = useLocation();
  const version = useAddress().get("version");
  const path = route`/v1/volumes/${name}`;
  const remove = async (): Promise<void> => {
    await api.request("DELETE", path);
    navigate("/volumes");
  };
  return (
    <Page
      title={name}
      within={["Volumes", "/volumes"]}
      badge={version && <Badge tone="warn">version {version}</Badge>}
      actions={
        <Action label="Delete volume" kind="danger" title="Delete this volume?" run={remove}>
          <p>Its files are lost, in every version.</p>
        </Action>
      }
    >
      <Loaded query={useGet<Volume>(path, { everyMs: 5000 })}>
        {() => (
          <Tabs
            base={route`/volumes/${name}`}
            chosen={tab}
            tabs={{
              Files: (
                <FileBrowser
                  files={`${path}/files`}
                  home="/"
                  query={{ version }}
                  isReadOnly={Boolean(version)}
                />
              ),
              Versions: <Versions name={name} />,
            }}
          />
        )}
      </Loaded>
    </Page>
  );
}

function Versions({ name }: { name: string }): ReactNode {
  const { api, may } = useAccess();
  const restore = (version: number): Promise<unknown> =>
    api.request("POST", route`/v1/volumes/${name}/restore`, { body: { version } });
  return (
    <Loaded
      query={useGet<VolumeVersionList>(route`/v1/volumes/${name}/versions`, { everyMs: 5000 })}
    >
      {({ versions }) => (
        <LongTable
          label="Versions"
          rows={versions}
          keyOf={({ version }) => String(version)}
          empty="It has no version yet."
          columns={{
            Version: ({ version }) => (
              <Link href={route`/volumes/${name}/files?version=${version}`}>Version {version}</Link>
            ),
            Cause: ({ cause }) => format.name(cause),
            Conflicts: ({ conflicts }) => (
              <span className="clipped">{format.name(conflicts.join(", "))}</span>
            ),
            "Size#": ({ sizeBytes }) => format.bytes(sizeBytes),
            "Added#": ({ storedBytes }) => format.bytes(storedBytes),
            "Made#": ({ createdAt }) => <Time at={createdAt} />,
            Actions:
              may("runner") &&
              (({ version }) =>
                version !== versions[0]?.version && (
                  <Action
                    label="Restore"
                    title="Restore this version?"
                    run={() => restore(version)}
                  >
                    <p>The files of version {version} become a new version.</p>
                  </Action>
                )),
          }}
        />
      )}
    </Loaded>
  );
}
