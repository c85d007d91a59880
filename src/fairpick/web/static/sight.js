// What is on screen of the row, which matters on a phone and at a high zoom.
import { $, write } from "./dom.js";

// The share of the screen's height up to which the answers are pinned to it. A number's field may take more, since a
// phone's keyboard leaves only half of the screen. Beside the row they hide nothing, and need only fit.
const MOST_PINNED = { classes: 0.3, numbers: 0.45, beside: 0.7 };
const LINE = 24; // pixels: one line of text
const box = (id) => $(id).getBoundingClientRect();
const areAnswersBeside = () => box("actions").left > box("task").left + LINE;

/** Where the part of the screen that shows the row ends. */
function lowerEdge() {
  return areAnswersBeside() ? innerHeight : Math.min(innerHeight, box("actions").top, box("answer").top);
}

/** Answers that are not pinned count as part of the row, since one must scroll past it to reach them. */
export function isRowInSight() {
  const end = Math.max(box("cells").bottom, $("sheet").classList.contains("unpinned") ? box("answer").bottom : 0);
  return end > LINE && box("cells").top < lowerEdge() - LINE;
}

/** Scrolls to the top of the page, or to the row if that would give over a quarter of the screen to other things. */
export function revealRow() {
  const top = scrollY + box("sheet").top;
  scrollTo(0, top > innerHeight / 4 ? top : 0);
}

function measure() {
  const kind = areAnswersBeside() ? "beside" : $("number-form").hidden ? "classes" : "numbers";
  $("sheet").classList.toggle("unpinned", box("answer").height > MOST_PINNED[kind] * innerHeight);
  document.documentElement.style.scrollPaddingBottom = `${box("actions").height}px`; // so that it hides no focused control

  const edge = lowerEdge();
  const cells = [...$("cells").querySelectorAll("dd")].map((cell) => cell.getBoundingClientRect());
  const below = cells.filter(({ top }) => top + LINE > edge).length;
  $("more").hidden = !cells.some(({ bottom }) => bottom > edge + 1);
  $("more").parentElement.style.bottom = `${innerHeight - edge}px`;
  write("more", below > 1 ? `↓ ${below} more columns` : "↓ More of this row");
}

/** Keeps the answers from hiding the row, and says how much of the row lies below the screen's edge. */
export function watchSight() {
  const watcher = new ResizeObserver(() => requestAnimationFrame(measure));
  for (const id of ["desk", "cells", "answer", "actions"]) watcher.observe($(id));
  for (const type of ["scroll", "resize"]) addEventListener(type, measure);
  $("more").onclick = () => {
    scrollBy(0, lowerEdge() - 2 * LINE);
    $("task").focus({ preventScroll: true });
  };
}
