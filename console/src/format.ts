// Values as people read them.
import type { Size } from "bulkhead";

const numbers = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

export function count(value: number): string {
  return numbers.format(value);
}

export function bytes(size: number): string {
  const power = Math.min(4, Math.max(0, Math.floor(Math.log2(size) / 10) || 0));
  const value = size / 1024 ** power;
  return `${count(value < 100 ? value : Math.round(value))} ${["B", "KiB", "MiB", "GiB", "TiB"][power] ?? ""}`;
}

export function mib(size: number): string {
  return bytes(size * 2 ** 20);
}

export function duration(ms: number): string {
  if (ms < 1000) return `${count(ms < 10 ? ms : Math.round(ms))} ms`;
  if (ms < 120_000) return `${count(ms / 1000)} s`;
  return ms < 7_200_000 ? `${count(ms / 60_000)} min` : `${count(ms / 3_600_000)} h`;
}

export function size({ vcpus, memoryMib }: Size): string {
  return `${String(vcpus)} vCPU, ${mib(memoryMib)}`;
}

/** "3 of 8", or "3" where there is no limit. */
export function share(used = 0, limit = 0, show = count): string {
  return limit > 0 ? `${show(used)} of ${show(limit)}` : show(used);
}

/** "wrong answer", of WRONG_ANSWER. */
export function words(name: string): string {
  return name.toLowerCase().replaceAll("_", " ");
}

export function sentence(text: string): string {
  return text.replace(/^./, (first) => first.toUpperCase()).replace(/(?<![.?!])$/, ".");
}

function spelledOut(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  return code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u{${code.toString(16)}}`;
}

/** A name that a guest chose, with whatever would hide or reorder a part of it made visible. */
export function name(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, spelledOut);
}

/** The same for output, which keeps its lines, tabs and emoji, and loses its colours. */
export function printed(text: string): string {
  // eslint-disable-next-line no-control-regex -- That is how colours are written.
  const plain = text.replace(/\x1b\[[\d;]*[mK]/g, "").replace(/\r\n?/g, "\n");
  return plain.replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, spelledOut);
}

export function splitList(text: string): string[] {
  return text.split(/[\s,]+/).filter(Boolean);
}
