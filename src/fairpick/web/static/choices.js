// The answer to a task with classes: a button and a code for each.
import { bestMatch, matches } from "./classes.js";
import { $, element, fill, write } from "./dom.js";

export function classChoices(classes, codes) {
  const list = $("choices");
  const isMany = codes[0].length > 1;
  const sorted = [...codes].sort();
  const buttons = classes.map((name, i) =>
    element(
      "button",
      { value: name, ariaKeyShortcuts: isMany ? null : codes[i] },
      element("kbd", { ariaHidden: "true" }, codes[i]),
      element("span", { dir: "auto" }, name),
    ),
  );
  list.append(...buttons);
  list.classList.toggle("many", isMany);
  list.hidden = false;
  $("search-form").hidden = !isMany;
  $("answer-keys").append(element("kbd", {}, sorted[0]), " to ", element("kbd", {}, sorted.at(-1)));

  return ({ draft, code, call, correcting }) => {
    const best = bestMatch(classes, draft);
    const chosen = call?.kind === "answer" ? call.body.label : correcting?.label;
    fill("search", draft);
    write("code", code && code.padEnd(2, "_"));
    write("no-match", draft.trim() && best === undefined ? `No class matches “${draft.trim()}”. Clear the search to see them all.` : "");
    buttons.forEach((button, i) => {
      button.hidden = !matches(classes[i], draft);
      button.classList.toggle("faint", !codes[i].startsWith(code));
      button.classList.toggle("best", classes[i] === best);
      button.classList.toggle("chosen", classes[i] === chosen);
    });
  };
}
