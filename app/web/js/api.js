const UNREACHABLE = "Inkseek is not answering. Check that the server is running.";

export class Problem extends Error {
  /** `status` is 0 if no answer came. `body` is the problem details, if the answer had any. */
  constructor(status, body) {
    super(body?.detail ?? (status ? `The server answered with status ${status}.` : UNREACHABLE));
    this.status = status;
    this.body = body;
    this.mayPass = status === 0 || status === 401 || status >= 500; // asking again may succeed
  }
}

export async function api(path, { method = "GET", query, json, form, signal } = {}) {
  const request = { method, signal, body: form };
  if (json) {
    request.body = JSON.stringify(json);
    request.headers = { "Content-Type": "application/json" };
  }
  let response, body;
  try {
    response = await fetch(query ? `${path}?${new URLSearchParams(query)}` : path, request);
    if (response.headers.get("Content-Type")?.includes("json") && response.status !== 204) {
      body = await response.json();
    }
  } catch {
    signal?.throwIfAborted();
    throw new Problem(0);
  }
  if (response.ok) return body;
  if (response.status === 401 && path !== "/session") window.dispatchEvent(new Event("signedout"));
  throw new Problem(response.status, body);
}

export const collectionPath = (name) => `/collections/${encodeURIComponent(name)}`;

export const adminPath = (name) => `/admin${collectionPath(name)}`;

/** Behind a proxy, the host that the server puts in a picture's address may not be the browser's. */
export function local(address) {
  const { pathname, search } = new URL(address);
  return pathname + search;
}
