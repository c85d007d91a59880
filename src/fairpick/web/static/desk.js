// Draws the state machine's state. It decides nothing.
import { answerList } from "./answers.js";
import { gist, showCells } from "./cells.js";
import { classChoices } from "./choices.js";
import { $, count, fill, showTrouble, write } from "./dom.js";
import { currentNote, currentRow, isWriting } from "./machine.js";
import { numberField, spelled } from "./number.js";
import { revealRow, watchSight } from "./sight.js";

const RESTS = {
  picking: ["Picking the next rows…", "They will appear in a moment."],
  stuck: ["No rows can be picked at the moment", "The project's owner can see why. This page keeps trying."],
  waiting: ["That was your last row for now", "Other labellers hold the remaining rows. If one is given back, it appears here."],
  done: ["All done. Thank you!", "Every answer is saved. You can still correct yours, or close this page."],
};
const HINTS = {
  early: "You typed before the row was ready. Wait a second, and type it again.",
  word: "Typing does nothing here. Answer with a digit or a button.",
  code: "No class has that code. Type the digits shown on its button, one right after the other.",
  unseen: "The row was off the screen, so nothing was saved. Read it, and answer again.",
};
const GIST = 40; // characters by which a message recalls a row that is not on screen

/** Lays the page out for a project, and gives the function that draws a state. */
export function drawer(project, codes) {
  const isNumber = !project.classes.length;
  const shown = (label) => (label === null ? "Skipped" : isNumber ? spelled(label) : label);
  const drawInput = isNumber ? numberField() : classChoices(project.classes, codes);
  const drawAnswers = answerList(shown);
  let shownId = null;

  document.title = `${project.project} · fairpick`;
  document.body.classList.add(isNumber ? "numbers" : "classes");
  write("project", project.project);
  write("question", project.question || (isNumber ? "What is the value for this row?" : "Which class is this row?"));
  $("owner").hidden = project.role !== "owner";
  watchSight();

  function drawStatus({ kind, label, line, text }, lines) {
    const answer = () => `“${shown(line.label)}” for row ${line.row_id}`;
    const recalled = () => `${answer()} (${gist(line, GIST)})`;
    const earlier = () => lines.find(({ row_id }) => row_id === line.row_id);
    const words = {
      saved: () => (label === null ? "Skipped" : `Saved ${shown(label)}`),
      corrected: () => `Corrected to ${shown(label)}`,
      kept: () => `Kept ${shown(label)}`,
      undone: () => `Undone: ${answer()}. Here is the row again`,
      restored: () => `Undone: ${recalled()}. ${earlier() ? `It is “${shown(earlier().label)}”` : "Its earlier answer stands"} again`,
      closed: () => `Kept ${recalled()}. The correction is closed, and nothing was undone`,
      nothing: () => "There is nothing to undo",
      refused: () => text,
    };
    write("status", words[kind]?.() ?? "");
    $("status").className = `status ${kind === "refused" ? "bad" : label === undefined ? "" : "good"}`;
  }

  return (state) => {
    const { view, correcting } = state;
    const row = currentRow(state);
    showTrouble(state.trouble?.text ?? "");
    $("retry").hidden = !state.trouble?.mayPass;
    drawWelcome(state);
    if (row && row.row_id !== shownId) showCells(row);
    shownId = row?.row_id ?? null;
    if (!view) return;
    drawTally(state.name, view.progress);
    $("task").hidden = $("answer").hidden = $("skip").hidden = !row;
    $("rest").hidden = Boolean(row);
    if (!row) ["rest-title", "rest-text"].forEach((id, i) => write(id, RESTS[view.state][i]));
    $("correcting").hidden = !correcting;
    if (correcting) write("correcting-text", `Correcting: ${shown(correcting.label)}`);
    $("desk").ariaBusy = String(state.phase === "busy");
    $("answer").classList.toggle("saving", isWriting(state));
    write("hint", HINTS[state.hint] ?? "");
    fill("note", currentNote(state));
    $("skip").classList.toggle("coming", state.letter?.key === "s");
    $("undo").classList.toggle("coming", state.letter?.key === "u");
    drawStatus(state.status ?? {}, state.lines);
    drawInput(state);
    drawAnswers(state);
  };
}

function drawWelcome({ view, name, greeting, doubted, nameProblem }) {
  $("welcome").hidden = name !== null;
  $("desk").hidden = $("help").hidden = $("pause").hidden = !view;
  $("claim").hidden = !doubted;
  write("greeting", greeting);
  write("name-note", doubted ? `Someone is labelling as ${doubted} now. If that is not you, add an initial to your name.` : nameProblem);
}

function drawTally(name, { yours, answered, budget }) {
  write("yours", `${name} · ${count(yours)} answered`);
  write("team", `${count(answered)} of ${count(budget)} in all`);
  Object.assign($("progress"), { max: budget, value: answered });
}

/** "row" is where keys answer. "answer" is the same, but whoever has tabbed to a class's button stays there. */
export function moveFocus({ target, place = 0 }) {
  if (target === "answers") return $("answers").querySelectorAll("button")[place]?.focus();
  if (target === "name" || target === "search") return $(target).focus();
  if (target === "answer") revealRow();
  if (target === "answer" && !$("task").hidden && $("choices").contains(document.activeElement)) return;
  $($("task").hidden ? "rest" : $("number-form").hidden ? "task" : "number").focus({ preventScroll: true });
  // Typing replaces the number that is being corrected.
  if (target === "answer" && document.activeElement === $("number")) $("number").select();
}
