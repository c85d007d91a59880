"""Who holds and who has answered each row, and the one answer that follows for the learner."""

from collections import Counter
from collections.abc import Collection, Iterable
from statistics import fmean

from fairpick.history import STATUS_AFTER, Event, History, Status
from fairpick.project.database import StoredEvent

OPINION, RULING = "opinion", "ruling"
"""Purposes. An opinion stands beside other people's answers, and a ruling above them. An answer with neither purpose
takes the place of those before it."""

UNDO = "undo"  # a source
ANSWERS = ("told", "skipped")

Annotations = dict[str, StoredEvent]  # by person


class Record:
    """A project's entries, replayed. Events for rows with one annotator are copied to ``history`` unchanged.

    Attributes
    ----------
    history : History
    holders : dict
        By row and person, the entry that handed over a row which is still to be answered, oldest first.
    answers : dict
        By row, and then by their place in the record, the answers that were not taken back.
    answer_counts : Counter
        By person, their own answers in use, whatever was ruled on them.
    released_from : dict
        By row and person, the entry that had handed over a row which was then released. It is dropped when the row
        comes back to that person, or goes to anyone who did not hold or answer it beside them.
    discarded : set of str
        The people whose answers are out of use.
    doubted : dict
        For each row that a review has listed on the model's word, its answers at that time.
    shared, repeated : set of int
        The rows whose place in ``history`` is derived from their answers; those that two people now hold or answered.
    single : dict
        For each row that one named person alone holds or has labelled, that person.
    """

    def __init__(self, history: History) -> None:
        self.history = history
        self.holders: dict[tuple[int, str], StoredEvent] = {}
        self.answers: dict[int, dict[int, StoredEvent]] = {}
        self.answer_counts: Counter[str] = Counter()
        self.released_from: dict[int, Annotations] = {}
        self.discarded: set[str] = set()
        self.doubted: dict[int, list[StoredEvent]] = {}
        self.single: dict[int, str] = {}
        self.shared: set[int] = set()
        self.repeated: set[int] = set()
        self._in_order: dict[int, StoredEvent] = {}
        self._involved: dict[int, dict[str, None]] = {}
        self._retracted: set[int] = set()
        self._by_lot: set[tuple[int, str]] = set()

    def add(self, number: int, entry: StoredEvent) -> None:
        """Replay the entry at this place in the record."""
        if entry.kind in ("discarded", "restored"):
            self._set_use(person((entry.note or {})["labeller"]), entry.kind == "restored")
            return
        if entry.kind == "noted":
            return
        row = entry.row
        if entry.kind == "assigned" or (entry.kind, entry.purpose) == ("asked", OPINION):
            self._by_lot.add((row, person(entry.who)))
        if entry.kind == "doubted":
            self.doubted.setdefault(row, self.given(row))
        if entry.kind in ("doubted", "undone") or entry.purpose in (OPINION, RULING):
            self.shared.add(row)
        before = self.in_use(row)
        self._apply(number, entry)
        self._recount(before, self.in_use(row))
        is_draw = entry.kind == "asked" and entry.purpose != OPINION
        if is_draw or (row not in self.shared and entry.kind != "assigned"):
            self.history.extend([entry.event()])
        self._update(row)

    def given(self, row: int) -> list[StoredEvent]:
        """A row's answers, oldest first, corrected and discarded ones too."""
        return list(self.answers.get(row, {}).values())

    def annotations(self, row: int) -> Annotations:
        """Each labeller's own latest answer, whether it is in use or not."""
        return _heard(self.given(row), ())[0]

    def in_use(self, row: int) -> Annotations:
        """The :meth:`annotations` that were not discarded."""
        return _heard(self.given(row), self.discarded)[0]

    def ruling(self, row: int) -> StoredEvent | None:
        return _heard(self.given(row), self.discarded)[1]

    def standing(self, row: int) -> Annotations:
        """The answers that decide a row: the latest ruling, or else each labeller's latest."""
        if not self.answers.get(row):
            return {}
        annotations, ruling = _heard(self.given(row), self.discarded)
        return annotations if ruling is None else {person(ruling.who): ruling}

    def is_checked(self, row: int) -> bool:
        """Whether a review ruled on the row, or two people labelled it."""
        return self.ruling(row) is not None or sum(e.label is not None for e in self.standing(row).values()) > 1

    def latest_first(self) -> Iterable[StoredEvent]:
        """Every standing answer."""
        return (e for e in reversed(self._in_order.values()) if self.standing(e.row).get(person(e.who)) is e)

    def held_by(self, row: int) -> Annotations:
        return {who: self.holders[row, who] for who in self._involved.get(row, ()) if (row, who) in self.holders}

    def has_met(self, row: int, who: str | None) -> bool:
        """Whether someone ever held or answered a row."""
        return person(who) in self._involved.get(row, ())

    def _apply(self, number: int, entry: StoredEvent) -> None:
        row, who, held = entry.row, person(entry.who), self.held_by(entry.row)
        given = self.answers.setdefault(row, {})
        lapsed = None if entry.kind == "released" else self.released_from.pop(row, None)
        if lapsed and who in (*held, *lapsed, *self.annotations(row)):
            self.released_from[row] = {name: ended for name, ended in lapsed.items() if name != who}
        if entry.kind in ("released", "assigned"):
            named = (entry.note or {}).get("from")
            for holder in held if named is None else held.keys() & {named}:
                ended = self.holders.pop((row, holder))
                if entry.kind == "released":
                    self.released_from.setdefault(row, {})[holder] = ended
        elif entry.kind == "retracted":
            self._retracted.add(row)
            self._take_back(row, list(given))
        elif entry.kind == "undone":
            self._take_back(row, [n for n, e in given.items() if (person(e.who), e.purpose) == _undone(entry)][-1:])
        elif entry.kind in ANSWERS and entry.source == UNDO:
            self._take_back(row, list(given)[-1:])
            self._retracted.discard(row)
        elif entry.kind in ANSWERS:
            # A sheet may come back under another name than it went out with.
            if entry.purpose != RULING and held and (who in held or who not in self.annotations(row)):
                del self.holders[row, who if who in held else next(iter(held))]
            given[number] = self._in_order[number] = entry
            self._involved.setdefault(row, {})[who] = None
        is_open_again = entry.kind == "undone" and _undone(entry)[1] != RULING and self._is_open_to(row, who)
        if entry.kind in ("asked", "assigned", "retracted") or is_open_again:
            self.holders[row, who] = entry
            self._involved.setdefault(row, {})[who] = None

    def _is_open_to(self, row: int, who: str) -> bool:
        """Whether an undo has left someone with a row to answer. A correction's has not."""
        given = self.given(row)
        if any(person(entry.who) == who and entry.purpose != RULING for entry in given):
            return False
        return bool(given) or row not in self.history.known or row in self._retracted

    def _take_back(self, row: int, numbers: list[int]) -> None:
        for number in numbers:
            del self.answers[row][number], self._in_order[number]

    def _set_use(self, who: str, is_used: bool) -> None:
        before = {row: self.in_use(row) for row, people in self._involved.items() if who in people}
        self.discarded = self.discarded - {who} if is_used else self.discarded | {who}
        for row, standing in before.items():
            self.shared.add(row)
            self._recount(standing, self.in_use(row))
            self._update(row)

    def _recount(self, before: Annotations, after: Annotations) -> None:
        self.answer_counts.subtract(before.keys())
        self.answer_counts.update(after.keys())

    def _update(self, row: int) -> None:
        """Bring the history and the indexes in line with the row's answers."""
        history, held, given = self.history, self.held_by(row), self.given(row)
        if row in self.shared:
            now = self._outcome(row, given) or Event("retracted" if held else "discarded" if given else "released", row)
            is_same = (history.status[row], history.labels.get(row)) == (STATUS_AFTER[now.kind], now.label)
            is_confirmed = isinstance(now.label, float) and self.is_checked(row)
            is_same &= is_confirmed or row not in history.confirmed
            history.extend([] if is_same and row not in self.doubted else [now])
            history.extend(history.to_confirm([row] if is_confirmed else []))
            if row in self.doubted and not (now.kind == "disputed" and self._is_disputed_by_lot(row)):
                before = self._outcome(row, self.doubted[row]) or Event("discarded", row)
                history.extend([Event("reviewed", row, before.label, note={"before": before.kind})])
            extra = max(0, _cost(given) + len(held) - int(history.status[row] != Status.FREE))
            if extra != history.extra.get(row, 0):
                history.extend([Event("charged", row, note={"extra": extra})])
        annotations, ruling = _heard(given, self.discarded)
        people = annotations.keys() | held.keys()
        (self.repeated.add if len(people) > 1 else self.repeated.discard)(row)
        self.single.pop(row, None)
        is_wanted = ruling is None and history.status[row] != Status.SKIPPED and row not in history.known
        if is_wanted and len(people) == 1 and "" not in people:
            self.single[row] = people.pop()

    def _is_disputed_by_lot(self, row: int) -> bool:
        """Whether a doubted row would be disputed without the answers that the doubt may have brought about."""
        listed = self.doubted[row]
        people = {person(entry.who) for entry in listed}
        drawn = [e for who, e in self.annotations(row).items() if who not in people and (row, who) in self._by_lot]
        outcome = self._outcome(row, [*listed, *drawn])
        return outcome is not None and outcome.kind == "disputed"

    def _outcome(self, row: int, given: list[StoredEvent]) -> Event | None:
        """What some answers come to. A label outweighs a skip, and numbers that lie close give their mean."""
        annotations, ruling = _heard(given, self.discarded)
        deciding = list(annotations.values()) if ruling is None else [ruling]
        labels = [entry.label for entry in deciding if entry.label is not None]
        if not deciding:
            is_known = row in self.history.known and row not in self._retracted
            return Event("told", row, self.history.known[row]) if is_known else None
        if not labels:
            return Event("skipped", row)
        if len(set(labels)) == 1:
            return Event("told", row, labels[0])
        tolerances = [entry.note["tolerance"] for entry in given if "tolerance" in (entry.note or {})]  # type: ignore[index]
        if tolerances and max(labels) - min(labels) <= tolerances[-1]:
            return Event("told", row, fmean(labels))
        return Event("disputed", row)


def _heard(given: list[StoredEvent], discarded: Collection[str]) -> tuple[Annotations, StoredEvent | None]:
    """Each labeller's latest answer, and the latest ruling."""
    annotations: Annotations = {}
    ruling = None
    for entry in given:
        if (who := person(entry.who)) in discarded:
            continue
        if entry.purpose == RULING:
            ruling = entry
        else:
            annotations = {**annotations, who: entry} if entry.purpose == OPINION else {who: entry}
    return annotations, ruling


def _cost(given: list[StoredEvent]) -> int:
    """One for the first answer, and one for each further person's opinion."""
    people: set[str] = set()
    cost = 0
    for entry in given:
        if entry.purpose != RULING:
            cost += not people or (entry.purpose == OPINION and person(entry.who) not in people)
            people.add(person(entry.who))
    return max(cost, bool(given))


def _undone(entry: StoredEvent) -> tuple[str, str | None]:
    return person(entry.who), entry.purpose


def person(name: str | None) -> str:
    """What the spellings of one labeller's name have in common."""
    return (name or "").casefold()
