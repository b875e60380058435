import { type ComponentProps, type ReactNode, useId } from "react";

type Labelled = { label: string; hint?: ReactNode };
type Controlled<Value = string> = Labelled & { value: Value; onChange: (value: Value) => void };
type Wiring = { id: string; "aria-describedby": string | undefined };

export const USER_ID = {
  inputMode: "numeric",
  pattern: "[0-9]{1,20}",
  title: "A user's id, in digits",
} as const;
export const NAME = {
  pattern: "[a-z][a-z0-9_]{0,31}",
  title: "Lower-case letters, digits and underscores",
};
export const RATE = { type: "number", min: 1, step: 1, placeholder: "No limit" };

export function Field({
  label,
  hint,
  children,
}: Labelled & { children: (wiring: Wiring) => ReactNode }) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children({ id, "aria-describedby": hint ? `${id}-hint` : undefined })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Input({
  label,
  hint,
  onChange,
  ...rest
}: Controlled & Omit<ComponentProps<"input">, "onChange">) {
  return (
    <Field label={label} hint={hint}>
      {(wiring) => (
        <input
          autoComplete="off"
          {...wiring}
          {...rest}
          onChange={(event) => onChange(event.target.value)}
        />
      )}
    </Field>
  );
}

export function TextArea({
  label,
  hint,
  onChange,
  ...rest
}: Controlled & Omit<ComponentProps<"textarea">, "onChange">) {
  return (
    <Field label={label} hint={hint}>
      {(wiring) => (
        <textarea
          rows={3}
          dir="auto"
          {...wiring}
          {...rest}
          onChange={(event) => onChange(event.target.value)}
        />
      )}
    </Field>
  );
}

export type Choices<Value extends string> = readonly (readonly [value: Value, label: string])[];

/** Choices that are keyed by their values, as a list. */
export function choicesOf<Value extends string>(labels: Record<Value, string>): Choices<Value> {
  const choices: [Value, string][] = [];
  for (const value in labels) choices.push([value, labels[value]]);
  return choices;
}

type SelectProps<Value extends string> = Controlled<Value> & {
  choices: Choices<Value>;
  required?: boolean;
};

export function Select<Value extends string>({
  label,
  hint,
  choices,
  onChange,
  ...rest
}: SelectProps<Value>) {
  const choose = (index: number) => {
    const choice = choices[index];
    if (choice) onChange(choice[0]);
  };
  return (
    <Field label={label} hint={hint}>
      {(wiring) => (
        <select {...wiring} {...rest} onChange={(event) => choose(event.target.selectedIndex)}>
          {choices.map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function Check({ label, value, onChange }: Controlled<boolean>) {
  return (
    <label className="check">
      <input type="checkbox" checked={value} onChange={(event) => onChange(event.target.checked)} />
      {label}
    </label>
  );
}
