"""A next step as a record, and the words for steps and for the outlook, for ``status`` and the owner's page."""

import shlex
from collections.abc import Mapping
from typing import Any, NamedTuple

from fairpick.audit.outlook import Outlook
from fairpick.audit.sentences import sentence
from fairpick.formatting import count
from fairpick.metrics.registry import metric


class Step(NamedTuple):
    """One thing to do: its ``kind``, and the ``figures`` behind it."""

    kind: str
    figures: Mapping[str, Any] = {}


_LABEL = ("next {project} -n {batch} --out batch.xlsx", "serve {project}")
_LABEL_SKIPPED = ("export {project} --labels labels.csv --all", "correct {project} ROW_ID LABEL")
_REVIEW, _REPORT = "review {project} --out review.xlsx", "report {project}"
_RAISE = "change {project} --budget {budget}"
_OR_REPORT = (
    "If you have no more rows, report the figure with its interval, and check it on new rows with fairpick monitor."
)

# By kind: a title, the reason, and the commands that do it.
_WORDS = {
    "flag": (
        "Talk to {name}, or discard their answers",
        "{name} {reasons}. If you trust their answers, keep them and go on.{rulings}",
        "discard {project} --by {name}",
    ),
    "skipping": (
        "Find out why labellers skip most rows",
        "They have skipped {rows}, which use up the budget and widen the intervals. Before you buy more labels, ask "
        "whether they need more information or clearer instructions. You can still give a skipped row its label.",
        *_LABEL_SKIPPED,
    ),
    "numbers": ("Check {numbers} far from all others", "The cause may be a typing mistake.", _REVIEW),
    "evidence": ("Get labels that the audit can use", "{remedy}"),
    "review": ("Settle {disputed}", "The model does not learn from rows on which labellers disagree.", _REVIEW),
    "import": (
        "Import {rows} that went out in a sheet",
        "The labelling page does not show them. If a sheet is lost, fairpick pending writes it again.",
        "import {project} FILE",
    ),
    "invite": ("Invite your labellers", "Give them a sheet, or the link to the labelling page.", *_LABEL),
    "label": ("Keep labelling: {rows} to go", "", *_LABEL),
    "wait": ("Wait for {rows} on the labelling page", "", "serve {project}"),
    "unreachable": ("Choose a target that can be met", "{problem}", "change {project} --fairness NAME"),
    "no model": ("Raise the budget, since there is no model yet", "{problem}", _RAISE),
    "no rows": ("Correct the labels or add rows, since there is no model yet", "{problem}"),
    "improve": ("Make the model useful: buy more labels", "So far it does no better than {rival}.", _RAISE),
    "judge": (
        "Raise the budget, to learn whether the model is useful",
        "It seems no better than {rival}, but the audit has drawn only {rows}, so that may be chance.",
        _RAISE,
    ),
    "rethink": (
        "No useful model is to be had from these columns and settings",
        "The model does no better than {rival}, and more labels from this pool are unlikely to change that. Try "
        "another decision rule, a looser target, or a new project with more informative columns.",
    ),
    "added rows": ("Raise the budget, to label some of the added rows", "No estimate covers them yet.", _RAISE),
    "missed": ("Do not use this model as it is", "It misses the target. The report shows which groups differ."),
    "budget": ("More labels could settle the {measure}", "It takes a budget of {budget:,} or more.", _RAISE),
    "rows": (
        "More unlabelled rows could settle the {measure}",
        f"This figure depends on the size of the pool: four times the rows would halve its interval. {_OR_REPORT}",
        "add {project} FILE",
    ),
    "small pool": (
        "This pool is too small to settle the {measure}",
        f"It takes more audit labels than the pool's {{rows}} can give. {_OR_REPORT}{{alternatives}}",
        "add {project} FILE",
    ),
    "skipped": (
        "To settle the {measure}, label the {rows} that went unanswered",
        "The interval covers every label that those rows could have, so a larger budget would not settle it. Add the "
        "missing labels to their sheets and import the sheets again, or enter each with fairpick correct. If nobody "
        "can label them, report the figure with its interval.",
        *_LABEL_SKIPPED,
    ),
    "near limit": (
        "Report the {measure} with its interval",
        "The estimate is so near its limit that more data may not settle it.{alternatives}",
    ),
    "unprovable": ("Report the {measure} with its interval", "This evidence cannot show that its limit is met."),
    "more labels": ("Optionally, raise the budget", "More labels are still worth buying.", _RAISE),
    "check": ("Check the model before you use it", "{finding}"),
    "too few": ("Raise the budget, since the labels are too few to answer the question", "", _RAISE),
    "unanswerable": (
        "Correct the labels, or change the question",
        "{problem} The exported labels show each row's id.",
        "export {project} --labels labels.csv",
        "correct {project} ROW_ID LABEL",
    ),
    "answer": (
        "Read the answer in the report",
        "If its interval is too wide, fairpick plan says how many labels a narrower one needs.",
        _REPORT,
    ),
    "report": ("Read the report", "", _REPORT),
    "export": ("Read the report, then save the model", "", _REPORT, "export {project} --model model.json"),
}


def word_step(step: Step, project: str) -> dict[str, Any]:
    """A step as JSON values: its ``kind``, ``title``, ``detail`` and ``commands``, and any ``budget`` that it asks."""
    title, detail, *commands = _WORDS[step.kind]
    figures, rows, rulings = step.figures, step.figures.get("rows", 0), step.figures.get("rulings", 0)
    parts = {
        **figures,
        "rows": count(rows, "row"),
        "disputed": count(rows, "disputed row"),
        "numbers": count(rows, "number"),
        "reasons": ", and ".join(figures.get("reasons", ())),
        "rulings": f" Discarding also removes their {count(rulings, 'ruling')} on reviewed rows." * bool(rulings),
        "alternatives": " fairpick alternatives may show a model that meets it." if figures.get("is_ours") else "",
        "finding": sentence(figures["finding"]) if "finding" in figures else "",
    }
    arguments = {name: shlex.quote(str(value)) for name, value in {**figures, "project": project}.items()}
    return {
        "kind": step.kind,
        "title": title.format_map(parts),
        "detail": detail.format_map(parts),
        "commands": [f"fairpick {command.format_map(arguments)}" for command in commands],
        "budget": figures.get("budget"),
    }


def word_outlook(outlook: Outlook | None) -> str:
    """Whether the next labels are worth buying, in the audit's main figure."""
    if outlook is None or (outlook.gain is None and outlook.width is None):
        return ""
    measure, effects = metric(outlook.figure), []
    if outlook.gain is not None:
        size = measure.format(outlook.gain)
        effects.append(f"improve the {measure.in_text} by {f'about {size}' if size.strip('0.') else 'next to nothing'}")
    if outlook.width is not None and outlook.width_after is not None:
        now, after = (measure.format(width, outlook.width) for width in (outlook.width, outlook.width_after))
        interval = "its interval" if effects else f"the interval of the {measure.in_text}"
        effects.append(
            f"leave {interval} as it is" if now == after else f"narrow {interval} from {now} to {after} wide"
        )
    advice = "are worth buying" if outlook.is_worth_buying else "would add little"
    return f"The next {outlook.labels:,} labels {advice}: they should {', and '.join(effects)}."
