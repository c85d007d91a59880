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

export const count = (n) => n.toLocaleString("en");
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
