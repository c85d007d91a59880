// The answer to a task with classes: a button and a code for each.
import { bestMatch, matches } from "./classes.js";
import { $, element, fill, write } from "./dom.js";

export function classChoices(classes, codes) {
  const list = $("choices");
  const isMany = codes[0].length > 1;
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
  $("answer-keys").append(element("kbd", {}, codes[0]), " to ", element("kbd", {}, codes.at(-1)));

  // Phones draw no scroll bar, so the classes that do not fit are counted.
  const outOfSight = new Set();
  const watcher = new IntersectionObserver(
    (entries) => {
      for (const { target, intersectionRatio } of entries) outOfSight[intersectionRatio < 0.9 ? "add" : "delete"](target);
      drawMore();
    },
    { root: list, threshold: 0.9 },
  );
  buttons.forEach((button) => watcher.observe(button));
  function drawMore() {
    const n = [...outOfSight].filter((button) => !button.hidden).length;
    $("more").hidden = !n;
    write("more", `↕ ${n} more`);
  }
  $("more").onclick = () => {
    const isAtEnd = list.scrollTop + list.clientHeight >= list.scrollHeight - 1;
    list.scrollTop = isAtEnd ? 0 : list.scrollTop + 0.7 * list.clientHeight;
    $("task").focus({ preventScroll: true });
  };

  return ({ draft, code, call, correcting }) => {
    const best = bestMatch(classes, draft);
    const chosen = call?.kind === "answer" ? call.body.label : correcting?.label;
    fill("search", draft);
    write("code", code && `${code}_`);
    buttons.forEach((button, i) => {
      button.hidden = !matches(classes[i], draft);
      button.classList.toggle("faint", !codes[i].startsWith(code));
      button.classList.toggle("best", classes[i] === best);
      button.classList.toggle("chosen", classes[i] === chosen);
    });
    drawMore();
  };
}
