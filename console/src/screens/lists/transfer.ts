// The latest upload. It is kept outside its screen, so that it can be left and come back to.

import { skipToken, useQuery } from "@tanstack/react-query";
import { queryClient } from "../../api/cache";
import type { Schemas } from "../../api/client";
import { type Choices, upload } from "./file";

type Transfer = { share?: number; list?: Schemas["UploadedList"]; error?: Error };

const queryKey = ["transfer"];

export function useTransfer(): Transfer {
  const gcTime = Number.POSITIVE_INFINITY;
  return useQuery<Transfer>({ queryKey, queryFn: skipToken, gcTime }).data ?? {};
}

export function setTransfer(transfer: Transfer): void {
  queryClient.setQueryData(queryKey, transfer);
}

/** Whether the list was stored. */
export async function transfer(file: File, choices: Choices): Promise<boolean> {
  const warn = (event: Event) => event.preventDefault();
  addEventListener("beforeunload", warn);
  setTransfer({ share: 0 });
  const outcome: Transfer = await upload(file, choices, (share) => setTransfer({ share })).then(
    (list) => ({ list }),
    (error: Error) => ({ error }),
  );
  removeEventListener("beforeunload", warn);
  setTransfer(outcome);
  void queryClient.invalidateQueries({ queryKey: ["lists"] });
  return !outcome.error;
}
