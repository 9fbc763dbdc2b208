export const connectionErrorMessage = "kappa view does not answer. Is it still running?";

/** Requests `path` from `kappa view`, with the token from the page's URL. */
export async function fetchJson<Result>(
  path: string,
  query: Record<string, string>,
): Promise<Result> {
  const token = new URLSearchParams(location.search).get("token") ?? "";
  const response = await fetch(`${path}?${new URLSearchParams({ ...query, token })}`);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Returns a function that runs `job`. Calls made while it runs are merged into one more run. */
export function coalesceCalls(
  job: () => Promise<void>,
  onError: (message: string) => void,
): () => void {
  let isRunning = false;
  let isPending = false;
  return async () => {
    isPending = true;
    if (isRunning) return;
    isRunning = true;
    while (isPending) {
      isPending = false;
      await job().catch(() => onError(connectionErrorMessage));
    }
    isRunning = false;
  };
}
