// Draws the state machine's state. It decides nothing.
import { answerList } from "./answers.js";
import { showCells } from "./cells.js";
import { classChoices } from "./choices.js";
import { $, count, fill, showTrouble, write } from "./dom.js";
import { currentRow, isWriting } from "./machine.js";
import { numberField, spelled } from "./number.js";

const RESTS = {
  picking: ["Picking the next rows…", "They will appear in a moment."],
  stuck: ["No rows can be picked just now", "The project's owner can see why. This page keeps trying."],
  waiting: ["That was your last row for now", "The rest are with others. If one comes back, it appears here."],
  done: ["All done. Thank you!", "Every answer is saved. You can still correct yours, or close this page."],
};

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
  $("guide").hidden = !project.guide;
  $("guide").open = matchMedia("(min-width: 58rem)").matches;
  $("guide-text").innerHTML = project.guide ?? ""; // the server's rendering, which lets no markup through

  function drawStatus({ kind, label, text } = {}) {
    const words = {
      saved: () => (label === null ? "Skipped" : `Saved ${shown(label)}`),
      corrected: () => `Corrected to ${shown(label)}`,
      kept: () => `Kept ${shown(label)}`,
      undone: () => "Undone. Here is the row again",
      restored: () => "Undone. The earlier answer stands again",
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
    write("too-soon", state.isCut ? "That came before the row was ready. Wait a second, and type it again." : "");
    fill("note", state.note);
    drawStatus(state.status ?? {});
    drawInput(state);
    drawAnswers(state);
  };
}

function drawWelcome({ view, name, greeting, doubted, nameProblem }) {
  $("welcome").hidden = name !== null;
  $("desk").hidden = $("help").hidden = $("pause").hidden = !view;
  $("claim").hidden = !doubted;
  write("greeting", greeting);
  write("name-note", doubted ? `Someone is labelling as ${doubted} now. If that is not you, add an initial.` : nameProblem);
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
  if (target === "answer" && !$("task").hidden && $("choices").contains(document.activeElement)) return;
  $($("task").hidden ? "rest" : $("number-form").hidden ? "task" : "number").focus({ preventScroll: true });
}
