import { useEffect, useState } from "react";
import { blankDraft, type Draft, type Editing } from "./draft";

function stored(name: string, begin: () => Draft): Draft {
  return { ...begin(), ...JSON.parse(localStorage.getItem(name) ?? "{}") };
}

/** Kept in this browser until it is sent or discarded. Each follow-up has a draft of its own. */
export function useDraft(slot: string, start: Partial<Draft>): Editing & { discard: () => void } {
  const name = `fanfare.draft.${slot}`;
  const begin = () => ({ ...blankDraft(), ...start });
  const [draft, setDraft] = useState(() => stored(name, begin));
  useEffect(() => {
    const followOtherTabs = (event: StorageEvent) =>
      event.key === name && setDraft(stored(name, begin));
    addEventListener("storage", followOtherTabs);
    return () => removeEventListener("storage", followOtherTabs);
  });
  return {
    draft,
    change(changes) {
      const next = { ...draft, ...changes };
      setDraft(next);
      localStorage.setItem(name, JSON.stringify(next));
    },
    discard() {
      setDraft(begin());
      localStorage.removeItem(name);
    },
  };
}
