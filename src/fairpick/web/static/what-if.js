// The owner moves the rule and the limits, sees what they would give, and may apply them.
import { call } from "./api.js";
import { $, attempt, element, redraw, write } from "./dom.js";
import { badge, gauges, remarks, selectionBars } from "./figures.js";
import { acting } from "./review.js";

let findings = null;
let draft = null; // the choice on the controls, while it differs from the one in force
let trial = null; // the latest preview: its `choice`, and its `audit` and `selection` or else a `problem`
let earlier = null; // what Undo brings back
let isAsking = false;

const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const chosen = () => draft ?? findings.controls.choice;
const shownClass = () => findings.controls.classes.indexOf($("class").value);

/** A range and a number field that move together. The field takes any value. */
function slider(title, value, least, most, onMove) {
  const step = 10 ** Math.round(Math.log10((most - least) / 50));
  const range = element("input", { type: "range", min: least, max: most, step, value, ariaLabel: `${title} (slider)` });
  const field = element("input", { type: "number", step: "any", value });
  range.oninput = () => onMove(Number((field.value = range.value)));
  field.oninput = () => field.value && onMove(Number((range.value = field.value)));
  return element("div", { className: "slider" }, element("label", {}, element("span", {}, title), field), range);
}

function drawControls() {
  const { limits, has_rule } = findings.controls;
  const { rate, costs, of } = chosen();
  if (rate !== null) $("class").value = of;
  const name = $("class").value;
  $("rule-field").hidden = !has_rule;
  $("rule").value = rate !== null ? "rate" : costs ? "costs" : "errors";
  const sliders = limits.map(({ title, least, most }, i) =>
    slider(title, chosen().limits[i], least, most, (limit) => move({ limits: chosen().limits.with(i, limit) })),
  );
  if (rate !== null) {
    sliders.unshift(slider(`Per cent given ${name}`, +(100 * rate).toFixed(4), 1, 99, (n) => move({ rate: +(n / 100).toFixed(6) })));
  } else if (costs) {
    const cost = Object.hasOwn(costs, name) ? costs[name] : 1;
    sliders.unshift(slider(`Cost of missing ${name}`, cost, 0.1, 10, (n) => move({ costs: { ...chosen().costs, [name]: n } })));
  }
  $("sliders").replaceChildren(...sliders);
}

function drawOutcome() {
  const isReady = Boolean(draft && trial?.audit && same(trial.choice, draft));
  const shown = draft && trial?.audit ? trial : findings;
  const before = shown === findings ? null : findings.selection;
  $("outcome").classList.toggle("stale", Boolean(draft) && !isReady);
  $("apply").disabled = !isReady;
  $("apply").hidden = $("reset").hidden = !draft;
  $("undo-choice").hidden = Boolean(draft) || !earlier;
  write("choice-note", (draft && same(trial?.choice, draft) && trial.problem) || "");
  const what = findings.controls.classes.length ? `Given ${$("class").value}` : "Mean prediction";
  write("outcome-title", `${what}, in the pool${before ? ", if applied. The tick is today's." : ""}`);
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
  // Without a model there is nothing to try, unless a limit is what stands in its way.
  $("what-if").hidden = !latest.audit && !(latest.labelled && latest.controls.limits.length);
  if (isNew) {
    draft = trial = null;
    drawControls();
  }
  drawOutcome();
  ask();
}

export function startWhatIf(onChange) {
  const store = (button, choice, undone) =>
    attempt(button, $("choice-note"), async () => {
      onChange(await call("owner/choice", { ...choice, ...acting() }));
      earlier = undone;
      // Until the new findings come, the preview stands for them.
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
  };
  $("rule").onchange = $("class").onchange = setRule;
  $("apply").onclick = () => store($("apply"), draft, findings.controls.choice);
  $("undo-choice").onclick = () => store($("undo-choice"), earlier, null);
  $("reset").onclick = () => {
    move(findings.controls.choice);
    drawControls();
  };
}
