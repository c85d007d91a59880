// The keyboard. A key that is held down acts once, and none is a shortcut in a field.
import { moveFocus } from "./desk.js";
import { $ } from "./dom.js";
import { isRowInSight } from "./sight.js";

/** The key by its place where the layout has no digit or Latin letter there, as in French or Russian. */
function keyOf({ key = "", code = "" }) {
  if (/^[\da-z?/]$/i.test(key) || key.length > 1) return key.toLowerCase();
  const place = code.match(/^Digit(\d)$/) ?? (/\p{L}/u.test(key) && code.match(/^Key([A-Z])$/));
  return place ? place[1].toLowerCase() : key;
}

export function listenToKeys(dispatch) {
  const shortcuts = $("shortcuts");
  shortcuts.checked = localStorage.getItem("shortcuts") !== "off";
  const showHints = () => document.body.classList.toggle("no-shortcuts", !shortcuts.checked);
  shortcuts.onchange = () => {
    localStorage.setItem("shortcuts", shortcuts.checked ? "on" : "off");
    showHints();
  };
  showHints();

  addEventListener("keydown", (event) => {
    if ($("desk").hidden || $("keys").open || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const key = keyOf(event);
    const isEnd = key === "enter" || key === "escape";
    if (event.repeat && (key === "enter" || (key === " " && event.target.matches("button")))) event.preventDefault();
    else if (event.target === $("note") && isEnd) {
      event.preventDefault();
      moveFocus({ target: "row" });
    } else if (key === "escape") dispatch({ type: "back" });
    else if (event.target.matches("input") || event.key.length > 1 || key === " ") return;
    else if (!$("number-form").hidden) $("number").focus(); // and the key then lands in it
    else if (shortcuts.checked) {
      event.preventDefault();
      if (!event.repeat) dispatch({ type: "key", key, text: event.key, isRowInSight: isRowInSight() });
    }
  });
}
