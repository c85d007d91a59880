// The keyboard. A key that is held down acts once.
import { $ } from "./dom.js";

/** The key by its place where the layout has no digit or Latin letter there, as in French or Russian. */
function keyOf({ key = "", code = "" }) {
  if (/^[\da-z?/]$/i.test(key) || key.length > 1) return key.toLowerCase();
  const place = code.match(/^Digit(\d)$/) ?? (/\p{L}/u.test(key) && code.match(/^Key([A-Z])$/));
  return place ? place[1].toLowerCase() : key;
}

export function listenToKeys({ isActive, actions, press }) {
  const shortcuts = $("shortcuts");
  shortcuts.checked = localStorage.getItem("shortcuts") !== "off";
  const showHints = () => document.body.classList.toggle("no-shortcuts", !shortcuts.checked);
  shortcuts.onchange = () => {
    localStorage.setItem("shortcuts", shortcuts.checked ? "on" : "off");
    showHints();
  };
  showHints();

  addEventListener("keydown", (event) => {
    if (!isActive() || $("keys").open || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const key = keyOf(event);
    if (event.repeat) {
      if (key === "enter") event.preventDefault(); // it would click the focused button again and again
      return;
    }
    const isTyping = event.target === $("search") || (event.target === $("number") && $("number").value !== "");
    if (key !== "escape" && (isTyping || !shortcuts.checked)) return;
    if (Object.hasOwn(actions, key)) {
      event.preventDefault();
      actions[key]();
    } else if (press(key)) event.preventDefault();
  });
}
