import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";

import { signInWithKey } from "../session";
import { answersIn } from "../ui/action";
import { Field } from "../ui/fields";
import { Failure } from "../ui/states";

export function SignIn({ reason }: { reason: Error | null }): ReactNode {
  const { mutate, error, isPending } = useMutation({ mutationFn: signInWithKey });
  const problem = error ?? reason;
  return (
    <main className="sign-in">
      <title>Sign in · Bulkhead</title>
      <h1 className="brand">Bulkhead</h1>
      {problem && <Failure error={problem} />}
      <p>
        Run <code>bulkhead console</code> for a link that signs you in, or give an API key. The
        browser does not keep it.
      </p>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          mutate(answersIn(event.currentTarget).text("key"));
        }}
      >
        <Field label="API key" name="key" type="password" required />
        <button className="primary" aria-busy={isPending}>
          Sign in
        </button>
      </form>
    </main>
  );
}
