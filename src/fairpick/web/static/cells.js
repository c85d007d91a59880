// One row, laid out to be read.
import { $, element } from "./dom.js";

const LONG = 70; // characters
// A column that was long once stays wide, so that the eye finds each column in the same place.
const longColumns = new Set();

export function fields({ cells }) {
  cells.forEach(([name, text]) => (text?.length > LONG || text?.includes("\n")) && longColumns.add(name));
  return cells.map(([name, text]) =>
    element(
      "div",
      { className: longColumns.has(name) ? "long" : "" },
      element("dt", { dir: "auto" }, name),
      element("dd", { dir: "auto", className: text ? "" : "blank" }, text || "blank"),
    ),
  );
}

export function showCells(row) {
  $("cells").replaceChildren(...fields(row));
  $("row-id").textContent = row.row_id;
  // Two rows may look alike: a brief fade shows that this is another.
  if (!matchMedia("(prefers-reduced-motion)").matches) $("cells").animate({ opacity: [0.45, 1] }, 140);
}

/** A line by which to know a row again: its long text if it has one, or else its first cells. */
export function gist({ cells }, length = 120) {
  const texts = cells.map(([, text]) => text).filter(Boolean);
  const line = texts.find((text) => text.length > LONG) ?? texts.slice(0, 8).join(" · ");
  return line.length > length ? `${line.slice(0, length)}…` : line;
}
