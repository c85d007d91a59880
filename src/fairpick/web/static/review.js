// The review shows one row at a time, disputed ones first.
// It is fetched only on request, because the project records which labels the owner was shown as doubtful.
import { call } from "./api.js";
import { fields, gist } from "./cells.js";
import { $, attempt, counted, element, write } from "./dom.js";
import { badge } from "./figures.js";
import { MARKS, spelled } from "./number.js";

const GLANCE = 300; // ms: a click that comes sooner was meant for the row before
const REASONS = {
  disputed: { label: "disputed", tone: "bad" },
  wild: { label: "far from all others", tone: "unsure" },
  doubtful: { label: "doubtful", tone: "unsure" },
};

let project, onChange;
let review = null;
let disputed = 0; // by the latest counts, which may be newer than the review
let shown = { row: null, at: 0 };

export const acting = () => ({ name: $("acting").value.trim() || null });

const text = (label) => (label === null ? "skip" : typeof label === "number" ? spelled(+label.toPrecision(12)) : label);
const open = () => review.rows.filter(({ row_id }) => !review.rulings.some((ruling) => ruling.row_id === row_id));
const act = (action) => attempt($("review"), $("review-note"), action).then(drawCount);

function settle(row, label) {
  if (performance.now() - shown.at < GLANCE) return;
  act(async () => {
    const body = { ...acting(), ...MARKS, row_id: row.row_id, label, note: $("ruling-note").value };
    Object.assign(review, await call("owner/settle", body));
    draw();
    await onChange();
  });
}

function choices(row) {
  const button = (label, caption) => element("button", { type: "button", dir: "auto", onclick: () => settle(row, label) }, caption);
  const given = new Set([row.label, ...row.answers.map(({ label }) => label)].filter((label) => label !== null));
  const labels = project.classes.length ? project.classes : [...given];
  const buttons = labels.map((label) => button(label, label === row.label ? `Keep ${text(label)}` : text(label)));
  const field = element("input", { inputMode: "decimal", ariaLabel: "Another number", placeholder: "Another number", required: true });
  const onsubmit = (event) => (event.preventDefault(), settle(row, field.value));
  const typed = element("form", { className: "inline", onsubmit }, field, element("button", {}, "Save"));
  return [...buttons, project.classes.length ? "" : typed, button(null, "Cannot tell")];
}

function drawRow(row) {
  shown = { row, at: performance.now() };
  $("case").hidden = !row;
  if (!row) return;
  const said = (who, label, note) =>
    element("li", {}, element("bdi", { className: "muted" }, who), " ", element("strong", { dir: "auto" }, label), note ? element("q", { dir: "auto" }, note) : "");
  const expected = typeof row.expected === "number" ? +row.expected.toPrecision(3) : row.expected;
  $("case-title").replaceChildren(badge(REASONS[row.reason]), " ", element("small", {}, row.row_id));
  $("case-cells").replaceChildren(...fields(row));
  $("case-answers").replaceChildren(
    ...row.answers.map(({ name, label, note }) => said(name ?? "(no name)", text(label), note)),
    row.answers.length ? "" : said("Came with the data", text(row.label)),
    expected === null ? "" : said("The model expects", text(expected)),
  );
  const hadFocus = $("case").contains(document.activeElement);
  $("case-choices").replaceChildren(...choices(row));
  $("ruling-note").value = "";
  if (hadFocus) $("case-title").focus({ preventScroll: true });
}

function rulingLine(ruling) {
  const undo = element("button", { className: "quiet", ariaLabel: `Undo the ruling on ${ruling.row_id}` }, "Undo");
  undo.onclick = ({ detail }) =>
    detail > 1 ||
    act(async () => {
      await call("owner/unsettle", { ...acting(), row_id: ruling.row_id });
      await load(ruling.row_id);
    });
  const what = element("span", { className: "muted", dir: "auto" }, `by ${ruling.name} · ${gist(ruling)}`);
  return element("li", {}, element("strong", { dir: "auto" }, text(ruling.label)), what, undo);
}

function drawCount() {
  if (!review) return write("review-count", `${disputed ? `${counted(disputed, "row")} in dispute` : "No row is in dispute"}. The review also lists the labels that are most likely wrong.`);
  const [rows, unlisted] = [open(), review.total - review.rows.length];
  const missing = disputed - rows.filter(({ reason }) => reason === "disputed").length;
  const isOld = missing < 0 || missing > unlisted;
  const left = rows.length + unlisted;
  const state = left ? `${counted(left, "row")} to look at.` : "Nothing is left to review.";
  write("review-count", isOld ? `This list is out of date: ${counted(disputed, "row")} in dispute now.` : state);
  $("open-review").classList.toggle("primary", isOld);
}

export function showDisputed(n) {
  disputed = n;
  // During the owner's own act, the review and the counts change one after the other.
  if (!$("review").ariaBusy) drawCount();
}

function draw() {
  const rows = open();
  write("open-review", "Update the list");
  $("later").hidden = rows.length < 2;
  drawRow(rows[0]);
  $("rulings").replaceChildren(...review.rulings.map(rulingLine));
}

async function load(first) {
  review = await call("owner/review", {});
  review.rows.sort((a, b) => (b.row_id === first) - (a.row_id === first));
  draw();
  await onChange();
}

export const openReview = () => act(load);

/** After a labeller is discarded, other rows are in dispute. */
export const refreshReview = () => review && openReview();

export function startReview(described, changed) {
  [project, onChange] = [described, changed];
  $("ruling-note").maxLength = project.note_characters;
  $("acting").value = localStorage.getItem("owner-name") ?? "";
  $("acting").oninput = () => localStorage.setItem("owner-name", $("acting").value);
  $("open-review").onclick = openReview;
  $("later").onclick = () => {
    review.rows = [...review.rows.filter((row) => row !== shown.row), shown.row];
    draw();
  };
}
