"""``review`` and ``discard``."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from fairpick.cli.options import Force, Opened, OpenedToFit, ShowSensitive
from fairpick.formatting import count

Owner = Annotated[str | None, Option("--as", metavar="NAME", help="Your name, for the record. By default your login.")]


def review(
    project: OpenedToFit,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the rows to a .csv or .xlsx sheet.")] = None,
    n: Annotated[
        int, Option("-n", metavar="N", min=0, help="The most labels to list because the model doubts them.")
    ] = 20,
    undo: Annotated[
        list[str] | None, Option(metavar="ROW_ID", help="Take back the latest ruling on this row instead.")
    ] = None,
    owner: Owner = None,
    show_sensitive: ShowSensitive = False,
    force: Force = False,
) -> None:
    """List the disputed rows, and then the labels most likely to be wrong."""
    name = shlex.quote(project.name)
    if undo:
        print(f"Took back {count(len(project.unsettle(list(map(project.find, undo)), who=owner)), 'ruling')}.")
        return
    found = project.review_sheet(out, n, show_sensitive=show_sensitive, force=force) if out else project.review(n)
    if not found:
        print("Nothing to review: no row is disputed, and no label looks wrong.")
    elif out:
        print(f"Wrote {count(len(found), 'row')} to {out}. Fill the column 'label' where you can tell.")
        print(f"Then: fairpick import {name} {shlex.quote(str(out))} --by YOUR_NAME")
    else:
        for each in found:
            expected = f"{each.expected:.6g}" if isinstance(each.expected, float) else each.expected
            doubt = "" if expected is None else f"; the model expects {expected}"
            answers = "".join(c if c.isprintable() else " " for c in each.answers_text)
            print(f"{each.row_id}  {each.reason}  {answers}{doubt}")
        print(f"\nTo settle one row: fairpick correct {name} ROW_ID LABEL --by YOUR_NAME")
        print(f"To settle many: fairpick review {name} --out review.xlsx")


def discard(
    project: Opened,
    name: Annotated[str, Option("--by", metavar="NAME", help="The labeller.")],
    undo: Annotated[bool, Option("--undo", help="Put their answers back in use.")] = False,
    owner: Owner = None,
) -> None:
    """Stop using one labeller's answers, and any rulings that they made in a review. They stay in the history."""
    from fairpick.project.record import RULING

    rulings = sum(entry.purpose == RULING for entry in project.answers(name))
    answers = count(project.discard(name, undo=undo, who=owner), "answer")
    if undo:
        print(f"Restored {answers} by {name}.")
    else:
        answers += f" by {name}" + f", including {count(rulings, 'ruling')} on reviewed rows" * bool(rulings)
        print(f"Discarded {answers}. They still count against the budget, and --undo restores them.")
    print(f"{len(project.labels):,} labelled, {project.remaining:,} to go.")
