// The owner's tables and bars.
import { count, element, percent } from "./dom.js";

export function table(head, lines) {
  const cell = (content, i) => {
    const node = element("td", {}, content);
    node.dataset.title = head[i + 1];
    return node;
  };
  const line = ([first, ...rest]) => element("tr", {}, element("th", { scope: "row", dir: "auto" }, first), ...rest.map(cell));
  const titles = element("tr", {}, ...head.map((title) => element(title ? "th" : "td", { scope: "col" }, title)));
  return element("table", {}, element("thead", {}, titles), element("tbody", {}, ...lines.map(line)));
}

export const withInterval = ({ value, interval }) => element("span", {}, value, " ", element("small", {}, interval));

function placed(className, from, to, ...children) {
  const node = element("div", { className }, ...children);
  node.style.left = `${100 * from}%`;
  if (to !== null) node.style.width = `${100 * (to - from)}%`;
  return node;
}

/** The interval that a verdict rests on, beside the range that meets the target. */
function gauge({ decisive, limit }, { title, value, interval, side, ...said }, isOneOfMany) {
  const high = decisive.high ?? 1;
  const top = limit.is_floor ? 1 : Math.max(2 * limit.bound, 1.1 * high) || 1;
  const at = (value) => Math.min(1, Math.max(0, value / top));
  const bound = `${side} ${said.limit}`;
  const caption = element("span", { className: "muted" }, title, interval && `, 95% interval ${interval}`);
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
  const own = isOneOfMany ? badge(said) : "";
  return [element("p", { className: "figure" }, element("strong", {}, value), " ", caption, " ", own), bar];
}

export const gauges = ({ verdicts, words }) =>
  verdicts.flatMap((verdict, i) => gauge(verdict, words.targets[i], verdicts.length > 1));

export const badge = ({ label, tone }) => element("span", { className: `badge ${tone}` }, label);

/** What the model achieves, and then each caution, a line each. */
export function remarks({ achievement, cautions, targets }) {
  const groups = new Set(targets.flatMap(({ apart, compared }) => [apart, compared]).filter(Boolean));
  return [
    element("li", { className: "achievement" }, achievement),
    ...cautions.map((text) => element("li", { className: "caution" }, text)),
    ...[...groups].map((text) => element("li", { className: "muted" }, text)),
  ];
}

export function meter(share) {
  if (share === null || share === undefined) return "–";
  return element("span", { className: "meter" }, element("span", { className: "track" }, placed("fill", 0, share)), percent(share));
}

/** A bar for each group: its share that gets the class `shown`, or its mean. A tick marks where it was `before`. */
export function selectionBars(groups, before, shown) {
  const size = ({ given, mean, rows }) => (given ? given[shown] / rows : mean);
  const sizes = [0, ...[...groups, ...(before ?? [])].map(size)];
  const [least, most] = [Math.min(...sizes), Math.max(...sizes)];
  const top = groups[0].given ? Math.min(1, Math.ceil(4 * most + 0.01) / 4) : most;
  const at = (value) => (value - least) / (top - least || 1);
  const counted = ({ given, rows }) => (given ? ` ${count(given[shown])} of ${count(rows)}` : ` ${count(rows)} rows`);
  return groups.flatMap((group, i) => [
    element("dt", { dir: "auto" }, group.group),
    element(
      "dd",
      { className: "track" },
      placed("fill", at(Math.min(0, size(group))), at(Math.max(0, size(group)))),
      before?.[i] ? placed("before", at(size(before[i])), null) : "",
    ),
    element(
      "dd",
      {},
      element("strong", {}, group.text ?? percent(size(group), 1)),
      element("small", {}, group.weighted ? " weighted" : counted(group)),
    ),
  ]);
}

/** A question's finding, and a bar for each estimate with its 95% interval. */
export function conclusion({ sentence, notes, estimates, shown, is_difference }) {
  const known = estimates.filter(({ value }) => value !== null);
  const ends = [0, ...known.flatMap(({ low, high }) => [1.1 * low, 1.1 * high])];
  const at = (value) => (value - Math.min(...ends)) / (Math.max(...ends) - Math.min(...ends) || 1);
  const line = ({ group, value, low, high }) => [
    element("dt", { dir: "auto" }, group),
    element(
      "dd",
      { className: "track" },
      placed("fill", at(Math.min(0, value)), at(Math.max(0, value))),
      placed("reach", at(low), at(high)),
      is_difference ? placed("before", at(0), null) : "",
    ),
    element("dd", {}, element("strong", {}, shown[group].split(" (")[0])),
    element("dd", { className: "ends" }, element("small", {}, shown[group].match(/\((.*)\)/)[1])),
  ];
  const remark = (text) => element("p", { className: "muted" }, text);
  const zero = is_difference ? " The upright line marks a difference of zero." : "";
  const key = known.length ? [`Each bar is an estimate, and its thin line is the 95% interval.${zero}`] : [];
  return [element("p", {}, sentence), element("dl", { className: "bars" }, ...known.flatMap(line)), ...[...key, ...notes].map(remark)];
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
