// The labeller's own answers, latest first. Picking one opens it for correction.
import { gist } from "./cells.js";
import { $, element } from "./dom.js";

export function answerList(shown) {
  let drawn = null;
  const buttons = () => [...$("answers").querySelectorAll("button"), $("earlier")];
  const item = (line) =>
    element(
      "li",
      {},
      element(
        "button",
        { value: line.row_id },
        element("span", { className: line.label === null ? "chip skipped" : "chip", dir: "auto" }, shown(line.label)),
        element("span", { className: "gist", dir: "auto" }, line.note ? `✎ ${line.note}` : gist(line)),
      ),
    );
  $("answers").parentElement.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    buttons()[buttons().indexOf(event.target) + step]?.focus();
  };

  return ({ lines, total, correcting }) => {
    if (lines !== drawn) $("answers").replaceChildren(...lines.map(item));
    drawn = lines;
    $("no-answers").hidden = lines.length > 0;
    $("earlier").hidden = lines.length >= total;
    buttons().forEach((button) => (button.ariaCurrent = button.value === correcting?.row_id ? "true" : null));
  };
}
