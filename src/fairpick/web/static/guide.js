// The owner's instructions, which may change while the page is open.
import { call } from "./api.js";
import { $, write } from "./dom.js";

const REFRESH = 5000; // ms: about the time that one row takes

export function keepGuide(first) {
  let shown;
  function show(guide) {
    shown = guide;
    $("guide").hidden = !guide;
    $("guide-text").innerHTML = guide ?? ""; // the server's rendering, which lets no markup through
  }
  async function refresh() {
    // A request that fails needs no message, since the next one follows.
    const { guide = shown } = document.hidden ? {} : await call("project").catch(() => ({}));
    if (guide !== shown) {
      show(guide);
      $("guide").open = true;
      write("guide-news", "· just changed");
      $("guide").scrollIntoView({ block: "nearest" });
    }
    setTimeout(refresh, REFRESH);
  }

  show(first);
  $("guide").open = matchMedia("(min-width: 58rem)").matches;
  $("guide").ontoggle = () => $("guide").open || write("guide-news", "");
  setTimeout(refresh, REFRESH);
}
