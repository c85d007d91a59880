// The labelling page as a state machine: `step(state, event)` gives the next state, and effects for label.js to run.
// It touches no page, network or clock: each event carries the time as `now`.
//
//   welcome ──start──▶ busy ◀──answer, undo, pause── ready
//      ▲                │ │                            ▲
//      └────────────────┘ └───────replied, refused─────┘
//
// An event that a phase does not list in PHASES is dropped, so no act is ever queued.
import { bestMatch, codesOf } from "./classes.js";

const GLANCE = 300; // nobody reads a row in less time, so a quicker act is a key that was pressed twice
const PAUSE = 1200; // keys that are closer together than this belong to one code, word or number
const LONGEST_WAIT = 8000;
const POLLS = { picking: 150, stuck: 3000, waiting: 2000, done: 5000 };
const LINES = 10;

/** `tab` makes this page's request names unique. */
export function initial(classes, tab) {
  return {
    classes,
    codes: codesOf(classes),
    tab,
    phase: "welcome",
    name: null,
    greeting: "Welcome",
    nameProblem: "",
    doubted: null, // a name in use, which the person may claim
    view: null, // the server's latest
    lines: [], // own answers, latest act first
    total: 0,
    correcting: null, // one of the lines
    code: "", // a half-typed one
    draft: "", // the number or the search
    reading: null, // what the server makes of the draft: {label} or {problem}
    note: "",
    call: null, // the one whose reply is awaited
    calls: 0,
    trouble: null, // {text, mayPass}
    status: null, // {kind, label} or {kind: "refused", text}
    shownAt: 0,
    codeAt: 0,
    undoneAt: -Infinity,
    cutAt: -Infinity, // when typing was last dropped
    isCut: false, // and nothing has been typed since
  };
}

export const currentRow = (state) => state.correcting ?? state.view?.row ?? null;
export const isWriting = (state) => state.call?.body?.request !== undefined;

export function step(before, event) {
  const handle = PHASES[before.phase][event.type];
  const isStale = event.call !== undefined && event.call !== before.call?.id;
  if (!handle || isStale) return { state: before, effects: [] };
  // Handlers assign to this copy, and never change what it shares with `before`.
  const next = { ...before, effects: [] };
  handle(next, event);
  const { effects, ...state } = next;
  return { state, effects };
}

const PHASES = {
  welcome: {
    start: (s, { name }) => send(s, { kind: "check", path: `project?${new URLSearchParams({ name })}`, name }),
    resume: (s, { name }) => join(s, name),
    rename: (s) => Object.assign(s, { doubted: null, nameProblem: "" }),
  },
  ready: {
    key: unlessCut(press),
    draft: unlessCut(draft),
    note: unlessCut((s, { text }) => (s.note = text)),
    enter: unlessCut(enter),
    choose: (s, { label, now }) => answer(s, label, now),
    undo,
    open: (s, { rowId, now }) => open(s, s.lines.find((line) => line.row_id === rowId), now),
    back,
    pause: (s) => send(s, { kind: "pause", path: "lease", body: { name: s.name, seconds: 0 } }),
    earlier: (s) => send(s, { kind: "earlier", path: historyPath(s, s.lines.length) }),
    lapse,
    read: (s, { text, reading }) => text === s.draft && (s.reading = reading),
    poll,
    replied,
    failed,
    retry,
  },
  busy: {
    key: (s, event) => isTyping(s, event) && cut(s, event),
    draft: cut,
    note: cut,
    replied,
    failed,
    retry,
  },
};

// Keys

function cut(s, { now }) {
  Object.assign(s, { cutAt: now, isCut: true });
}

/** The rest of something whose start was dropped is dropped too: of 9500, "00" must not be saved. */
function unlessCut(handle) {
  return (s, event) => {
    s.isCut = false;
    (event.now - s.cutAt < PAUSE ? cut : handle)(s, event);
  };
}

const hasLongCodes = (s) => s.codes[0]?.length > 1;
const isTyping = (s, { key }) => hasLongCodes(s) && /^[\d/]$/.test(key);
const isSeen = (s, now) => currentRow(s) !== null && now - s.shownAt >= GLANCE;

/** A key outside any field. Where answers are typed, none is a shortcut. */
function press(s, event) {
  const { key, now } = event;
  if (!s.classes.length) return;
  const typed = (now - s.codeAt < PAUSE ? s.code : "") + key;
  s.code = "";
  if (key === "s") answer(s, null, now);
  else if (key === "u") undo(s, event);
  else if (key === "h") focus(s, "answers");
  else if (key === "?") s.effects.push({ type: "help" });
  else if (key === "/" && hasLongCodes(s)) focus(s, "search");
  else if (!isSeen(s, now)) isTyping(s, event) && cut(s, event);
  else if (s.codes.includes(typed)) answer(s, s.classes[s.codes.indexOf(typed)], now);
  else if (s.codes.some((code) => code.startsWith(typed))) {
    Object.assign(s, { code: typed, codeAt: now });
    lapse(s, event);
  }
}

function lapse(s, { now }) {
  const left = s.codeAt + PAUSE - now;
  if (left <= 0) s.code = "";
  else if (s.code) later(s, left, { type: "lapse" });
}

function draft(s, { text }) {
  Object.assign(s, { draft: text, reading: null, code: "" });
  if (!s.classes.length && /\p{N}/u.test(text)) s.effects.push({ type: "read", text });
}

function enter(s, event) {
  const word = s.draft.trim().toLowerCase();
  const label = s.classes.length ? bestMatch(s.classes, word) : s.draft;
  if (!word || label === undefined) return;
  if (s.classes.length || (word !== "skip" && word !== "undo")) return answer(s, label, event.now);
  if (word === "skip") return answer(s, null, event.now);
  s.draft = "";
  undo(s, event);
}

// Acts

/** `label` is null for a skip. */
function answer(s, label, now) {
  if (!isSeen(s, now)) return;
  s.isCut = false;
  const correct = s.correcting !== null;
  const body = { row_id: currentRow(s).row_id, correct, note: s.note.trim() || undefined, label: label ?? undefined };
  write(s, { kind: "answer", path: label === null ? "skip" : "label", body, relist: correct });
}

/** It names the answer at the top of the list, so that the server takes back no other. */
function undo(s, { now }) {
  if (now - s.undoneAt < GLANCE) return;
  if (!s.lines.length) s.status = { kind: "nothing" };
  else write(s, { kind: "undo", path: "undo", body: { row_id: s.lines[0].row_id }, relist: true });
}

function open(s, line, now) {
  if (!line) return;
  s.correcting = line;
  present(s, now);
}

function back(s, { now }) {
  if (s.correcting) {
    s.correcting = null;
    return present(s, now);
  }
  Object.assign(s, { code: "", draft: "", reading: null });
  focus(s, "answer");
}

function join(s, name) {
  s.name = name;
  send(s, { kind: "join", path: "next", body: { name }, relist: true });
}

/** The one call that leaves the page ready: an act takes its place. A tab that nobody looks at is lent no row. */
function poll(s, { after, isHidden }) {
  if (after !== s.calls) return;
  if (isHidden) return awaitRow(s);
  send(s, { kind: "poll", path: "next", body: { name: s.name } });
  s.phase = "ready";
}

// Calls

const historyPath = (s, offset) => `history?${new URLSearchParams({ name: s.name, offset, limit: LINES })}`;

function write(s, call) {
  s.status = null;
  send(s, { ...call, body: { ...call.body, name: s.name, request: `${s.tab}-${s.calls}` } });
}

function send(s, call) {
  s.calls += 1;
  Object.assign(s, { phase: "busy", code: "", call: { ...call, id: s.calls, failures: 0, isSent: false } });
  retry(s, {});
}

/** The call is repeated unchanged, and the server knows a write by its request name. */
function retry(s, { failures = s.call?.failures }) {
  if (!s.call || s.call.isSent || failures !== s.call.failures) return;
  s.call = { ...s.call, isSent: true };
  const { id, path, body, relist } = s.call;
  s.effects.push({ type: "call", id, path, body, thenList: relist ? historyPath(s, 0) : null });
}

function failed(s, { status, text, mayPass, now }) {
  const { kind, id, failures } = s.call;
  const trouble = { text: isWriting(s) ? `Not saved yet. ${text}` : text, mayPass };
  if (mayPass) {
    Object.assign(s, { trouble, call: { ...s.call, isSent: false, failures: failures + 1 } });
    return later(s, Math.min(1000 * 2 ** failures, LONGEST_WAIT), { type: "retry", call: id, failures: failures + 1 });
  }
  Object.assign(s, { phase: "ready", call: null, trouble: status === 401 ? trouble : null });
  if (s.view === null) return leave(s, "Welcome", text);
  if (status === 400 && kind === "answer" && s.draft && !s.classes.length) s.reading = { problem: text };
  else s.status = { kind: "refused", text };
  if (kind === "undo") s.undoneAt = now;
  if (status === 409) send(s, { kind: "refresh", path: "next", body: { name: s.name }, relist: true });
  else awaitRow(s);
}

function replied(s, { reply, list, now }) {
  const { call } = s;
  const [row, latest] = [currentRow(s), s.lines[0]];
  Object.assign(s, { phase: "ready", call: null, trouble: null });
  if (list) Object.assign(s, { lines: list.answers, total: list.total });
  switch (call.kind) {
    case "check":
      if (!reply.name_in_use) return join(s, call.name);
      return Object.assign(s, { phase: "welcome", doubted: call.name });
    case "pause":
      return leave(s, "Paused. Everything is saved", "");
    case "earlier":
      s.effects.push({ type: "focus", target: "answers", place: s.lines.length });
      Object.assign(s, { lines: [...s.lines, ...reply.answers], total: reply.total });
      return awaitRow(s);
    case "join":
      s.effects.push({ type: "remember", name: s.name });
      break;
    case "answer":
      noteSaved(s, row, reply, call.body);
      break;
    case "undo":
      s.status = { kind: reply.undone === reply.row?.row_id ? "undone" : "restored" };
      s.undoneAt = now;
  }
  s.view = reply;
  if (call.kind !== "poll") s.correcting = null;
  if (call.kind !== "poll" || currentRow(s) !== row) present(s, now);
  if (call.kind === "undo" && s.status.kind === "undone") s.note = latest.note ?? "";
  awaitRow(s);
}

function noteSaved(s, row, { saved: { label }, progress }, { correct, note }) {
  const isSame = row.label === label && row.note === note;
  s.status = { kind: !correct ? "saved" : isSame ? "kept" : "corrected", label };
  if (correct) return;
  const others = s.lines.filter((line) => line.row_id !== row.row_id);
  s.lines = [{ ...row, label, note }, ...others].slice(0, Math.max(LINES, s.lines.length));
  s.total = progress.yours;
}

// Screens

/** A row comes on screen, and nothing that was typed for another stays. */
function present(s, now) {
  Object.assign(s, { shownAt: now, code: "", draft: "", reading: null, note: s.correcting?.note ?? "" });
  focus(s, "answer");
}

function leave(s, greeting, nameProblem) {
  Object.assign(s, initial(s.classes, s.tab), { calls: s.calls, trouble: s.trouble, greeting, nameProblem });
  s.effects.push({ type: "remember", name: null });
  focus(s, "name");
}

function awaitRow(s) {
  if (!s.view.row) later(s, POLLS[s.view.state], { type: "poll", after: s.calls });
}

const later = (s, delay, event) => s.effects.push({ type: "later", delay, event });
const focus = (s, target) => s.effects.push({ type: "focus", target });
