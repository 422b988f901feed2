// The playground's call, for other clients.

export interface Call {
  language: string;
  code: string;
  stdin?: string;
  template?: string;
  egress?: { allow: { host: string }[] };
}

export function forCurl(call: Call, tenant?: string): string {
  const quoted = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;
  return [
    `curl "$BULKHEAD_URL/v1/jobs?wait=60"`,
    `-H "Authorization: Bearer $BULKHEAD_API_KEY"`,
    ...(tenant ? [`-H ${quoted(`Bulkhead-Tenant: ${tenant}`)}`] : []),
    `-d ${quoted(JSON.stringify(call))}`,
  ].join(" \\\n  ");
}

// JSON of nothing but strings is Python too.
export function forPython({ code, ...options }: Call): string {
  const named = Object.entries<unknown>(options).flatMap(([name, value]) =>
    value === undefined ? [] : `    ${name}=${JSON.stringify(value)},`,
  );
  return [
    "from bulkhead import Bulkhead",
    "",
    "result = Bulkhead().run(",
    `    ${JSON.stringify(code)},`,
    ...named,
    ")",
    'print(result.stdout, end="")',
  ].join("\n");
}
