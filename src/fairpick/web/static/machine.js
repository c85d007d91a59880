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
// S and U act only if no letter follows within this time. Slow typists take about 480 ms from one key to the next
// (Dhakal et al., "Observations on typing from 136 million keystrokes", 2018).
const ALONE = 700;
const BEFORE_READING = 100; // a number is sent to be read once the typing rests, and not at each quick key
const LONGEST_WAIT = 8000;
const POLLS = { picking: 150, stuck: 3000, waiting: 2000, done: 5000 };
const LINES = 10;

/** `tab` makes this page's request names unique. */
export function initial(classes, tab, decimalMark) {
  return {
    classes,
    codes: codesOf(classes),
    tab,
    decimalMark,
    phase: "welcome",
    name: null,
    greeting: "Welcome",
    nameProblem: "",
    doubted: null, // a name that is already in use, which the person may confirm as theirs
    view: null, // the server's latest view: the current row and the progress
    lines: [], // this labeller's answers, the most recently changed first
    total: 0,
    correcting: null, // the line that is open for correction
    code: "", // the digits typed so far
    isAfterHalf: false, // half a code was dropped on this row, so the next digit may be its late second half
    letter: null, // {key, text} of a shortcut that may yet turn out to start a word
    waits: 0, // a serial number for the timers of `code` and `letter`, so that older timers are ignored
    draft: "", // the text in the number field or the search field
    reading: null, // what the server makes of the draft: {label} or {problem}
    notes: {}, // notes that are not saved yet, by row id
    call: null, // the request whose reply is awaited
    calls: 0,
    trouble: null, // {text, mayPass}
    status: null, // {kind, label}, for an undo with its {line}, or {kind: "refused", text}
    shownAt: 0,
    undoneAt: -Infinity,
    cutAt: -Infinity, // when typing was last dropped
    hint: null, // why it was dropped, until something else is typed: "early", "word", "code" or "unseen"
  };
}

export const currentRow = (state) => state.correcting ?? state.view?.row ?? null;
export const currentNote = (state) => state.notes[currentRow(state)?.row_id] ?? state.correcting?.note ?? "";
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
    note: unlessCut((s, { text }) => setNote(s, currentRow(s), text)),
    enter: unlessCut(enter),
    choose: (s, { label, now }) => answer(s, label, now),
    undo,
    open: (s, { rowId, now }) => open(s, s.lines.find((line) => line.row_id === rowId), now),
    back,
    pause: (s) => send(s, { kind: "pause", path: "lease", body: { name: s.name, seconds: 0 } }),
    earlier: (s) => send(s, { kind: "earlier", path: historyPath(s, s.lines.length) }),
    lapse,
    rest: (s, { text }) => text === s.draft && s.effects.push({ type: "read", text }),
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
    lapse: forgetKeys,
    replied,
    failed,
    retry,
  },
};

// Keys

function cut(s, { now }, hint = "early") {
  Object.assign(s, { cutAt: now, hint });
}

/** If the first keys of an entry were ignored, so are the rest: someone who typed 9500 must not save "00". */
function unlessCut(handle) {
  return (s, event) => {
    if (event.now - s.cutAt < PAUSE) return cut(s, event, s.hint ?? "early");
    s.hint = null;
    handle(s, event);
  };
}

const hasLongCodes = (s) => s.codes[0]?.length > 1;
const isDigit = (key) => /^\d$/.test(key);
const isTyping = (s, { key }) => hasLongCodes(s) || !isDigit(key); // more keys may belong to this one
const isSeen = (s, now) => currentRow(s) !== null && now - s.shownAt >= GLANCE;
const classOf = (s, code) => s.classes[s.codes.indexOf(code)];
const startsCode = (s, digits) => s.codes.some((code) => code.startsWith(digits));

function forgetKeys(s) {
  Object.assign(s, { code: "", letter: null });
}

/** Handles a key that is pressed outside any field. There are no shortcuts if the answers are typed numbers. */
function press(s, event) {
  const { key, text, now, isRowInSight } = event;
  const { code, letter } = s;
  if (!s.classes.length) return;
  forgetKeys(s);
  if (letter && letter.key !== key && !(letter.key === "h" && isDigit(key))) word(s, letter.text + text, event);
  else if (key === "?") s.effects.push({ type: "help" });
  else if (key === "/" && hasLongCodes(s)) focus(s, "search");
  else if (key === "u" || key === "h") shortcut(s, event);
  else if (key !== "s" && !isDigit(key)) word(s, text, event);
  else if (!isSeen(s, now)) isTyping(s, event) && cut(s, event);
  else if (!isRowInSight) showRow(s, event);
  else if (key === "s") shortcut(s, event);
  else digits(s, code + key, event);
}

/** A key must not answer a row that has scrolled off the screen. */
function showRow(s, event) {
  s.status = null;
  cut(s, event, "unseen");
  focus(s, "answer");
}

/** Letters that are not shortcuts go to the class search if there is one, and are otherwise ignored. */
function word(s, text, event) {
  const isSearch = hasLongCodes(s) && currentRow(s) !== null;
  if (isSearch) draft(s, { text: s.draft + text });
  else cut(s, event, "word");
  focus(s, isSearch ? "search" : "answer");
}

/** H changes nothing, so it need not wait. */
function shortcut(s, { key, text }) {
  s.letter = { key, text };
  awaitKey(s, ALONE);
  if (key === "h") focus(s, "answers");
}

/** After a dropped 0, the keys 1, 0, 1 are its late second half and then 01. So 10 waits to see whether more follows. */
function digits(s, typed, { now }) {
  const code = typed.slice(-2);
  const mayBeStray = s.isAfterHalf && typed.length === 2 && startsCode(s, typed[1]);
  if (s.codes.includes(code) && !mayBeStray) return answer(s, classOf(s, code), now);
  if (!startsCode(s, code) && !mayBeStray) return dropCode(s);
  s.code = code;
  awaitKey(s, PAUSE);
}

function dropCode(s) {
  Object.assign(s, { isAfterHalf: hasLongCodes(s), hint: "code" });
}

function awaitKey(s, delay) {
  s.waits += 1;
  later(s, delay, { type: "lapse", wait: s.waits });
}

/** No further key came. */
function lapse(s, event) {
  const { code, letter } = s;
  if (event.wait !== s.waits) return;
  forgetKeys(s);
  if (letter?.key === "s") answer(s, null, event.now);
  else if (letter?.key === "u") undo(s, event);
  else if (s.codes.includes(code)) answer(s, classOf(s, code), event.now);
  else if (code) dropCode(s);
}

function draft(s, { text }) {
  Object.assign(s, { draft: text, reading: null, code: "", letter: null });
  if (!s.classes.length && /\p{N}/u.test(text)) later(s, BEFORE_READING, { type: "rest", text });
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
  const correct = s.correcting !== null;
  const body = { row_id: currentRow(s).row_id, correct, note: currentNote(s).trim() || undefined, label: label ?? undefined };
  write(s, { kind: "answer", path: label === null ? "skip" : "label", body, relist: correct });
}

/** Undo closes an open correction. Otherwise it sends the row id of the latest answer, so that the server undoes no other. */
function undo(s, { now }) {
  if (now - s.undoneAt < GLANCE) return;
  if (s.correcting) {
    Object.assign(s, { status: { kind: "closed", line: s.correcting }, undoneAt: now });
    back(s, { now });
  } else if (!s.lines.length) s.status = { kind: "nothing" };
  else write(s, { kind: "undo", path: "undo", body: { row_id: s.lines[0].row_id }, relist: true });
}

function open(s, line, now) {
  if (!line) return;
  Object.assign(s, { correcting: line, status: null });
  present(s, now);
}

/** Keeps a row's unsaved note, or forgets it if there is no text. */
function setNote(s, row, text) {
  s.notes = { ...s.notes, [row.row_id]: text };
}

function back(s, { now }) {
  if (s.correcting) {
    setNote(s, s.correcting, undefined);
    s.correcting = null;
    return present(s, now);
  }
  Object.assign(s, { code: "", letter: null, draft: "", reading: null, hint: null });
  focus(s, "answer");
}

function join(s, name) {
  s.name = name;
  send(s, { kind: "join", path: "next", body: { name }, relist: true });
}

/** Asks for a row without making the page busy, so the labeller's next action cancels it. A hidden tab does not ask. */
function poll(s, { after, isHidden }) {
  if (after !== s.calls) return;
  if (isHidden) return awaitRow(s);
  send(s, { kind: "poll", path: "next", body: { name: s.name } });
  s.phase = "ready";
}

// Calls

const historyPath = (s, offset) => `history?${new URLSearchParams({ name: s.name, offset, limit: LINES })}`;

function write(s, call) {
  Object.assign(s, { status: null, hint: null });
  forgetKeys(s);
  send(s, { ...call, body: { ...call.body, name: s.name, request: `${s.tab}-${s.calls}` } });
}

function send(s, call) {
  s.calls += 1;
  Object.assign(s, { phase: "busy", call: { ...call, id: s.calls, failures: 0, isSent: false } });
  retry(s, {});
}

/** A failed call is repeated unchanged. The server recognises a repeated write by its request name. */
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
      s.status = { kind: reply.undone === reply.row?.row_id ? "undone" : "restored", line: latest };
      if (s.status.kind === "undone") setNote(s, latest, latest.note);
      s.undoneAt = now;
  }
  s.view = reply;
  if (call.kind !== "poll") s.correcting = null;
  if (call.kind !== "poll" || currentRow(s) !== row) present(s, now);
  awaitRow(s);
}

function noteSaved(s, row, { saved: { label }, progress }, { correct, note }) {
  const isSame = row.label === label && row.note === note;
  s.status = { kind: !correct ? "saved" : isSame ? "kept" : "corrected", label };
  setNote(s, row, undefined);
  if (correct) return;
  const others = s.lines.filter((line) => line.row_id !== row.row_id);
  s.lines = [{ ...row, label, note }, ...others].slice(0, Math.max(LINES, s.lines.length));
  s.total = progress.yours;
}

// Screens

/** A row comes on screen, and nothing that was typed for another stays. A number that is being corrected is filled in. */
function present(s, now) {
  const number = s.classes.length ? null : s.correcting?.label;
  const draft = String(number ?? "").replace(".", s.decimalMark);
  Object.assign(s, { shownAt: now, code: "", letter: null, isAfterHalf: false, draft, reading: null });
  focus(s, "answer");
}

function leave(s, greeting, nameProblem) {
  Object.assign(s, initial(s.classes, s.tab, s.decimalMark), { calls: s.calls, trouble: s.trouble, greeting, nameProblem });
  s.effects.push({ type: "remember", name: null });
  focus(s, "name");
}

function awaitRow(s) {
  if (!s.view.row) later(s, POLLS[s.view.state], { type: "poll", after: s.calls });
}

const later = (s, delay, event) => s.effects.push({ type: "later", delay, event });
const focus = (s, target) => s.effects.push({ type: "focus", target });
