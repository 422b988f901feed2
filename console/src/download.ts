/** At most so many bytes of a reply. A guest's file may have no end. */
export async function readAtMost(reply: Response, limit: number): Promise<Blob> {
  const reader = reply.body?.getReader();
  const pieces: Uint8Array<ArrayBuffer>[] = [];
  for (let size = 0, piece; size < limit && (piece = (await reader?.read())?.value);) {
    pieces.push(piece);
    size += piece.length;
  }
  await reader?.cancel();
  return new Blob(pieces).slice(0, limit);
}

export function decodeBase64(text: string): Blob {
  return new Blob([Uint8Array.from(atob(text), (character) => character.charCodeAt(0))]);
}

/** It has a type that no browser shows, since its URL is of this origin. */
export function save(name: string, contents: BlobPart): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([contents], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}
