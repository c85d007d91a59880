// The labelling view. One call is in flight at a time, and a row leaves the screen only once its answer is on disk.
import { answerList } from "./answers.js";
import { call, newRequest } from "./api.js";
import { showCells } from "./cells.js";
import { classChoices } from "./choices.js";
import { $, count, showTrouble, write } from "./dom.js";
import { listenToKeys } from "./keys.js";
import { keepLease } from "./lease.js";
import { DECIMAL_MARK, numberField, spelled } from "./number.js";
import { insist } from "./retry.js";

// Nobody reads a row in less time, so a quicker answer is a key that was pressed twice.
const GLANCE = 300;
// By the server's state: a title, a text, and when to ask again.
const RESTS = {
  picking: ["Picking the next rows…", "They will appear in a moment.", 150],
  stuck: ["No rows can be picked just now", "The project's owner can see why. This page keeps trying.", 3000],
  waiting: ["That was your last row for now", "The rest are with others. If one comes back, it appears here.", 2000],
  done: ["All done. Thank you!", "Every answer is saved. You can still correct yours, or close this page.", 5000],
};

let name = null;
let view = null; // the server's latest
let correcting = null; // a line of the history
let shownId = null;
let shownAt = 0;
let busy = null;
let isUnsaved = false;
let poll;

const project = await insist("project").catch((error) => {
  showTrouble(error.message);
  return new Promise(() => {}); // without a working link there is no page
});
const input = project.classes.length ? classChoices(project.classes, answer) : numberField(answer);
const answers = answerList({
  fetchPage: (offset, limit) => insist(`history?${new URLSearchParams({ name, offset, limit })}`),
  shown,
  open: correct,
});

function shown(label) {
  return label === null ? "Skipped" : project.classes.length ? label : spelled(label);
}

function say(text, tone = "") {
  $("status").textContent = text;
  $("status").className = `status ${tone}`;
}

function draw() {
  const { yours, answered, budget } = view.progress;
  const row = correcting ?? view.row;
  write("yours", `${name} · ${count(yours)} answered`);
  write("team", `${count(answered)} of ${count(budget)} in all`);
  Object.assign($("progress"), { max: budget, value: answered });
  $("task").hidden = $("answer").hidden = $("skip").hidden = !row;
  $("rest").hidden = Boolean(row);
  $("correcting").hidden = !correcting;
  answers.mark(correcting?.row_id);
  if (correcting) write("correcting-text", `Correcting: ${shown(correcting.label)}`);
  if (row && row.row_id !== shownId) {
    showCells(row);
    shownAt = performance.now();
    resetInput();
  }
  clearTimeout(poll);
  if (!row) {
    const [title, text, delay] = RESTS[view.state];
    write("rest-title", title);
    write("rest-text", text);
    if (shownId !== null) $("rest").focus();
    // A tab that nobody looks at is lent no row.
    poll = setTimeout(() => busy || (document.hidden ? draw() : inTurn(fetchNext)), delay);
  }
  shownId = row?.row_id ?? null;
}

function resetInput() {
  input.reset(correcting && correcting.label !== null ? shown(correcting.label) : null);
  input.focus();
}

/** Runs `work` after whatever is in flight, and then draws. */
function inTurn(work) {
  const turn = (busy ?? Promise.resolve())
    .then(work)
    .catch((error) => say(error.message, "bad"))
    .finally(() => {
      if (busy === turn) busy = null;
      if (name !== null && view) draw();
    });
  return (busy = turn);
}

async function fetchNext() {
  view = await insist("next", { name });
}

async function save(path, body) {
  isUnsaved = true;
  say("");
  $("answer").classList.add("saving");
  try {
    return await insist(path, { name, request: newRequest(), ...body }, "Not saved yet.");
  } finally {
    isUnsaved = false;
    $("answer").classList.remove("saving");
  }
}

function isSeen() {
  return !busy && shownId !== null && performance.now() - shownAt >= GLANCE;
}

/** `label` is null for a skip. */
function answer(label) {
  const row = correcting ?? view?.row;
  if (!isSeen()) return;
  input.mark(label);
  inTurn(async () => {
    const body = { row_id: row.row_id, correct: Boolean(correcting) };
    try {
      view = await (label === null ? save("skip", body) : save("label", { ...body, label, decimal_mark: DECIMAL_MARK }));
      say(label === null ? "Skipped" : `${correcting ? "Corrected to" : "Saved"} ${shown(view.saved.label)}`, "good");
      answers.add({ ...row, label: view.saved.label }, view.progress.yours);
      correcting = null;
    } catch (error) {
      input.mark(null);
      if (error.status === 400 && input.refuse) return input.refuse(error.message);
      if (error.status === 409) {
        correcting = null;
        await Promise.all([fetchNext(), answers.reload()]);
      }
      throw error;
    }
  });
}

// Undo waits its turn, since it often follows hard on the slip. While saves fail, presses must not pile up.
function undo() {
  if (!$("trouble").hidden) return;
  inTurn(async () => {
    view = await save("undo", {});
    correcting = null;
    await answers.reload();
    if (view.undone === null) say("There is nothing to undo");
    else if (view.undone === view.row?.row_id) say("Undone. Here is the row again");
    else say("Undone. The earlier answer stands again");
    if (!view.row) await fetchNext();
  });
}

/** `line` is null to go back to the current row. */
function correct(line) {
  inTurn(() => (correcting = line)).then(() => name !== null && resetInput());
}

function welcome(greeting) {
  name = view = correcting = shownId = null;
  clearTimeout(poll);
  sessionStorage.removeItem("name");
  write("greeting", greeting);
  $("name").value = localStorage.getItem("name") ?? "";
  showDesk(false);
  $("name").focus();
}

function showDesk(isShown) {
  $("welcome").hidden = isShown;
  $("desk").hidden = $("help").hidden = $("pause").hidden = !isShown;
}

function start(chosen) {
  name = chosen;
  return inTurn(async () => {
    try {
      await Promise.all([fetchNext(), answers.reload()]);
    } catch (error) {
      welcome("Welcome");
      return write("name-note", error.message);
    }
    for (const storage of [sessionStorage, localStorage]) storage.setItem("name", name);
    say("");
    write("name-note", "");
    showDesk(true);
  });
}

let doubted = null;
$("welcome").onsubmit = async (event) => {
  event.preventDefault();
  const chosen = $("name").value.trim();
  const found = await call(`project?${new URLSearchParams({ name: chosen })}`).catch(() => ({}));
  if (!found.name_in_use || doubted === chosen) return busy || start(chosen);
  doubted = chosen;
  write("name-note", `Someone is labelling as ${chosen} now. If that is you, press Start again. If not, add an initial.`);
};
$("pause").onclick = () =>
  inTurn(async () => {
    await insist("lease", { name, seconds: 0 });
    welcome("Paused. Everything is saved");
  });
$("skip").onclick = (event) => event.detail < 2 && answer(null);
$("undo").onclick = undo;
$("keep").onclick = () => correct(null);
$("help").onclick = () => $("keys").showModal();
listenToKeys({
  isActive: () => view !== null,
  press: (key) => input.press(key, isSeen()),
  actions: { s: () => answer(null), u: undo, h: answers.focus, escape: $("keep").onclick, "?": $("help").onclick },
});
keepLease(() => name);
addEventListener("beforeunload", (event) => isUnsaved && event.preventDefault());

document.title = `${project.project} · fairpick`;
write("project", project.project);
write("question", project.question || input.question);
$("owner").hidden = project.role !== "owner";
if (sessionStorage.getItem("name")) start(sessionStorage.getItem("name"));
else welcome("Welcome");
