import { MutationCache, QueryClient } from "@tanstack/react-query";
import { Failure } from "./client";
import { onKeyChange } from "./key";

export const queryClient: QueryClient = new QueryClient({
  defaultOptions: {
    queries: {
      networkMode: "always",
      retry: (failures, error) => failures < 1 && !(error instanceof Failure && error.isRefusal),
    },
    // By default a write that is made offline waits, and goes out whenever the network returns.
    mutations: { networkMode: "always" },
  },
  mutationCache: new MutationCache({
    onSettled: () =>
      void queryClient.invalidateQueries({ predicate: (query) => !query.meta?.isCostly }),
  }),
});

onKeyChange(() => queryClient.clear());
