// Tells the server that the labeller is still reading, or has gone.
import { send } from "./api.js";

const AFTER_CLOSING = 20; // seconds: long enough for a reload
const RENEWAL = 10_000;

/** `currentName()` is null while nobody is labelling. */
export function keepLease(currentName) {
  const renew = (seconds) => {
    const name = currentName();
    // A renewal that is lost does no harm: a late answer still counts unless someone else has had the row.
    if (name !== null) send("lease", { name, seconds }, { keepalive: true }).catch(() => {});
  };
  let isStirring = false;
  for (const type of ["keydown", "pointermove", "pointerdown", "scroll", "focusin"]) {
    addEventListener(type, () => (isStirring = true), { passive: true });
  }
  setInterval(() => {
    if (isStirring) renew();
    isStirring = false;
  }, RENEWAL);
  addEventListener("pagehide", () => renew(AFTER_CLOSING));
}
