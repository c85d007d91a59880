// A link cannot carry the token in a header, so this shell fetches the report and becomes it.
import { send } from "./api.js";
import { $ } from "./dom.js";

try {
  const reply = await send("owner/files/report.html");
  const report = new DOMParser().parseFromString(await reply.text(), "text/html");
  document.documentElement.replaceWith(report.documentElement);
} catch (error) {
  $("waiting").textContent = error.message;
}
