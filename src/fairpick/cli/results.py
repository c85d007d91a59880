"""``status``, ``estimate``, ``plan``, ``report``, ``export`` and ``predict``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fairpick.cli.choices import QUESTION_HELP, parse_question
from fairpick.cli.options import Encoding, Force, OpenedToFit, Trust
from fairpick.cli.progress import progress_bar
from fairpick.errors import FairpickError
from fairpick.formatting import json_text


def status(
    project: OpenedToFit,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show the budget spent, the audit so far, and what to do next."""
    summary = project.status()
    print(json_text(summary) if as_json else summary)


def estimate(
    project: OpenedToFit,
    question: Annotated[
        str | None, Argument(metavar="[Q]", help=f"By default the project's own question. Or {QUESTION_HELP}")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Answer a question about the true labels, with a 95% interval."""
    found = project.conclusion(None if question is None else parse_question(question))
    print(json_text(found) if as_json else found)


def export(
    source: Annotated[Path, Argument(metavar="PROJECT", help="A project's folder, or for --scorecard a model file.")],
    labels: Annotated[Path | None, Option(metavar="FILE", help="The labelled rows, as a table.")] = None,
    every_row: Annotated[bool, Option("--all", help="With --labels: every row of the pool, labelled or not.")] = False,
    impute: Annotated[
        bool, Option("--impute", help="With --labels: every row, with an estimate where it has no true label.")
    ] = False,
    model: Annotated[Path | None, Option(metavar="FILE", help="The model, such as model.json.")] = None,
    scorecard: Annotated[
        Path | None, Option(metavar="FILE", help="The model's points, as a table (.csv, .xlsx) or a query (.sql).")
    ] = None,
    pdo: Annotated[
        float | None,
        Option(metavar="P", help="Rescale the scorecard so that P points double the odds (default 20)."),
    ] = None,
    base_score: Annotated[float | None, Option(metavar="S", help="The score at the base odds (default 600).")] = None,
    base_odds: Annotated[
        float | None, Option(metavar="O", help="The good outcome's odds at that score (default 50).")
    ] = None,
    dialect: Annotated[
        str | None, Option(metavar="NAME", help="The query's database: postgres, mysql, sqlite, duckdb and others.")
    ] = None,
    history: Annotated[
        Path | None, Option(metavar="FILE", help="Every ask, answer and correction, as a table.")
    ] = None,
    trust: Trust = None,
    force: Force = False,
) -> None:
    """Write out the labels, the model, its scorecard or the history."""
    import fairpick as fp

    if not (labels or model or scorecard or history) or (every_row and not labels):
        raise FairpickError("Say what to write: --labels FILE, --model FILE, --scorecard FILE or --history FILE.")
    card: dict[str, Any] = {"pdo": pdo, "base_score": base_score, "base_odds": base_odds, "dialect": dialect}
    if scorecard and source.is_file() and not (labels or model or history or impute):
        fp.load_model(source, trusted=trust or ()).save_scorecard(scorecard, force=force, **card)
        print(f"Wrote the scorecard to {scorecard}.")
        return
    with progress_bar("Writing"):
        fp.Project(source, trusted=trust or ()).export(
            labels=labels,
            model=model,
            scorecard=scorecard,
            history=history,
            every_row=every_row,
            impute=impute,
            force=force,
            **card,
        )
    for name, path in {"labels": labels, "history": history, "model": model, "scorecard": scorecard}.items():
        if path:
            print(f"Wrote the {name} to {path}.")
    if impute:
        print("The column imputed_label has a label for every row, and imputed_source says which are estimates.")
    if model or scorecard:
        print("Before you use the model, read its audit and any cautions, in `fairpick status` or `fairpick report`.")


def predict(
    model: Annotated[Path, Argument(metavar="PROJECT|MODEL", help="A project's folder, or a model file.")],
    file: Annotated[Path, Argument(metavar="FILE", help="New rows: CSV, TSV, Excel or Parquet.")],
    out: Annotated[Path, Option("--out", metavar="FILE", help="The same rows, with a column 'prediction'.")],
    scores: Annotated[
        bool, Option("--scores", help="Add 'score' and 'probability', or for a number its 90% interval.")
    ] = False,
    reasons: Annotated[
        int, Option(metavar="N", min=0, max=1000, help="Add up to N reasons, in words, for each adverse decision.")
    ] = 0,
    trust: Trust = None,
    text_encoder: Annotated[
        str | None, Option(metavar="NAME|DIR", help="Where the model's sentence encoder is now.")
    ] = None,
    encoding: Encoding = None,
    force: Annotated[
        bool,
        Option("--force", help="Predict even if the columns look unlike the pool's, and overwrite any file at --out."),
    ] = False,
) -> None:
    """Predict for the rows of a file."""
    from fairpick.workflows.predict import describe_scores, fitted_from, predict_file

    with progress_bar("Predicting") as progress:
        fitted = fitted_from(model, trust or ()).with_text_encoder(text_encoder)
        count = predict_file(
            fitted, file, out, progress, force=force, encoding=encoding, scores=scores, reasons=reasons
        )
    print(f"Wrote {count:,} {'prediction' if count == 1 else 'predictions'} to {out}.")
    if scores:
        print(f"The columns {describe_scores(fitted)}")


def plan(
    project: OpenedToFit,
    width: Annotated[float, Option(metavar="W", help="The interval width that you want.")] = 0.1,
    budget: Annotated[int | None, Option(metavar="N", help="Try another budget.")] = None,
    audit_share: Annotated[float | None, Option(metavar="S", help="Try another audit share.")] = None,
    accuracy: Annotated[float | None, Option(metavar="A", help="Your guess at the model's accuracy.")] = None,
    good_share: Annotated[
        float | None, Option(metavar="S", help="Your guess at the share of rows that deserve the good outcome.")
    ] = None,
    spread: Annotated[
        float | None, Option(metavar="SD", help="For a question: your guess at the labels' standard deviation.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Forecast the audit's interval widths, and whether the budget can prove the target."""
    from fairpick.workflows import plan as planning

    made = planning.plan(
        project,
        budget=budget,
        audit_share=audit_share,
        width=width,
        accuracy=accuracy,
        good_share=good_share,
        spread=spread,
    )
    print(json_text(made) if as_json else made)


def report(
    project: OpenedToFit,
    out: Annotated[Path, Option(metavar="FILE", help="The HTML page. A JSON file is written beside it.")] = Path(
        "report.html"
    ),
    force: Force = False,
) -> None:
    """Write the audit as a printable page, and as JSON."""
    from fairpick.workflows.report import report_paths, write_report

    with progress_bar("Auditing"):
        written = write_report(project, out, force=force)
    print(f"{written.headline}\nWrote {' and '.join(map(str, report_paths(out)))}.")
