// The part of a view that is in its URL's query.
import { useLocation } from "wouter";
import { useSearch } from "wouter/use-browser-location"; // The router's own decodes twice.

export type Changes = Record<string, string | undefined>;

interface Address {
  get: (name: string) => string | undefined;
  /** This view's link, with other values. Empty ones are left out. */
  with: (changes: Changes) => string;
  set: (changes: Changes) => void;
}

export function useAddress(): Address {
  const [path, navigate] = useLocation();
  const parameters = new URLSearchParams(useSearch());
  const link = (changes: Changes): string => {
    const all = Object.entries({ ...Object.fromEntries(parameters), ...changes });
    const query = new URLSearchParams(
      all.flatMap(([name, value]) => (value ? [[name, value]] : [])),
    );
    return query.size > 0 ? `${path}?${query.toString()}` : path;
  };
  return {
    get: (name) => parameters.get(name) ?? undefined,
    with: link,
    set: (changes) => {
      navigate(link(changes));
    },
  };
}
