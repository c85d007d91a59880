// Users' text only ever enters the page as text nodes.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Leaves equal text alone, so that a screen reader does not repeat it and a selection stays. */
export function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

/** Leaves an equal value alone, so that the caret stays. */
export function fill(id, value) {
  if ($(id).value !== value) $(id).value = value;
}

export function showTrouble(text) {
  $("trouble").hidden = !text;
  write("trouble-text", text);
}

/** Draws again only when `data` has changed. If a button had the focus, the new button of that name gets it. */
export function redraw(id, data, draw) {
  const key = JSON.stringify(data);
  if ($(id).drawn === key) return;
  const name = (button) => button.ariaLabel ?? button.textContent;
  const buttons = () => [...$(id).querySelectorAll("button")];
  const focused = buttons().find((button) => button === document.activeElement);
  $(id).replaceChildren(...draw(data));
  $(id).drawn = key;
  if (focused) buttons().find((button) => name(button) === name(focused))?.focus({ preventScroll: true });
}

/** Waits while a button is held down. If it were moved or replaced before its release, the click would be lost. */
export async function released() {
  while (document.querySelector("button:active")) await sleep(50);
}

/** Runs a control's action once at a time, and puts a refusal in the element `note`. */
export async function attempt(control, note, action) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  note.textContent = "";
  try {
    await action();
  } catch (error) {
    note.textContent = error.message;
  }
  control.ariaBusy = null;
}

export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
export const count = (n) => n.toLocaleString("en");
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
