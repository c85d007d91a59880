// The owner's view. The counts are polled; the model is fitted again only when something has happened.
import { call, send } from "./api.js";
import { $, count, element, showTrouble, sleep, write } from "./dom.js";
import { gauge, spending, table, withInterval } from "./figures.js";

const POLL = 2000;
const TONES = { met: "good", missed: "bad", "no target": "" };
const GROUP_FIGURES = ["selection_rate", "mean_prediction", "true_positive_rate", "accuracy", "rmse"];
const COUNTS = ["labelled", "skipped", "pending"];

let progress = null;
let findings = null;

function drawProgress() {
  const { budget, spent, skipped, pending, remaining, labellers, present, audit_rows } = progress;
  $("overview").hidden = false;
  write("target", progress.target ? `${progress.target[0].toUpperCase()}${progress.target.slice(1)}.` : "None was set.");
  write("pool", `from a pool of ${count(progress.pool_rows)}`);
  write("answered", count(spent - pending));
  write("of-budget", `of ${count(budget)} rows answered`);
  $("spending").replaceChildren(
    ...spending([
      ["labelled", "labelled", spent - skipped - pending],
      ["skipped", "skipped", skipped],
      ["pending", "pending", pending],
      ["remaining", "to go", remaining],
    ]),
  );
  write("audit-rows", `from ${count(audit_rows.labelled)} audit label${audit_rows.labelled === 1 ? "" : "s"}`);
  const people = Object.entries(labellers).map(([name, counts]) => [
    element("span", {}, name || "(no name)", " ", present.includes(name) ? element("small", { className: "here" }, "here") : ""),
    ...COUNTS.map((key) => count(counts[key])),
  ]);
  $("labellers").replaceChildren(
    people.length
      ? table(["Name", "Labelled", "Skipped", "Pending"], people)
      : element("p", { className: "muted" }, "Nobody has started. Send them the link."),
  );
  if ($("link").value !== progress.labeller_link) $("link").value = progress.labeller_link;
  drawGroups();
}

function drawGroups() {
  const groups = Object.entries(progress.groups);
  const audited = findings?.words?.groups ?? {};
  const example = Object.values(audited)[0] ?? {};
  const names = GROUP_FIGURES.filter((name) => name in example);
  const lines = groups.map(([group, counts]) => [
    findings?.audit?.groups[group]?.too_small ? `${group} (too small to judge)` : group,
    count(counts.rows),
    count(counts.labelled),
    ...names.map((name) => (audited[group] ? withInterval(audited[group][name]) : "")),
  ]);
  $("groups-panel").hidden = !groups.length;
  $("groups").replaceChildren(table(["Group", "Rows", "Labelled", ...names.map((name) => example[name].title)], lines));
}

function drawFindings() {
  const { audit, words, model, problem } = findings;
  const isProvisional = audit?.provisional && audit.verdict !== "no target";
  write("verdict", audit ? audit.verdict + (isProvisional ? " (provisional)" : "") : "no model yet");
  const isDoubtful = audit?.uneven_skipping && audit.verdict !== "missed";
  $("verdict").className = `badge ${audit ? ((!isDoubtful && TONES[audit.verdict]) || "unsure") : ""}`;
  $("decisive").replaceChildren(...(words?.decisive ? gauge(audit, words) : []));
  // The account's first line repeats the target.
  write("account", problem ?? model?.split("\n").slice(1).join(" ") ?? "");
  const lines = Object.values(words?.figures ?? {}).map(({ title, value, interval }) => [title, value, interval]);
  $("figures").replaceChildren(
    audit
      ? table(["Measure", "Estimate", "95% interval"], lines)
      : element("p", { className: "muted" }, "The figures appear once there is a model."),
  );
  $("notes").replaceChildren(...(audit?.notes ?? []).map((note) => element("li", {}, note)));
  drawGroups();
}

async function watchProgress() {
  for (;;) {
    try {
      const latest = document.hidden && progress ? progress : await call("owner/progress");
      const isNew = JSON.stringify(latest) !== JSON.stringify(progress);
      progress = latest;
      if (isNew) drawProgress();
      showTrouble(progress.picking_problem ? `Labellers get no new rows. ${progress.picking_problem}` : "");
    } catch (error) {
      showTrouble(error.mayPass ? `${error.message} These figures may be out of date.` : error.message);
      if (!error.mayPass) return;
    }
    await sleep(POLL);
  }
}

async function watchFindings() {
  for (;;) {
    const start = performance.now();
    if (progress && progress.revision > (findings?.revision ?? -1)) {
      try {
        findings = await call("owner/findings");
        drawFindings();
      } catch (error) {
        write("account", error.message);
        await sleep(POLL);
      }
    }
    // Most of the machine's time is left for picking rows.
    await sleep(100 + Math.min(30_000, 2 * (performance.now() - start)));
  }
}

$("budget-form").onsubmit = async (event) => {
  event.preventDefault();
  try {
    progress = await call("owner/budget", { budget: $("budget").valueAsNumber });
    drawProgress();
    event.target.reset();
    write("budget-note", "");
  } catch (error) {
    write("budget-note", error.message);
  }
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
  button.onclick = async () => {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    write("download-note", "");
    try {
      const href = URL.createObjectURL(await (await send(`owner/files/${button.value}`)).blob());
      element("a", { href, download: button.value }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    } catch (error) {
      write("download-note", error.message);
    }
    button.ariaBusy = null;
  };
}

call("project").then(
  ({ project }) => write("project", project),
  () => {}, // the poll reports it
);
watchProgress();
watchFindings();
