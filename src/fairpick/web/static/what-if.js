// The owner moves the rule and the limits, sees what they would give, and may apply them.
import { call } from "./api.js";
import { $, attempt, element, redraw, write } from "./dom.js";
import { badge, gauges, remarks, selectionBars } from "./figures.js";
import { acting } from "./review.js";

let findings = null;
let draft = null; // the choice on the controls, while it differs from the one in force
let trial = null; // the latest preview: its `choice`, and its `audit` and `selection` or else a `problem`
let applied = null; // this tab's latest change, which Undo reverses: the choices `before` and `after` it
let isAsking = false;

// The server may list a choice's costs in another order than this page.
const sorted = (_, value) => (value?.constructor === Object ? Object.entries(value).sort() : value);
const same = (a, b) => JSON.stringify(a, sorted) === JSON.stringify(b, sorted);
const chosen = () => draft ?? findings.controls.choice;
const shownClass = () => findings.controls.classes.indexOf($("class").value);

/**
 * A range and a number field that move together. The field also takes values outside the range.
 * A share that the page shows as a percentage is typed as one, and is checked here, since the server speaks of shares.
 */
function slider({ title, least, most, in_percent }, value, onMove) {
  const scale = in_percent ? 100 : 1;
  const shown = (number) => +(number * scale).toPrecision(12);
  const step = 10 ** Math.round(Math.log10(shown(most - least) / 50));
  const range = element("input", { type: "range", min: shown(least), max: shown(most), step, value: shown(value), ariaLabel: `${title} (slider)` });
  const field = element("input", { type: "number", step: "any", value: shown(value) });
  range.oninput = field.oninput = ({ target }) => {
    (target === range ? field : range).value = target.value;
    const typed = field.valueAsNumber;
    const isUsable = in_percent ? typed > 0 && typed < 100 : Number.isFinite(typed);
    field.ariaInvalid = String(!isUsable);
    if (isUsable) onMove(+(typed / scale).toPrecision(12));
    else drawOutcome();
  };
  field.dataset.advice = in_percent ? "Type a percentage above 0 and below 100." : "Type a number.";
  const unit = element("span", { className: "unit" }, in_percent ? "%" : "");
  return element("div", { className: "slider" }, element("label", {}, element("span", {}, title), field, unit), range);
}

function drawControls() {
  const { limits, has_rule } = findings.controls;
  const { rate, costs, of } = chosen();
  if (rate !== null) $("class").value = of;
  const name = $("class").value;
  $("rule-field").hidden = !has_rule;
  $("rule").value = rate !== null ? "rate" : costs ? "costs" : "errors";
  const sliders = limits.map((limit, i) => slider(limit, chosen().limits[i], (value) => move({ limits: chosen().limits.with(i, value) })));
  if (rate !== null) {
    sliders.unshift(slider({ title: `Share of rows given “${name}”`, least: 0.01, most: 0.99, in_percent: true }, rate, (rate) => move({ rate })));
  } else if (costs) {
    const cost = Object.hasOwn(costs, name) ? costs[name] : 1;
    sliders.unshift(slider({ title: `Cost of missing “${name}”`, least: 0.1, most: 10 }, cost, (n) => move({ costs: { ...chosen().costs, [name]: n } })));
  }
  $("sliders").replaceChildren(...sliders);
}

function drawOutcome() {
  const mistyped = $("sliders").querySelector("[aria-invalid=true]")?.dataset.advice;
  const isReady = Boolean(draft && trial?.audit && same(trial.choice, draft)) && !mistyped;
  const shown = draft && trial?.audit ? trial : findings;
  const before = shown === findings ? null : findings.selection;
  $("outcome").classList.toggle("stale", Boolean(draft) && !isReady);
  $("apply").disabled = !isReady;
  $("apply").hidden = $("reset").hidden = !draft && !mistyped;
  $("unapplied").hidden = !draft;
  // After a change elsewhere, Undo would reverse that change too.
  $("undo-choice").hidden = Boolean(draft) || !same(applied?.after, findings.controls.choice);
  write("choice-note", mistyped || (draft && same(trial?.choice, draft) && trial.problem) || "");
  const what = findings.controls.classes.length ? `The share of each group that is given “${$("class").value}”` : "Each group's mean prediction";
  write("outcome-title", `${what}, in the pool${before ? ", if you apply the change. The upright line marks the current value" : ""}.`);
  redraw("selection", [shown.selection, before, shownClass()], (data) => (shown.selection ? selectionBars(...data) : []));
  // Only the verdict itself is ever green: a preview does not look for flagged labellers.
  redraw("trial", shown === findings ? null : shown.audit, (audit) =>
    audit ? [badge({ ...audit.words, tone: audit.words.tone.replace("good", "") }), ...gauges(audit), element("ul", { className: "remarks" }, ...remarks(audit.words))] : [],
  );
}

function move(change) {
  const choice = { ...chosen(), ...change };
  draft = same(choice, findings.controls.choice) ? null : choice;
  if (!draft) trial = null;
  write("store-note", "");
  drawOutcome();
  ask();
}

/** One preview at a time, and then only the latest choice. */
async function ask() {
  if (isAsking) return;
  isAsking = true;
  while (draft && !(same(trial?.choice, draft) && trial.revision === findings.revision)) {
    const asked = { choice: draft, revision: findings.revision };
    trial = { ...asked, ...(await call("owner/preview", draft).catch(({ message }) => ({ problem: message }))) };
    drawOutcome();
  }
  isAsking = false;
}

export function showWhatIf(latest) {
  const isNew = !same(findings?.controls, latest.controls);
  const { classes, good_outcome } = latest.controls;
  if (!findings) {
    $("class").replaceChildren(...classes.map((name) => element("option", { value: name }, name)));
    $("class").value = good_outcome ?? classes.at(-1);
    $("class-field").hidden = !classes.length;
  }
  findings = latest;
  // Without a model there is nothing to try, unless there is none because a limit cannot be met.
  $("what-if").hidden = !latest.audit && !(latest.labelled && latest.controls.limits.length);
  if (isNew) {
    draft = trial = null;
    drawControls();
  }
  drawOutcome();
  ask();
}

export function startWhatIf(onChange) {
  const store = (button, choice, mayUndo) =>
    attempt(button, $("store-note"), async () => {
      const replaces = findings.controls.choice;
      onChange(await call("owner/choice", { ...choice, replaces, ...acting() }));
      applied = mayUndo ? { before: replaces, after: choice } : null;
      // The preview is shown until the new findings come.
      showWhatIf({ ...findings, ...(draft && trial), controls: { ...findings.controls, choice } });
    });
  const setRule = () => {
    const [kind, of] = [$("rule").value, $("class").value];
    const groups = findings.selection ?? [];
    const sum = (pick) => groups.reduce((total, group) => total + pick(group), 0);
    const share = Math.round((100 * sum(({ given }) => given[shownClass()])) / sum(({ rows }) => rows)) || 10;
    const rate = (chosen().of === of && chosen().rate) || Math.min(99, share) / 100;
    move({ rate: null, of: null, costs: null, ...{ rate: { rate, of }, costs: { costs: chosen().costs ?? {} } }[kind] });
    drawControls();
    drawOutcome();
  };
  $("rule").onchange = $("class").onchange = setRule;
  $("apply").onclick = () => store($("apply"), draft, true);
  $("undo-choice").onclick = () => store($("undo-choice"), applied.before, false);
  $("reset").onclick = () => {
    draft = trial = null;
    drawControls();
    drawOutcome();
  };
}
