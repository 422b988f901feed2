// Inputs, each with its label.
import { type ComponentProps, type ReactNode, useEffect, useRef } from "react";

import { useAddress } from "../address";
import { words } from "../format";

const verbatim = { spellCheck: false, autoCapitalize: "off", autoComplete: "off" };

export function Field({ label, ...input }: { label: string } & ComponentProps<"input">): ReactNode {
  return (
    <label className="field">
      <span>{label}</span>
      <input {...verbatim} {...input} />
    </label>
  );
}

export function Lines({
  label,
  ...area
}: { label: string } & ComponentProps<"textarea">): ReactNode {
  return (
    <label className="field">
      <span>{label}</span>
      <textarea {...verbatim} {...area} />
    </label>
  );
}

export function Checkbox(props: {
  label: string;
  checked: boolean;
  onChoice: (checked: boolean) => void;
}): ReactNode {
  return (
    <label className="choice muted">
      <input
        type="checkbox"
        checked={props.checked}
        onChange={({ target }) => {
          props.onChoice(target.checked);
        }}
      />
      {props.label}
    </label>
  );
}

interface Choices {
  label: string;
  options: readonly string[];
  show?: (option: string) => string;
  onChoice?: (option: string) => void;
}

export function Select(props: Choices & ComponentProps<"select">): ReactNode {
  const { label, options, show = String, onChoice, ...select } = props;
  return (
    <label className="field">
      <span>{label}</span>
      <select {...select} onChange={({ target }) => onChoice?.(target.value)}>
        {options.map((option) => (
          <option key={option} value={option}>
            {show(option)}
          </option>
        ))}
      </select>
    </label>
  );
}

/** It sets the URL's parameter `name`: to one of `options`, or else to what is typed and entered. */
export function Filter(props: {
  label: string;
  name: string;
  options?: string[];
  input?: ComponentProps<"input">;
}): ReactNode {
  const { label, name, options } = props;
  const address = useAddress();
  const value = address.get(name) ?? "";
  // A new element would lose the focus.
  const box = useRef<HTMLInputElement>(null);
  useEffect(() => {
    if (box.current) box.current.value = value;
  }, [value]);
  const set = (chosen: string): void => {
    if (chosen !== value) address.set({ [name]: chosen, page: undefined });
  };
  if (options) {
    const show = (option: string): string => words(option) || "any";
    return <Select {...{ label, value, show }} options={["", ...options]} onChoice={set} />;
  }
  return (
    <Field
      ref={box}
      {...props.input}
      label={label}
      defaultValue={value}
      onBlur={({ target }) => {
        set(target.value.trim());
      }}
      onKeyDown={({ key, currentTarget }) => {
        if (key === "Enter") set(currentTarget.value.trim());
      }}
    />
  );
}

/** A filter's "NAME=VALUE", as the parameter that `spell` makes of the name. */
export function pairQuery(
  text: string | undefined,
  spell: (name: string) => string,
): Record<string, string> {
  const [name = "", ...value] = text?.split("=") ?? [];
  return name ? { [spell(name)]: value.join("=") } : {};
}
