import { skipToken, useQuery } from "@tanstack/react-query";
import { api, body, type Schemas } from "../../api/client";
import { useSettled } from "./useSettled";

/** The exact size of an audience. All users have none. */
export function useCount(audience: Schemas["Audience"] | null) {
  return useQuery({
    queryKey: ["count", audience],
    queryFn:
      audience && !audience.all
        ? ({ signal }) => body(api.POST("/v1/audiences/count", { body: { audience }, signal }))
        : skipToken,
    enabled: useSettled(audience),
    select: ({ count }) => count,
    refetchOnWindowFocus: false,
    meta: { isCostly: true },
  });
}
