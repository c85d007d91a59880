// The labeller's own answers, latest first. Picking one opens it for correction.
import { gist } from "./cells.js";
import { $, element } from "./dom.js";

const PAGE = 10;

export function answerList({ fetchPage, shown, open }) {
  let lines = [];
  let total = 0;
  let wanted = PAGE;

  function draw() {
    const items = lines.map((line) =>
      element(
        "li",
        {},
        element(
          "button",
          { onclick: () => open(line), value: line.row_id },
          element("span", { className: line.label === null ? "chip skipped" : "chip", dir: "auto" }, shown(line.label)),
          element("span", { className: "gist", dir: "auto" }, gist(line)),
        ),
      ),
    );
    $("answers").replaceChildren(...items);
    $("no-answers").hidden = lines.length > 0;
    $("earlier").hidden = lines.length >= total;
  }

  async function load(offset) {
    const page = await fetchPage(offset, PAGE);
    lines = [...lines.slice(0, offset), ...page.answers];
    total = page.total;
    wanted = offset + PAGE;
    draw();
  }

  const buttons = () => [...$("answers").querySelectorAll("button"), $("earlier")];
  $("earlier").onclick = async () => {
    const offset = lines.length;
    await load(offset);
    buttons()[offset]?.focus();
  };
  $("answers").parentElement.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    buttons()[buttons().indexOf(event.target) + step]?.focus();
  };

  return {
    reload: () => load(0),
    focus: () => buttons()[0].focus(),
    add(line, newTotal) {
      lines = [line, ...lines.filter((other) => other.row_id !== line.row_id)].slice(0, wanted);
      total = newTotal;
      draw();
    },
    mark(rowId) {
      buttons().forEach((button) => (button.ariaCurrent = button.value === rowId ? "true" : null));
    },
  };
}
