// The answer to a task with classes: a button and a key for each.
import { $, element } from "./dom.js";

/** 1 to 9, or two digits if there are more classes. Classes that are small numbers are their own keys. */
function keysOf(classes) {
  const width = classes.length <= 9 || classes.every((name) => /^\d$/.test(name)) ? 1 : 2;
  const areNumbers = classes.every((name) => /^(0|[1-9]\d?)$/.test(name) && name.length <= width);
  return classes.map((name, i) => (areNumbers ? name : String((i + 1) % 100)).padStart(width, "0"));
}

export function classChoices(classes, answer) {
  const keys = keysOf(classes);
  const search = $("search");
  const isMany = keys[0].length > 1;
  let typed = "";

  function click({ detail: clicks }, name) {
    // After a click the button must not keep the focus, or the space bar, meant to scroll, would answer.
    if (clicks) $("task").focus({ preventScroll: true });
    if (clicks < 2) answer(name);
  }
  const buttons = classes.map((name, i) =>
    element(
      "button",
      { onclick: (event) => click(event, name), ariaKeyShortcuts: isMany ? null : keys[i] },
      element("kbd", { ariaHidden: "true" }, keys[i]),
      element("span", { dir: "auto" }, name),
    ),
  );
  $("choices").append(...buttons);
  $("choices").classList.toggle("many", isMany);
  $("choices").hidden = false;
  search.hidden = !isMany;
  $("answer-keys").append(element("kbd", {}, keys[0]), " to ", element("kbd", {}, keys.at(-1)));

  const wanted = () => search.value.trim().toLowerCase();
  const fits = (name) => name.toLowerCase().includes(wanted());
  const best = () => wanted() && (classes.find((name) => name.toLowerCase() === wanted()) ?? classes.find(fits));

  function draw() {
    const favourite = best();
    buttons.forEach((button, i) => {
      button.hidden = !fits(classes[i]);
      button.classList.toggle("faint", !keys[i].startsWith(typed));
      button.classList.toggle("best", classes[i] === favourite);
    });
  }
  search.oninput = draw;
  search.onkeydown = (event) => {
    if (event.key === "Enter" && !event.repeat && !event.isComposing && best()) answer(best());
  };

  return {
    question: "Which class is this row?",
    reset(standing) {
      typed = search.value = "";
      draw();
      this.mark(standing);
    },
    mark(label) {
      buttons.forEach((button, i) => button.classList.toggle("chosen", classes[i] === label));
    },
    focus() {
      // Whoever answers by the buttons or the search stays there.
      if (!$("answer").contains(document.activeElement)) $("task").focus({ preventScroll: true });
    },
    /** Whether the key was one of ours. Before the row `isSeen`, a digit is a slip and must not start a code. */
    press(key, isSeen) {
      if (key === "/" && isMany) search.focus();
      else if (!/^\d$/.test(key)) return false;
      else if (isSeen) {
        typed += key;
        const chosen = classes[keys.indexOf(typed)];
        if (chosen !== undefined || !keys.some((each) => each.startsWith(typed))) typed = "";
        draw();
        if (chosen !== undefined) answer(chosen);
      }
      return true;
    },
  };
}
