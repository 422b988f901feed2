// Small values, as they appear in tables and among facts.
import { type ReactNode, useSyncExternalStore } from "react";

import { name, words } from "../format";

export type Tone = "good" | "bad" | "warn" | "busy" | "quiet";

const tones: Record<string, Tone | undefined> = {
  ACCEPTED: "good",
  ACTIVE: "good",
  ALLOWED: "good",
  SUCCEEDED: "good",
  RUNNING: "busy",
  CANCELLED: "quiet",
  FINISHED: "quiet",
  PAUSED: "quiet",
  QUEUED: "quiet",
  SUSPENDED: "warn",
};

export function Badge({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  return <span className={`badge ${tone}`}>{children}</span>;
}

/** A value of one of the API's enums. */
export function State({ of }: { of: string }): ReactNode {
  return <Badge tone={tones[of] ?? "bad"}>{words(of)}</Badge>;
}

export function Pairs({ of }: { of: Record<string, string> }): ReactNode {
  return Object.entries(of)
    .sort()
    .map(([key, value]) => (
      <span className="chip" key={key}>
        {name(`${key}=${value}`)}
      </span>
    ));
}

export function Meter(props: {
  label: string;
  value: number;
  max: number;
  text: string;
}): ReactNode {
  return (
    <span className="meter">
      <progress aria-label={props.label} value={props.value} max={props.max || 1} />
      {props.text}
    </span>
  );
}

let now = Date.now();
const clock = new EventTarget();
setInterval(() => {
  now = Date.now();
  clock.dispatchEvent(new Event("tick"));
}, 1000);

function onTick(notify: () => void): () => void {
  clock.addEventListener("tick", notify);
  return () => {
    clock.removeEventListener("tick", notify);
  };
}

function relative(at: string): string {
  const seconds = (now - Date.parse(at)) / 1000;
  const units = [
    [86_400, "d"],
    [3600, "h"],
    [60, "min"],
    [1, "s"],
  ] as const;
  const [length, unit] = units.find(([least]) => Math.abs(seconds) >= least) ?? units[3];
  if (Math.abs(seconds) < 5) return "just now";
  const span = `${String(Math.round(Math.abs(seconds) / length))} ${unit}`;
  return seconds > 0 ? `${span} ago` : `in ${span}`;
}

export function Time({ at }: { at?: string }): ReactNode {
  const text = useSyncExternalStore(onTick, () => at && relative(at));
  if (!at) return null;
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {text}
    </time>
  );
}
