// The frame of a screen.
import type { ReactNode } from "react";
import { Link } from "wouter";

export function Page(props: {
  title: string;
  /** The list that it is one of. */
  within?: [title: string, path: string];
  badge?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}): ReactNode {
  const { title, within } = props;
  return (
    <>
      <title>{`${title} · Bulkhead`}</title>
      <div className="heading">
        {within && (
          <Link className="within" href={within[1]}>
            {within[0]}
          </Link>
        )}
        <h1>{title}</h1>
        {props.badge}
        <div className="actions">{props.actions}</div>
      </div>
      {props.children}
    </>
  );
}

export function Section(props: {
  title: string;
  note?: ReactNode;
  children: ReactNode;
}): ReactNode {
  return (
    <section>
      <div className="heading">
        <h2>{props.title}</h2>
        <span className="muted">{props.note}</span>
      </div>
      {props.children}
    </section>
  );
}

/** Each tab is a link below `base`, by its title in lower case. The first is the default. */
export function Tabs(props: {
  base: string;
  chosen?: string;
  tabs: Record<string, ReactNode>;
}): ReactNode {
  const titles = Object.keys(props.tabs).filter((title) => Boolean(props.tabs[title]));
  const chosen = titles.find((title) => title.toLowerCase() === props.chosen) ?? titles[0] ?? "";
  return (
    <>
      <nav className="tabs" aria-label="Views">
        {titles.map((title) => (
          <Link
            key={title}
            href={`${props.base}/${title.toLowerCase()}`}
            aria-current={title === chosen ? "page" : undefined}
          >
            {title}
          </Link>
        ))}
      </nav>
      <div key={chosen}>{props.tabs[chosen]}</div>
    </>
  );
}

/** Those without a value are left out. */
export function Facts({
  facts,
  large,
}: {
  facts: Record<string, ReactNode>;
  large?: boolean;
}): ReactNode {
  const known = Object.entries(facts).filter(([, value]) => Boolean(value));
  return (
    <dl className={large ? "facts large" : "facts"}>
      {known.map(([title, value]) => (
        <div key={title}>
          <dt>{title}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
