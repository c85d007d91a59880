// The answer to a regression task: a field. The server reads the number, so that it is read as in a sheet.
import { $, element } from "./dom.js";

export const DECIMAL_MARK = (1.5).toLocaleString(navigator.language, { numberingSystem: "latn" })[1] === "," ? "," : ".";

export const spelled = (number) => String(number).replace(".", DECIMAL_MARK);

export function numberField(answer) {
  const field = $("number");
  $("number-form").hidden = false;
  $("answer-keys").append(element("kbd", {}, "Enter"));
  $("number-form").onsubmit = (event) => {
    event.preventDefault();
    if (field.value.trim()) answer(field.value);
  };
  // A phone's number pad may have no minus.
  $("sign").onclick = () => {
    field.value = field.value.startsWith("-") ? field.value.slice(1) : `-${field.value}`;
    field.focus();
  };
  const refuse = (message) => {
    $("number-note").textContent = message;
    field.ariaInvalid = String(Boolean(message));
  };
  field.oninput = () => refuse("");

  return {
    question: "What is the value for this row?",
    refuse,
    reset(standing) {
      field.value = standing ?? "";
      refuse("");
    },
    mark() {},
    focus() {
      field.focus({ preventScroll: true });
      field.select();
    },
    press(key) {
      if (/^[\d.,-]$/.test(key)) field.focus(); // and the key then lands in it
      return false;
    },
  };
}
