// The owner's tables and bars.
import { count, element } from "./dom.js";

export function table(head, lines) {
  const line = ([first, ...rest]) =>
    element("tr", {}, element("th", { scope: "row", dir: "auto" }, first), ...rest.map((cell) => element("td", {}, cell)));
  const titles = element("tr", {}, ...head.map((title) => element("th", { scope: "col" }, title)));
  return element("table", {}, element("thead", {}, titles), element("tbody", {}, ...lines.map(line)));
}

export const withInterval = ({ value, interval }) => element("span", {}, value, " ", element("small", {}, interval));

function placed(className, from, to, ...children) {
  const node = element("div", { className }, ...children);
  node.style.left = `${100 * from}%`;
  if (to !== null) node.style.width = `${100 * (to - from)}%`;
  return node;
}

/** The interval that the verdict rests on, beside the range that meets the target. */
export function gauge({ decisive, limit }, words) {
  const high = decisive.high ?? 1;
  const top = limit.is_floor ? 1 : Math.max(2 * limit.bound, 1.1 * high) || 1;
  const at = (value) => Math.min(1, Math.max(0, value / top));
  const bound = `${limit.is_floor ? "minimum" : "limit"} ${words.limit}`;
  const { title, value, interval } = words.decisive;
  const caption = element("span", { className: "muted" }, title.toLowerCase(), interval && `, 95% interval ${interval}`);
  const line = placed("limit", at(limit.bound), null, element("span", {}, bound));
  line.classList.toggle("near-end", at(limit.bound) > 0.7);
  const bar = element(
    "div",
    { className: "gauge", role: "img", ariaLabel: `${title} ${value}, ${bound}` },
    limit.is_floor ? placed("allowed", at(limit.bound), 1) : placed("allowed", 0, at(limit.bound)),
    line,
    placed("interval", at(decisive.low ?? 0), at(high)),
    decisive.value === null ? "" : placed("estimate", at(decisive.value), null),
  );
  return [element("p", { className: "figure" }, element("strong", {}, value), " ", caption), bar];
}

/** The budget as one bar with its legend. `parts` has a class, a word and a count for each share. */
export function spending(parts) {
  const shares = parts.map(([className, , n]) => {
    const share = element("div", { className });
    share.style.flexGrow = n;
    return share;
  });
  const legend = parts.map(([className, word, n]) => element("li", {}, element("i", { className }), `${count(n)} ${word}`));
  return [element("div", { className: "spending" }, ...shares), element("ul", { className: "legend" }, ...legend)];
}
