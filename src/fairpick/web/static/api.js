// Calls to the server. The link's token moves from the address bar to this tab's storage.

// The owner's is kept apart, so that opening the labellers' link in the same tab does not replace it.
const isOwnersPage = !location.pathname.endsWith("/");
const KEYS = isOwnersPage ? ["owner-token", "token"] : ["token"];
const token = () => KEYS.map((key) => sessionStorage.getItem(key)).find(Boolean);
const keep = (secret) => KEYS.forEach((key) => sessionStorage.setItem(key, secret));

function keepFromLink() {
  // Mail and chat programs add the full stop or bracket after a link to it.
  const secret = location.hash.match(/^#([\w-]{32,})/)?.[1];
  if (!secret) return false;
  keep(secret);
  history.replaceState(null, "", location.pathname);
  return true;
}
keepFromLink();
addEventListener("hashchange", () => keepFromLink() && location.reload());

/** A link that is opened in a new tab starts with empty storage, and must not carry the token: it could be copied. */
export function lendToken(links) {
  for (const link of links) {
    const ticket = crypto.getRandomValues(new Uint32Array(4)).join("-");
    link.search = `from=${ticket}`;
    const channel = new BroadcastChannel(ticket);
    channel.onmessage = () => channel.postMessage(token());
  }
}

// The ticket is worth nothing outside this browser, or once the tab that made it is closed.
const ticket = new URLSearchParams(location.search).get("from");
if (ticket) history.replaceState(null, "", location.pathname);
if (ticket && !token()) {
  const channel = new BroadcastChannel(ticket);
  await new Promise((resolve) => {
    channel.onmessage = ({ data }) => resolve(keep(data));
    channel.postMessage(null);
    setTimeout(resolve, 3000);
  });
}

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
  const headers = { Authorization: `Bearer ${token()}` };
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
