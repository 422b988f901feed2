import { useMutation } from "@tanstack/react-query";
import type { JobSpec, LanguageList } from "bulkhead";
import { type ChangeEvent, type ReactNode, useState } from "react";
import { Link } from "wouter";

import { useAddress } from "../../address";
import { always, route, useAccess, useGet } from "../../api";
import { splitList } from "../../format";
import { Field, Lines, Select } from "../../ui/fields";
import { Page, Section } from "../../ui/page";
import { Empty, Failure, Loaded } from "../../ui/states";
import { Text } from "../../ui/text";
import { Output, Summary, useJob } from "./job";
import { JobState } from "./list";
import { type Call, forCurl, forPython } from "./snippets";

type Draft = Record<"language" | "code" | "stdin" | "template" | "hosts", string>;

const example: Draft = {
  language: "python",
  code: 'import platform\n\nprint("Hello from", platform.platform())\n',
  stdin: "",
  template: "",
  hosts: "",
};

function callOf({ language, code, stdin, template, hosts }: Draft): Call {
  const allow = splitList(hosts).map((host) => ({ host }));
  return {
    language,
    code,
    stdin: stdin || undefined,
    template: template.trim() || undefined,
    egress: allow.length > 0 ? { allow } : undefined,
  };
}

export function Playground(): ReactNode {
  const [openedWith] = useState(useAddress().get("job"));
  return (
    <Page title="Playground">
      {openedWith ? <Reopened id={openedWith} /> : <Editor first={example} />}
    </Page>
  );
}

function Reopened({ id }: { id: string }): ReactNode {
  return (
    <Loaded query={useGet<JobSpec>(route`/v1/jobs/${id}/spec`, { isFinal: always })}>
      {({ language, code, stdin, template, egress }) => {
        const hosts = egress?.allow.map(({ host }) => host).join(", ") ?? "";
        // That of a language would not follow a change of the language.
        const own = /^(base|lang-\w+)$/.test(template) ? "" : template;
        return <Editor first={{ language, code, stdin, template: own, hosts }} />;
      }}
    </Loaded>
  );
}

function Editor({ first }: { first: Draft }): ReactNode {
  const { api, key, tenant } = useAccess();
  const address = useAddress();
  const [draft, setDraft] = useState(first);
  const languages = useGet<LanguageList>("/v1/languages", { isFinal: always }).data?.languages;
  const call = callOf(draft);
  const {
    mutate: run,
    error,
    isPending,
  } = useMutation({
    mutationFn: async () => {
      address.set({ job: (await api.submit(call)).id });
    },
  });
  const bound = (
    name: keyof Draft,
  ): { value: string; onChange: (event: ChangeEvent<{ value: string }>) => void } => ({
    value: draft[name],
    onChange: ({ target }) => {
      setDraft({ ...draft, [name]: target.value });
    },
  });
  const job = address.get("job");
  return (
    <div className="columns">
      <form
        onSubmit={(event) => {
          event.preventDefault();
          run();
        }}
        onKeyDown={({ key, ctrlKey, metaKey, currentTarget }) => {
          if (key === "Enter" && (ctrlKey || metaKey)) currentTarget.requestSubmit();
        }}
      >
        <div className="fields">
          <Select
            label="Language"
            options={languages?.map(({ name }) => name) ?? [draft.language]}
            value={draft.language}
            onChoice={(language) => {
              setDraft({ ...draft, language });
            }}
          />
          <Field label="Template" placeholder="The language’s" {...bound("template")} />
          <Field label="Allowed hosts" placeholder="None" {...bound("hosts")} />
        </div>
        <Lines label="Code" rows={16} wrap="off" required {...bound("code")} />
        <Lines label="Standard input" rows={2} {...bound("stdin")} />
        {error && <Failure error={error} />}
        <div className="actions">
          <span className="muted">Ctrl+Enter</span>
          <button className="primary" aria-busy={isPending}>
            Run
          </button>
        </div>
      </form>
      <div>
        {job ? (
          <Run id={job} />
        ) : (
          <Section title="Result">
            <Empty>Each run gets a fresh VM.</Empty>
          </Section>
        )}
        <Section title="With curl">
          <Text
            label="With curl"
            text={forCurl(call, tenant === key.tenant ? undefined : tenant)}
          />
        </Section>
        <Section title="With Python">
          <Text label="With Python" text={forPython(call)} />
        </Section>
      </div>
    </div>
  );
}

function Run({ id }: { id: string }): ReactNode {
  return (
    <Loaded query={useJob(id)}>
      {(job) => (
        <Section
          title="Result"
          note={
            <>
              <JobState job={job} /> <Link href={route`/jobs/${id}`}>Open the job</Link>
            </>
          }
        >
          <Output job={job} />
          <Summary job={job} />
        </Section>
      )}
    </Loaded>
  );
}
