import type { ReactNode } from "react";

/** A bar for each value, oldest first, in room for at least `slots` of them. */
export function Chart(props: {
  title: string;
  values: number[];
  show: (value: number) => string;
  slots: number;
  top?: number;
  caption?: string;
}): ReactNode {
  const { title, values, show } = props;
  const top = props.top || values.reduce((most, value) => Math.max(most, value), 0);
  const slots = Math.max(props.slots, values.length);
  const bars = values.map((value, index) => {
    const height = Math.min(100, (100 * value) / top) || 0;
    return `M${String(slots - values.length + index)} 100h.8v${String(-Math.max(height, 1))}h-.8z`;
  });
  return (
    <figure className="chart">
      <figcaption>
        {title} <span className="muted">{props.caption ?? `up to ${show(top)}`}</span>
      </figcaption>
      <svg viewBox={`0 0 ${String(slots)} 100`} preserveAspectRatio="none" aria-hidden>
        <path d={bars.join("")} />
      </svg>
    </figure>
  );
}
