// The labelling page: it turns what happens into events for the state machine, and runs the machine's effects.
import { call } from "./api.js";
import { drawer, moveFocus } from "./desk.js";
import { $, showTrouble, sleep } from "./dom.js";
import { keepGuide } from "./guide.js";
import { listenToKeys } from "./keys.js";
import { keepLease } from "./lease.js";
import { initial, isWriting, step } from "./machine.js";
import { MARKS } from "./number.js";

const TIMEOUT = 10_000;
const RELOAD = 2000;

const project = await describe();
// `crypto.randomUUID` is missing on plain HTTP.
let state = initial(project.classes, crypto.getRandomValues(new Uint32Array(3)).join("-"), MARKS.decimal_mark);
const draw = drawer(project, state.codes);

async function describe() {
  $("retry").hidden = true;
  for (;;) {
    try {
      return await call("project");
    } catch (error) {
      showTrouble(error.message);
      await (error.mayPass ? sleep(RELOAD) : new Promise(() => {})); // without a working link there is no page
    }
  }
}

function dispatch(event) {
  const next = step(state, { ...event, now: performance.now(), isHidden: document.hidden });
  state = next.state;
  draw(state);
  for (const effect of next.effects) EFFECTS[effect.type](effect);
}

const timed = (path, body) =>
  call(path, path === "label" || path === "read" ? { ...body, ...MARKS } : body, { signal: AbortSignal.timeout(TIMEOUT) });

const EFFECTS = {
  call({ id, path, body, thenList }) {
    timed(path, body)
      .then(async (reply) => ({ type: "replied", reply, list: thenList && (await timed(thenList)) }))
      .catch(({ status, message, mayPass }) => ({ type: "failed", status, text: message, mayPass }))
      .then((event) => dispatch({ ...event, call: id }));
  },
  read({ text }) {
    // Half a number is often none, so a refusal is shown only on saving.
    timed("read", { label: text }).then((reading) => dispatch({ type: "read", text, reading }), () => {});
  },
  later: ({ delay, event }) => setTimeout(dispatch, delay, event),
  focus: moveFocus,
  help: () => $("keys").showModal(),
  remember({ name }) {
    if (name === null) return sessionStorage.removeItem("name");
    for (const storage of [sessionStorage, localStorage]) storage.setItem("name", name);
  },
};

const BUTTONS = {
  skip: () => ({ type: "choose", label: null }),
  undo: () => ({ type: "undo" }),
  keep: () => ({ type: "back" }),
  pause: () => ({ type: "pause" }),
  earlier: () => ({ type: "earlier" }),
  retry: () => ({ type: "retry" }),
  claim: () => ({ type: "resume", name: state.doubted }),
  choices: (button) => ({ type: "choose", label: button.value }),
  answers: (button) => ({ type: "open", rowId: button.value }),
};
for (const [id, eventOf] of Object.entries(BUTTONS)) {
  $(id).addEventListener("click", ({ target, detail: clicks }) => {
    const button = target.closest("button");
    // A clicked button must not keep the focus, or the space bar, meant to scroll, would press it again.
    if (clicks) moveFocus({ target: "row" });
    if (button && clicks < 2) dispatch(eventOf(button));
  });
}

function onSubmit(id, eventOf) {
  $(id).onsubmit = (event) => {
    event.preventDefault();
    dispatch(eventOf());
  };
}
onSubmit("welcome", () => ({ type: "start", name: $("name").value.trim() }));
onSubmit("number-form", () => ({ type: "enter" }));
onSubmit("search-form", () => ({ type: "enter" }));
$("name").oninput = () => dispatch({ type: "rename" });
$("number").oninput = $("search").oninput = ({ target }) => dispatch({ type: "draft", text: target.value });
$("note").maxLength = project.note_characters;
$("note").oninput = ({ target }) => dispatch({ type: "note", text: target.value });
// A phone's number pad may have no minus.
$("sign").onclick = () => {
  dispatch({ type: "draft", text: state.draft.startsWith("-") ? state.draft.slice(1) : `-${state.draft}` });
  moveFocus({ target: "row" });
};
$("help").onclick = EFFECTS.help;
$("keys").onclose = () => moveFocus({ target: "answer" });
listenToKeys(dispatch);
keepLease(() => state.name);
keepGuide(project.guide);
addEventListener("beforeunload", (event) => isWriting(state) && event.preventDefault());

$("name").value = localStorage.getItem("name") ?? "";
draw(state);
if (sessionStorage.getItem("name")) dispatch({ type: "resume", name: sessionStorage.getItem("name") });
else moveFocus({ target: "name" });
