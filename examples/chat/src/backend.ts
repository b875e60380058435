// The page's three calls to its own backend. Everything else goes straight to Fanfare.

async function call<Reply>(method: "GET" | "POST", path: string): Promise<Reply> {
  const response = await fetch(path, { method });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export function fetchSettings() {
  return call<{ deviceUrl: string }>("GET", "/api/settings");
}

export async function fetchToken(userId: string) {
  const { token } = await call<{ token: string }>("POST", `/api/token?user=${userId}`);
  return token;
}

export function startMassSend() {
  return call<{ id: string }>("POST", "/api/mass-send");
}
