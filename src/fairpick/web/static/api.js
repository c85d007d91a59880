// Calls to the server. The link's token moves from the address bar to this tab's storage.

function keepToken() {
  // Mail and chat programs add the full stop or bracket after a link to it.
  const token = location.hash.match(/^#([\w-]{32,})/)?.[1];
  if (!token) return false;
  sessionStorage.setItem("token", token);
  history.replaceState(null, "", location.pathname);
  return true;
}
keepToken();
addEventListener("hashchange", () => keepToken() && location.reload());

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
    this.mayPass = status === 0 || status >= 500;
  }
}

const UNREACHABLE = "The server cannot be reached.";

/** A GET, or with a body a POST. */
export async function send(path, body, options = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const post = body && {
    method: "POST",
    body: JSON.stringify(body),
    headers: { ...headers, "Content-Type": "application/json" },
  };
  const reply = await fetch(`api/${path}`, { headers, ...post, ...options }).catch(() => {
    throw new ApiError(0, UNREACHABLE);
  });
  if (reply.ok) return reply;
  const content = await reply.json().catch(() => ({}));
  throw new ApiError(reply.status, content.error ?? `The server failed (status ${reply.status}).`);
}

export async function call(path, body, options) {
  const reply = await send(path, body, options);
  return reply.json().catch(() => {
    throw new ApiError(0, UNREACHABLE);
  });
}
