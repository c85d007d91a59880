// The answer to a regression task: a field. The server reads the number, by the marks of the browser's language.
import { $, element, fill, write } from "./dom.js";

const parts = new Intl.NumberFormat(navigator.language, { numberingSystem: "latn" }).formatToParts(1234567.5);
const mark = (type) => parts.find((part) => part.type === type && ".,".includes(part.value))?.value;
export const MARKS = { decimal_mark: mark("decimal") ?? ".", group_mark: mark("group") };

/** Thousands are parted by spaces, which nobody takes for a decimal mark. */
export const spelled = (number) =>
  String(number)
    .replace(/^-?\d{5,}/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, "\u202f"))
    .replace(".", MARKS.decimal_mark);

export function numberField() {
  $("number-form").hidden = $("number-note").hidden = false;
  $("answer-keys").append(element("kbd", {}, "Enter"));
  return ({ draft, reading }) => {
    fill("number", draft);
    $("number").ariaInvalid = String(Boolean(reading?.problem));
    $("number-note").className = reading?.problem ? "reading bad" : "reading";
    write("number-note", reading?.problem ?? (reading ? `Reads as ${spelled(reading.label)}` : ""));
  };
}
