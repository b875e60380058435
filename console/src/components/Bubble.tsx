import { Image, Link2 } from "lucide-react";
import type { ReactNode } from "react";
import type { Schemas } from "../api/client";
import { words } from "../text/format";

type Part = Schemas["Part"];

/** A message as a device might show it. Pictures are named, not fetched, since they are on other hosts. */
export function Bubble({
  parts,
  quote,
  isOwn,
  children,
}: {
  parts: Part[];
  /** What it is a reply to. */
  quote?: string;
  isOwn?: boolean;
  children?: ReactNode;
}) {
  return (
    <div className={isOwn ? "bubble own" : "bubble"}>
      {quote && <blockquote>{quote}</blockquote>}
      {parts.map((part, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: parts have no ids, and these hold no state
        <PartView key={index} part={part} />
      ))}
      {children}
    </div>
  );
}

function PartView({ part: { type, title, text, url, image_url, data } }: { part: Part }) {
  return (
    <div className="part" dir="auto">
      {image_url && (
        <p className="picture">
          <Image aria-label="Picture" role="img" />
          {image_url}
        </p>
      )}
      {title && <strong>{title}</strong>}
      {text && <p>{text}</p>}
      {url && <SafeLink url={url} />}
      {data != null && <code className="muted">{JSON.stringify(data)}</code>}
      {!(image_url || title || text || url || data) && <p className="muted">{words(type)} part</p>}
    </div>
  );
}

/** Any other scheme could run script, or start a program. */
function SafeLink({ url }: { url: string }) {
  return (
    <p className="address">
      <Link2 aria-hidden />
      {/^https?:\/\//i.test(url) ? (
        <a href={url} target="_blank" rel="noreferrer">
          {url}
        </a>
      ) : (
        url
      )}
    </p>
  );
}
