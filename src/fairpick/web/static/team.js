// The table of labellers, which shows how reliable each one is.
import { call } from "./api.js";
import { $, attempt, count, counted, element, redraw, write } from "./dom.js";
import { meter, table } from "./figures.js";
import { acting } from "./review.js";

const tag = (className, text) => element("small", { className: `badge ${className}` }, text);
const rulingsNote = ({ rulings, discarded }) =>
  `${discarded ? "Restoring also brings back" : "Discarding also removes"} their ${counted(rulings, "ruling")} on reviewed rows.`;

/** The counts are up to date. The figures that need a model come from the last fit. */
export function drawTeam(progress, findings, onChange) {
  const latest = new Map(Object.entries(progress.labeller_quality));
  const fitted = new Map(Object.entries(findings?.labeller_quality ?? {}));
  const known = new Set([...latest.keys()].map((name) => name.toLowerCase()));
  // People who hold a row but have not answered yet have no figures. An owner who only made rulings is not listed.
  const others = Object.entries(progress.labellers).filter(([name, { pending }]) => !known.has(name.toLowerCase()) && (pending || !name));
  const people = [
    ...[...latest].map(([name, own]) => {
      const { model_agreement, flagged, reasons } = fitted.get(name) ?? own;
      return { ...own, name, model_agreement, flagged, reasons };
    }),
    ...others.map(([name, { labelled, skipped }]) => ({ name, answers: labelled + skipped, skips: skipped, reasons: [] })),
  ].map((person) => ({ ...person, isHere: progress.present.includes(person.name) }));

  function discardButton({ name, answers, discarded }) {
    if (!name || !answers) return "";
    const verb = discarded ? "Restore" : "Discard";
    const button = element("button", { ariaLabel: `${verb} the answers of ${name}` }, verb);
    button.onclick = ({ detail }) =>
      detail > 1 || // a double click would undo itself
      attempt(button, $("team-note"), async () =>
        onChange(await call("owner/discard", { ...acting(), labeller: name, undo: discarded })),
      );
    return button;
  }

  const line = (person) => [
    element(
      "div",
      { className: "person" },
      element("bdi", {}, person.name || "(no name)"),
      person.discarded ? tag("", "discarded") : person.flagged ? tag("bad", "flagged") : "",
      person.isHere ? tag("here", "online") : "",
      ...(person.discarded ? [] : person.reasons.map((reason) => element("small", { className: "reason" }, reason))),
      person.rulings ? element("small", { className: "reason" }, rulingsNote(person)) : "",
    ),
    count(person.answers),
    count(person.skips),
    person.seconds?.toFixed(1) ?? "–",
    meter(person.agreement),
    meter(person.model_agreement),
    discardButton(person),
  ];
  const head = ["Name", "Answers", "Skips", "Seconds per answer", "Agrees with others", "Agrees with model", ""];
  redraw("labellers", people, () => (people.length ? [table(head, people.map(line))] : []));
  const alpha = progress.agreement?.toFixed(2);
  write("agreement", alpha ? `Agreement ${alpha} (Krippendorff's alpha: 1 is full agreement, and 0 is chance)` : "");
  $("no-overlap").hidden = Boolean(alpha) || people.length < 2;
}
