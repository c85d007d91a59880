// The owner's view. The counts are polled; the model is fitted again only when something has happened.
import { call, lendToken, send } from "./api.js";
import { curve } from "./curve.js";
import { $, attempt, count, counted, element, fill, redraw, released, showTrouble, sleep, write } from "./dom.js";
import { conclusion, gauges, remarks, spending, table, withInterval } from "./figures.js";
import { openReview, refreshReview, showDisputed, startReview } from "./review.js";
import { drawTeam } from "./team.js";
import { showWhatIf, startWhatIf } from "./what-if.js";

const POLL = 2000;
const GROUP_FIGURES = ["selection_rate", "mean_prediction", "true_positive_rate", "accuracy", "rmse"];
const LASTING_STEPS = ["flag", "numbers", "evidence"]; // these stay true while a few more answers come in
// The page cannot do these steps, so it shows their command.
const COMMAND_STEPS = ["import", "rows", "small pool", "skipped", "skipping", "unanswerable"];

let progress = null;
let findings = null;
let failure = null; // why the latest fit gave nothing
let learning = null;
const setAside = new Set(JSON.parse(sessionStorage.getItem("set-aside"))); // the titles of steps that the owner declined

const go = (id) => {
  $(id).scrollIntoView();
  $(id).focus({ preventScroll: true });
};
const review = ["Review", () => (go("review"), openReview())];
const byGroup = ["See what each group gets", () => go("what-if")];
const report = ["Open the report", () => $("report").click()];
const ACTIONS = {
  flag: ["See the labellers", () => go("team")],
  numbers: review,
  review,
  unreachable: ["Change the limit", () => go("what-if")],
  rethink: ["Try another rule or limit", () => go("what-if")],
  missed: byGroup,
  check: byGroup,
  report,
  export: report,
  answer: report,
};
const actionOf = ({ kind, budget }) => (budget ? [`Raise the budget to ${count(budget)}`, () => setBudget(budget)] : (ACTIONS[kind] ?? []));

const isStale = () => Boolean(findings) && findings.revision < progress.revision;

/** The same steps as `fairpick status`. Until the latest fit is done, only those that do not depend on it are known. */
function currentSteps() {
  if (findings && !isStale()) return findings.steps;
  const lasting = findings?.steps.filter(({ kind }) => LASTING_STEPS.includes(kind)) ?? [];
  const fitting = { title: failure ? "The model could not be fitted" : "Fitting the model…", detail: failure && `${failure} This page keeps trying.` };
  return [...lasting, ...progress.steps, ...(failure || !progress.steps.length ? [fitting] : [])];
}

function asideButton({ title, isAside }) {
  const verb = isAside ? "Bring back" : "Set aside";
  const onclick = () => {
    if (!setAside.delete(title)) setAside.add(title);
    sessionStorage.setItem("set-aside", JSON.stringify([...setAside]));
    drawSteps();
    $("next").focus({ preventScroll: true });
  };
  return element("button", { className: "quiet", ariaLabel: `${verb}: ${title}`, onclick }, verb);
}

function stepLine(step, isFirst) {
  const title = element("strong", {}, step.title);
  if (step.isAside) return element("li", { className: "aside" }, title, asideButton(step));
  const [caption, onclick] = actionOf(step);
  const command = COMMAND_STEPS.includes(step.kind) ? element("code", {}, step.commands[0]) : "";
  const words = element("div", {}, title, element("p", { className: "muted" }, step.detail ?? ""), command);
  const action = caption ? element("button", { className: isFirst ? "primary" : "", onclick }, caption) : "";
  return element("li", {}, words, element("div", { className: "inline" }, action, step.isLast ? "" : asideButton(step)));
}

function drawSteps() {
  const steps = currentSteps().map((step, i, all) => {
    const isLast = i === all.length - 1;
    return { ...step, isLast, isAside: !isLast && setAside.has(step.title) };
  });
  steps.sort((a, b) => a.isAside - b.isAside);
  redraw("steps", steps, () => steps.map((step, i) => stepLine(step, i === 0)));
  const home = $(steps[0].kind === "invite" ? "next" : "team");
  if ($("invitation").parentNode !== home) home.append($("invitation"));
  fill("link", progress.labeller_link);
  const { hostname, port } = new URL(progress.labeller_link);
  $("sharing").hidden = !["127.0.0.1", "localhost", "[::1]"].includes(hostname);
  write("tunnel", `ssh -N -L ${port}:${hostname}:${port} USER@THIS-MACHINE`);
}

function drawBudget() {
  const { budget, spent, answered, skipped, pending, disputed, extra, remaining, known } = progress;
  write("pool", `The pool has ${counted(progress.pool_rows, "row")}.`);
  write("answered", count(answered));
  write("of-budget", `of ${count(budget)} answers`);
  write("known", known ? `Another ${counted(known, "label")} came with the data, outside the budget.` : "");
  const parts = [
    ["labelled", "labelled", spent - skipped - pending - disputed - extra],
    ["band", "second opinions or discarded", extra],
    ["disputed", "disputed", disputed],
    ["skipped", "skipped", skipped],
    ["pending", "pending", pending],
    ["remaining", "to go", remaining],
  ];
  redraw("spending", parts.filter(([kind, , n]) => n || kind === "remaining"), spending);
  $("budget").placeholder = budget;
}

function drawVerdict() {
  const { audit, problem } = findings ?? {};
  const isOld = isStale() || Boolean(failure);
  const label = audit?.words.label ?? (findings ? "no model yet" : failure ? "no model" : "fitting…");
  write("verdict", isOld && audit ? `was: ${label}` : label);
  $("verdict").className = `badge ${(!isOld && audit?.words.tone) || ""}`;
  write("target", progress.target ? `${progress.target[0].toUpperCase()}${progress.target.slice(1)}.` : "");
  const now = failure ? `The latest fit failed. ${failure}` : isOld ? "Updating…" : "";
  const age = audit && `From ${counted(findings.labelled, "label")}${findings.labelled === progress.labelled ? "" : `; there are now ${count(progress.labelled)}`}.`;
  for (const node of document.querySelectorAll(".age")) node.textContent = `${age ?? ""} ${now}`;
  $("overview").classList.toggle("old", isOld);
  $("overview").classList.toggle("failed", Boolean(failure));
  redraw("decisive", audit, () => (audit ? gauges(audit) : []));
  redraw("remarks", [audit?.words, problem], () => (audit ? remarks(audit.words) : problem ? [element("li", {}, problem)] : []));
}

function drawQuestion() {
  const { conclusion: found, audit, problem } = findings ?? {};
  $("question").hidden = !progress.question;
  $("fairness").hidden = Boolean(found && !audit && !problem); // a study has no model
  write("asked", progress.question ? `${progress.question[0].toUpperCase()}${progress.question.slice(1)}.` : "");
  redraw("conclusion", found, () => (found ? conclusion(found) : []));
}

function drawDetails() {
  const { audit, words, model, outlook } = findings ?? {};
  $("details").hidden = $("quality").hidden = !audit;
  write("outlook", outlook ?? "");
  redraw("curve", { points: learning?.points, budget: progress.budget }, (data) => (learning ? curve(data) : []));
  $("curve").classList.toggle("stale", Boolean(learning && findings) && learning.revision < findings.revision);
  if (!audit) return;
  const lines = Object.values(words.figures).map(({ title, value, interval }) => [title, value, interval]);
  redraw("figures", lines, () => [table(["On new rows", "Estimate", "95% interval"], lines)]);
  redraw("groups", [audit.groups, words.groups], () => {
    const example = Object.values(words.groups)[0];
    const names = GROUP_FIGURES.filter((name) => example?.[name]);
    const line = ([group, { rows, labels, too_small }]) => [
      too_small ? `${group} (too small to judge)` : group,
      count(rows),
      count(labels),
      ...names.map((name) => withInterval(words.groups[group][name])),
    ];
    const head = ["Group", "Rows", "Audit labels", ...names.map((name) => example[name].title)];
    return example ? [table(head, Object.entries(audit.groups).map(line))] : [];
  });
  // The account's first line repeats the target.
  const notes = new Set([...(model?.split("\n").slice(1) ?? []), ...audit.notes]);
  redraw("notes", [...notes], (texts) => texts.map((text) => element("li", {}, text)));
}

function draw() {
  $("overview").hidden = false;
  $("acting").placeholder = progress.login ?? "";
  $("review").hidden = !progress.answered && !progress.known;
  showDisputed(progress.disputed);
  drawSteps();
  drawBudget();
  drawVerdict();
  drawQuestion();
  drawDetails();
  drawTeam(progress, findings, (latest) => (take(latest), refreshReview()));
  $("team").hidden = !$("labellers").firstChild && !$("team").contains($("invitation"));
}

/** Shows new counts. The reply to a slow poll may arrive after newer counts, and is then ignored. */
function take(latest) {
  if (latest.revision >= (progress?.revision ?? 0)) progress = latest;
  draw();
}

async function watchProgress() {
  for (;;) {
    try {
      if (!document.hidden || !progress) take(await call("owner/progress").finally(released));
      showTrouble(progress.picking_problem ? `No new rows can be picked for the labellers. ${progress.picking_problem}` : "");
    } catch (error) {
      showTrouble(error.mayPass ? `${error.message} These figures may be out of date.` : error.message);
      if (!error.mayPass) return;
    }
    await sleep(POLL);
  }
}

async function watchFindings() {
  for (;;) {
    const start = Date.now();
    if (progress && (failure || progress.revision > Math.min(findings?.revision ?? -1, learning?.revision ?? -1))) {
      try {
        [findings, failure] = [await call("owner/findings").finally(released), null];
        showWhatIf(findings);
        draw();
        learning = await call("owner/curve").finally(released);
      } catch (error) {
        failure = error.message;
      }
      draw();
    }
    // While people label, wait longer between fits, to leave the machine free for picking their rows.
    await sleep(failure ? POLL : 100 + (progress?.pending ? Math.min(30_000, 2 * (Date.now() - start)) : 0));
  }
}

const setBudget = (budget) =>
  attempt($("budget-form"), $("budget-note"), async () => {
    take(await call("owner/budget", { budget }));
    $("budget-form").reset();
  });

$("budget-form").onsubmit = (event) => {
  event.preventDefault();
  setBudget($("budget").valueAsNumber);
};

$("copy").onclick = async () => {
  $("link").select();
  // The clipboard API is missing on plain HTTP.
  await (navigator.clipboard?.writeText($("link").value) ?? document.execCommand("copy"));
  write("copy", "Copied");
  await sleep(POLL);
  write("copy", "Copy");
};

for (const button of $("downloads").children) {
  button.onclick = () =>
    attempt(button, $("download-note"), async () => {
      const href = URL.createObjectURL(await (await send(`owner/files/${button.value}`)).blob());
      element("a", { href, download: button.value }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    });
}

lendToken(document.querySelectorAll("nav a"));
startWhatIf(take);
call("project").then(
  (project) => {
    write("project", project.project);
    startReview(project, () => call("owner/progress").then(take, () => {}));
  },
  () => {}, // the poll reports it
);
watchProgress();
watchFindings();
