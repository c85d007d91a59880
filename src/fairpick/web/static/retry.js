// A call that is repeated, unchanged, until the server has answered it.
import { call } from "./api.js";
import { $, showTrouble, sleep } from "./dom.js";

const TIMEOUT = 10_000;
const LONGEST_WAIT = 8000;

/** `consequence` is shown meanwhile. A refusal is thrown, since to repeat it would not help. */
export async function insist(path, body, consequence = "") {
  for (let wait = 1000; ; wait = Math.min(2 * wait, LONGEST_WAIT)) {
    try {
      const reply = await call(path, body, { signal: AbortSignal.timeout(TIMEOUT) });
      showTrouble("");
      return reply;
    } catch (error) {
      const isLockedOut = error.status === 401;
      showTrouble(error.mayPass || isLockedOut ? `${consequence} ${error.message}`.trim() : "");
      $("retry").hidden = !error.mayPass;
      if (!error.mayPass) throw error;
      await Promise.race([sleep(wait), new Promise((resolve) => ($("retry").onclick = resolve))]);
    }
  }
}
