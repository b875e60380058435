import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useEffect, useId, useRef } from "react";
import { Failed } from "./states";

type Props = {
  title: string;
  /** On the button that does it. */
  verb: string;
  isDangerous?: boolean;
  isReady?: boolean;
  action: () => Promise<unknown>;
  onClose: () => void;
  children: ReactNode;
};

/** A dialog that says what will happen, does it once, and stays open if that fails. */
export function Confirm({
  title,
  verb,
  isDangerous,
  isReady = true,
  action,
  onClose,
  children,
}: Props) {
  const [dialog, heading, id] = [
    useRef<HTMLDialogElement>(null),
    useRef<HTMLHeadingElement>(null),
    useId(),
  ];
  const close = () => dialog.current?.close();
  const { mutate, isPending, error } = useMutation({ mutationFn: action, onSuccess: close });
  useEffect(() => {
    dialog.current?.showModal();
    // Not the button, so that a held Enter key cannot confirm.
    heading.current?.focus();
  }, [dialog, heading]);
  return (
    <dialog
      ref={dialog}
      aria-labelledby={id}
      onClose={onClose}
      onCancel={(event) => isPending && event.preventDefault()}
    >
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          if (isReady && !isPending) mutate();
        }}
      >
        <h2 id={id} ref={heading} tabIndex={-1}>
          {title}
        </h2>
        {children}
        <Failed error={error} />
        <footer className="row">
          <button type="button" disabled={isPending} onClick={close}>
            Go back
          </button>
          <button
            type="submit"
            className={isDangerous ? "danger" : "primary"}
            disabled={isPending || !isReady}
          >
            {verb}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
