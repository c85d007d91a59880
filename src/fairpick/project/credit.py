"""Whose answers they are, when they come with no name, or with that of a Label Studio user."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import groupby

from fairpick.errors import FairpickError
from fairpick.project.answers import Answer
from fairpick.project.database import StoredEvent
from fairpick.project.record import ANSWERS, Record, person

USER = "user"
"""In an answer's note: what its file called the person."""


class Handouts:
    """The rows that went to each named person. It is current only while the store is being read or written."""

    def __init__(self, record: Record, entries: list[StoredEvent]) -> None:
        self._record, self._entries = record, entries
        self._names: dict[str, str] = {}
        self._batches: dict[str, list[set[int]]] = {}
        for who, run in groupby(entries, lambda e: person(e.who) if e.kind in ("asked", "assigned") else ""):
            if who:
                batch = list(run)
                self._names[who] = str(batch[0].who)
                self._batches.setdefault(who, []).append({entry.row for entry in batch})
        self._rows = {who: set[int]().union(*batches) for who, batches in self._batches.items()}

    def addressee(self, rows: Collection[int]) -> str | None:
        """The one person who was handed all of ``rows``. Of two, neither is guessed while one still holds any."""
        people = self._candidates(set(rows))
        self._refuse_guess(people, rows)
        return self._names[people[0]] if len(people) == 1 else None

    def holder(self, row: int, rows: Collection[int]) -> str | None:
        """Who answered ``row``, among ``rows`` that came with no name, if it is out with one of several people."""
        record = self._record
        if name := self.addressee(rows):
            return name
        held = record.held_by(row)
        if len(held) > 1 or not all(map(record.held_by, rows)):
            raise _whose(entry.who for entry in (record.annotations(row) | held).values())
        return next(iter(held.values())).who

    def credited(self, answers: list[Answer], by: str | None) -> list[str | None]:
        """The project's name for the user behind each of a file's answers.

        ``by`` holds for the whole file, unless it has several users. An answer that comes again keeps its first name.
        """
        earlier = {
            (person((entry.note or {}).get(USER, entry.who)), entry.row): entry.who
            for entry in self._entries
            if entry.kind in ANSWERS and entry.who
        }
        rows: dict[str, set[int]] = {}
        for answer in answers:
            rows.setdefault(person(answer.who), set()).add(answer.row)
        is_team = len(rows) > 1
        names = dict.fromkeys(rows, by) if by and not is_team else self._match(rows, earlier)

        def name_of(answer: Answer) -> str | None:
            if not (user := person(answer.who)):
                return by
            name, first = names.get(user), earlier.get((user, answer.row))
            # Two people may both be user 1, each of their own Label Studio or by sharing a login.
            theirs = self._rows.get(person(name), set())
            is_anothers = answer.row not in theirs and (not by or person(first) == user or theirs & rows[user])
            if first and is_anothers:
                return first
            held = list(self._record.held_by(answer.row).values())
            is_sole = not is_team and user not in self._names and len(held) == 1 and not self._record.given(answer.row)
            return name or (held[0].who if is_sole else None) or answer.who

        return list(map(name_of, answers))

    def _match(self, rows: dict[str, set[int]], earlier: dict[tuple[str, int], str]) -> dict[str, str | None]:
        """For each user, the person whose rows they answer, or else the one they were before. No two share a name."""
        known = {user: name for (user, _), name in earlier.items() if user != person(name)}
        known |= {user: self._names[user] for user in rows if user in self._names}
        found: dict[str, str] = {}
        for user in filter(None, rows):
            taken = {person(name) for other, name in known.items() if other != user}
            people = [] if user in self._names else [who for who in self._candidates(rows[user]) if who not in taken]
            if len(rows) == 1:
                is_again = all((user, row) in earlier for row in rows[user])
                self._refuse_guess(people if is_again or user not in known else [], rows[user])
            if name := self._names[people[0]] if len(people) == 1 else known.get(user):
                found[user] = name
        claims = Counter(map(person, found.values()))
        return {user: name if claims[person(name)] == 1 else None for user, name in found.items()}

    def _candidates(self, rows: set[int]) -> list[str]:
        """Those for whom ``rows`` are a whole batch, or else those who were handed them all."""
        people = [who for who, theirs in self._rows.items() if rows <= theirs]
        return [who for who in people if rows in self._batches[who] and len(rows) > 1] or people

    def _refuse_guess(self, people: list[str], rows: Collection[int]) -> None:
        if len(people) > 1 and any((row, who) in self._record.holders for who in people for row in rows):
            raise _whose(self._names[who] for who in people)


def _whose(names: Iterable[str | None]) -> FairpickError:
    both = " and ".join(name or "someone with no name" for name in names)
    return FairpickError(
        f"These rows went to {both}, so nothing was stored. Say whose answers they are: --by NAME, or who= in Python."
    )
