import { type ReactNode, useEffect, useId, useRef } from "react";

type ScreenProps = {
  title: string;
  above?: ReactNode;
  about?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
};

export function Screen({ title, above, about, actions, children }: ScreenProps) {
  const heading = useRef<HTMLHeadingElement>(null);
  // A keyboard or a screen reader then starts from the top of the new screen.
  useEffect(() => heading.current?.focus(), []);
  return (
    <>
      <title>{`${title} · Fanfare`}</title>
      <header className="screen-head">
        <div className="grow">
          {above && <p className="above">{above}</p>}
          <h1 ref={heading} tabIndex={-1} dir="auto">
            {title}
          </h1>
          {about && <p className="about">{about}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      <div className="stack">{children}</div>
    </>
  );
}

type CardProps = { title: string; actions?: ReactNode; isFlush?: boolean; children: ReactNode };

export function Card({ title, actions, isFlush, children }: CardProps) {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {actions}
      </header>
      <div className={isFlush ? "flush" : "card-body"}>{children}</div>
    </section>
  );
}

export function Figure({ label, value, note }: { label: string; value: string; note?: string }) {
  return (
    <div className="figure">
      <dt>{label}</dt>
      <dd>
        {value}
        {note && <small>{note}</small>}
      </dd>
    </div>
  );
}

export function Fact({ label, children }: { label: string; children: ReactNode }) {
  if (!children) return null;
  return (
    <div>
      <dt>{label}</dt>
      <dd>{children}</dd>
    </div>
  );
}
