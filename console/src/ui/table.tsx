import type { ReactNode } from "react";
import { Link } from "wouter";

import { useAddress } from "../address";
import { Empty } from "./states";

/** By title. One that ends in "#" is of numbers, and "Actions" has a row's buttons. */
export type Columns<Row> = Record<string, false | ((row: Row) => ReactNode)>;

function kindOf(title: string): string | undefined {
  return title === "Actions" ? "buttons" : title.endsWith("#") ? "number" : undefined;
}

export function Table<Row>(props: {
  label: string;
  rows: Row[];
  keyOf?: (row: Row) => string;
  columns: Columns<Row>;
  empty: ReactNode;
}): ReactNode {
  if (props.rows.length === 0) return <Empty>{props.empty}</Empty>;
  const columns = Object.entries(props.columns).flatMap(([title, cell]) =>
    cell ? [{ title, cell }] : [],
  );
  return (
    <div className="table" role="group" aria-label={props.label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map(({ title }) => (
              <th key={title} className={kindOf(title)}>
                <span>{title.replace("#", "")}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {props.rows.map((row, index) => (
            <tr key={props.keyOf?.(row) ?? index}>
              {columns.map(({ title, cell }) => (
                <td key={title} className={kindOf(title)}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** `next` becomes the URL's `page`. */
export function Pages({ next }: { next: string }): ReactNode {
  const address = useAddress();
  return (
    <p className="actions">
      {address.get("page") && <Link href={address.with({ page: undefined })}>First page</Link>}
      {next && <Link href={address.with({ page: next })}>Next page</Link>}
    </p>
  );
}

/** The same as a Table, for a list that came whole and may be long. */
export function LongTable<Row>(props: Parameters<typeof Table<Row>>[0]): ReactNode {
  const start = Number(useAddress().get("page")) || 0;
  const end = start + 200;
  return (
    <>
      <Table {...props} rows={props.rows.slice(start, end)} />
      <Pages next={end < props.rows.length ? String(end) : ""} />
    </>
  );
}
