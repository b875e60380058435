import { useStored } from "../../shell/useStored";
import { blankDraft, type Draft, type Editing } from "./draft";

/** Kept until it is sent or discarded. Each follow-up has a draft of its own. */
export function useDraft(slot: string, start: Partial<Draft>): Editing & { discard: () => void } {
  const [stored, store] = useStored<Partial<Draft>>(`draft.${slot}`);
  const draft = { ...blankDraft(), ...start, ...stored };
  return {
    draft,
    change: (changes) => store({ ...draft, ...changes }),
    discard: () => store(undefined),
  };
}
