// A button that changes something, and the dialog in which it asks first or says what went wrong.
import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useEffect, useId, useRef, useState } from "react";

import { queries, type Role, useAccess } from "../api";
import { Failure } from "./states";

export interface Answers {
  text: (name: string) => string;
  file: (name: string) => File;
}

export function answersIn(form?: HTMLFormElement): Answers {
  const data = new FormData(form);
  return {
    text: (name) => (data.get(name) as string | null) ?? "",
    file: (name) => data.get(name) as File,
  };
}

/** It is not shown to a role below `least`. With a `title` it asks first, and shows `children`. */
export function Action(props: {
  label: string;
  run: (answers: Answers) => Promise<unknown>;
  least?: Role;
  title?: string;
  kind?: "primary" | "danger";
  children?: ReactNode;
}): ReactNode {
  const { label, title, kind } = props;
  const [isAsking, setAsking] = useState(false);
  const { mutate, reset, isPending, error } = useMutation({
    mutationFn: props.run,
    onSuccess: () => {
      setAsking(false);
      void queries.invalidateQueries();
    },
  });
  if (!useAccess().may(props.least ?? "runner")) return null;

  const start = (form?: HTMLFormElement): void => {
    if (!isPending) mutate(answersIn(form));
  };
  const close = (): void => {
    setAsking(false);
    if (!isPending) reset();
  };
  const press = (): void => {
    if (title) setAsking(true);
    else start();
  };
  return (
    <>
      <button type="button" className={kind} aria-busy={isPending} onClick={press}>
        {label}
      </button>
      {(isAsking || error) && (
        <Dialog title={title ?? label} close={close}>
          <form
            onSubmit={(event) => {
              event.preventDefault();
              start(event.currentTarget);
            }}
          >
            {props.children}
            {error && <Failure error={error} />}
            <div className="actions">
              <button type="button" onClick={close}>
                Close
              </button>
              <button
                className={kind === "danger" ? "primary danger" : "primary"}
                aria-busy={isPending}
              >
                {label}
              </button>
            </div>
          </form>
        </Dialog>
      )}
    </>
  );
}

export function Dialog(props: {
  title: string;
  close: () => void;
  children: ReactNode;
}): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    dialog.current?.showModal();
    return () => opener?.focus();
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={props.close}>
      <h2 id={id}>{props.title}</h2>
      {props.children}
    </dialog>
  );
}
