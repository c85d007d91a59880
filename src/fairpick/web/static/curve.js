// The model's quality against the budget spent. Only the marks are SVG, stretched to fit; the text is HTML, so it keeps its size.
import { count, element } from "./dom.js";

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** Round values that enclose the range. */
function ticks(least, most) {
  const rough = (most - least || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((times) => times * power >= rough);
  const first = Math.floor(least / step);
  return Array.from({ length: Math.max(2, Math.ceil(most / step) - first + 1) }, (_, i) => +((first + i) * step).toPrecision(6));
}

export function curve({ points, budget }) {
  const last = points.at(-1);
  if (!last) return [element("p", { className: "muted" }, "The curve appears once the model's quality can be measured.")];
  const ends = [...points.flatMap(({ value, low, high }) => [value, low, high]), last.rival_value].filter((end) => end !== null);
  const levels = ticks(Math.min(...ends), Math.max(...ends));
  const width = Math.max(budget, last.spent);
  const x = (spent) => (100 * spent) / width;
  const y = (value) => (100 * (levels.at(-1) - value)) / (levels.at(-1) - levels[0]);
  const path = (some, pick) => some.map((point) => `${x(point.spent)},${y(pick(point))}`).join(" ");
  const rule = (kind, value) => shape("line", { class: kind, x1: 0, x2: 100, y1: y(value), y2: y(value) });
  const pin = (className, left, top, text, title = "") => {
    const node = element("span", { className, title }, text);
    Object.assign(node.style, { left: `${left}%`, top: `${top}%` });
    return node;
  };
  const upper = path(points, ({ high }) => high ?? levels.at(-1));
  const lower = path([...points].reverse(), ({ low }) => low ?? levels[0]);
  const said = (point) => `${point.text} after ${count(point.spent)} answers`;
  const plot = element(
    "div",
    { className: "plot", role: "img", ariaLabel: `${last.title}: ${points.map(said).join("; ")}` },
    shape(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      ...levels.map((level) => rule("grid", level)),
      shape("polygon", { points: `${upper} ${lower}` }),
      last.rival_value === null ? "" : rule("rival", last.rival_value),
      shape("polyline", { points: path(points, ({ value }) => value) }),
    ),
    ...levels.map((level) => pin("level", 0, y(level), level.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 4 }))),
    ...ticks(0, width).filter((n) => n <= width && Number.isInteger(n)).map((n) => pin("spent", x(n), 100, count(n))),
    ...points.map((point) => pin("dot", x(point.spent), y(point.value), "", said(point))),
  );
  const key = (className, text) => element("li", {}, element("i", { className }), text);
  return [
    plot,
    element(
      "ul",
      { className: "legend" },
      key("labelled", `${last.title} (${last.higher_is_better ? "higher" : "lower"} is better)`),
      key("band", "95% interval"),
      last.rival_value === null ? "" : key("dashes", last.rival),
    ),
  ];
}
