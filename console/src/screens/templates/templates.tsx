import type { Template, TemplateBuild, TemplateList } from "bulkhead";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";

import { route, useAccess, useGet } from "../../api";
import { size } from "../../format";
import { Action, type Answers } from "../../ui/action";
import { Field, Lines } from "../../ui/fields";
import { Page, Section } from "../../ui/page";
import { Loaded } from "../../ui/states";
import { Table } from "../../ui/table";
import { Badge, Time } from "../../ui/values";
import { Builds } from "./builds";

function Kind({ builtIn, shared }: Template): ReactNode {
  return (
    <Badge tone={builtIn ? "quiet" : "busy"}>
      {builtIn ? "built in" : shared ? "shared" : "own"}
    </Badge>
  );
}

export function Templates(): ReactNode {
  return (
    <Page title="Templates" actions={<Build />}>
      <div className="columns">
        <Section title="Available">
          <Loaded query={useGet<TemplateList>("/v1/templates", { everyMs: 5000 })}>
            {({ templates }) => (
              <Table
                label="Templates"
                rows={templates.toSorted((a, b) => +a.builtIn - +b.builtIn)}
                keyOf={({ name }) => name}
                empty="There is no template."
                columns={{
                  Name: ({ name }) => <Link href={route`/templates/${name}`}>{name}</Link>,
                  Kind,
                  Tags: ({ versions }) => versions.flatMap(({ tags }) => tags).join(", "),
                  "Built#": ({ versions }) => <Time at={versions[0]?.createdAt} />,
                }}
              />
            )}
          </Loaded>
        </Section>
        <Section title="Builds">
          <Builds />
        </Section>
      </div>
    </Page>
  );
}

function Build(): ReactNode {
  const { api } = useAccess();
  const [, navigate] = useLocation();
  const start = async ({ text }: Answers): Promise<void> => {
    const path = route`/v1/templates/${text("name").trim()}/builds`;
    const { id } = await api.request<TemplateBuild>("POST", path, {
      body: { dockerfile: text("dockerfile") },
    });
    navigate(route`/builds/${id}`);
  };
  return (
    <Action label="Build template" kind="primary" title="New template" run={start}>
      <Field label="Name" name="name" required />
      <Lines
        label="Dockerfile"
        name="dockerfile"
        rows={8}
        defaultValue={"FROM base\nRUN "}
        required
      />
      <p className="muted">
        To copy files in, use <code>bulkhead template build</code>.
      </p>
    </Action>
  );
}

export function TemplateScreen({ name }: { name: string }): ReactNode {
  const query = useGet<Template>(route`/v1/templates/${name}`, { everyMs: 5000 });
  const template = query.isError ? undefined : query.data;
  return (
    <Page
      title={name}
      within={["Templates", "/templates"]}
      badge={template && <Kind {...template} />}
      actions={template && !template.builtIn && <TemplateActions {...template} />}
    >
      <Loaded query={query}>
        {({ versions, builtIn, shared }) => (
          <Table
            label="Versions"
            rows={versions}
            empty={
              builtIn ? "It comes with Bulkhead, and has no versions." : "No version has a tag."
            }
            columns={{
              Version: ({ version }) => (
                <span className="mono" title={version}>
                  {version.slice(0, 12)}
                </span>
              ),
              Tags: ({ tags }) => tags.join(", "),
              Size: ({ settings }) =>
                settings?.vcpus && settings.memoryMib ? size(settings) : "default",
              User: ({ settings }) => settings?.user || "default",
              Starts: ({ settings }) => (
                <span className="mono clipped">{settings?.startCommand.join(" ")}</span>
              ),
              Built: ({ createdAt }) => <Time at={createdAt} />,
              Log:
                !shared &&
                (({ buildId }) =>
                  buildId && <Link href={route`/builds/${buildId}`}>Build log</Link>),
            }}
          />
        )}
      </Loaded>
    </Page>
  );
}

function TemplateActions({ name, shared }: Template): ReactNode {
  const { api } = useAccess();
  const [, navigate] = useLocation();
  const path = route`/v1/templates/${name}`;
  const remove = async (): Promise<void> => {
    await api.request("DELETE", shared ? `${path}/share` : path);
    navigate("/templates");
  };
  return shared ? (
    <Action
      label="Stop sharing"
      least="admin"
      kind="danger"
      title="Stop sharing this template?"
      run={remove}
    >
      <p>No tenant can start anything new from it. Sandboxes that have it keep it.</p>
    </Action>
  ) : (
    <>
      <Action
        label="Share"
        least="admin"
        title="Share this template?"
        run={() => api.request("POST", `${path}/share`)}
      >
        <p>Every tenant gets a copy of its latest version. The copy is not encrypted.</p>
      </Action>
      <Action label="Delete" kind="danger" title="Delete this template?" run={remove}>
        <p>Nothing new can start from it. Sandboxes that have it keep it.</p>
      </Action>
    </>
  );
}
