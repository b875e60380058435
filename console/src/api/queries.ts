// Reads that more than one screen makes.

import { type UseInfiniteQueryResult, useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { api, type Broadcast, body, byId } from "./client";

export const LIVE_MS = 1000;
export const SLOW_MS = 5000;

type Page<T> = { items: T[]; next_cursor?: string | null };
export type Pages<T> = UseInfiniteQueryResult<T[]>;

/** A list that grows by a page at a time. */
export function usePages<T>(
  key: unknown[],
  read: (cursor: string | undefined) => Promise<Page<T>>,
  enabled = true,
): Pages<T> {
  return useInfiniteQuery({
    queryKey: key,
    queryFn: ({ pageParam }) => read(pageParam || undefined),
    initialPageParam: "",
    getNextPageParam: (page) => page.next_cursor,
    select: ({ pages }) => pages.flatMap((page) => page.items),
    enabled,
  });
}

export function isUnfinished({ state, progress }: Broadcast): boolean {
  const states = ["scheduled", "planning", "sending", "paused", "live"];
  return states.includes(state) || (progress?.pending ?? 0) > 0;
}

export function useBroadcast(id: string, isLive = false) {
  return useQuery({
    queryKey: ["broadcast", id],
    queryFn: () => body(api.GET("/v1/broadcasts/{id}", byId(id))),
    refetchInterval: ({ state }) =>
      isLive && state.data !== undefined && (isUnfinished(state.data) ? LIVE_MS : SLOW_MS),
  });
}

export function useLists() {
  return usePages(["lists"], (cursor) =>
    body(api.GET("/v1/lists", { params: { query: { cursor, limit: 100 } } })),
  );
}

export function useList(id: string) {
  return useQuery({
    queryKey: ["list", id],
    queryFn: () => body(api.GET("/v1/lists/{id}", byId(id))),
    enabled: id !== "",
  });
}

export function useCategories() {
  return usePages(["categories"], (cursor) =>
    body(api.GET("/v1/categories", { params: { query: { cursor, limit: 100 } } })),
  );
}

export function useHealth() {
  return useQuery({
    queryKey: ["health"],
    queryFn: () => body(api.GET("/v1/health")),
    refetchInterval: 2 * LIVE_MS,
  });
}
