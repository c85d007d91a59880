"""Label Studio's files: tasks and their configuration going out, and its exports coming back."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import polars as pl

from fairpick.data.task import Task
from fairpick.errors import FairpickError
from fairpick.io import compression
from fairpick.io.atomic import atomic
from fairpick.project.answers import LABEL, ROW_ID, Line, skip_word

MAX_EXPORT_BYTES = 500 * 10**6  # a judgement: far above what people can label, and it must fit in memory


def is_json(path: Path) -> bool:
    return path.name.lower().endswith((".json", ".json.gz"))


def configuration_path(tasks: Path) -> Path:
    return tasks.with_suffix(".xml")


def write_tasks(row_ids: list[str], rows: pl.DataFrame, task: Task, path: Path, guide: str | None) -> None:
    """Write the tasks, and their configuration beside them. Cells go as text, since numbers are not displayed."""
    items = ({name: "" if cell is None else str(cell) for name, cell in row.items()} for row in rows.to_dicts())
    shared = {"guide": guide} if guide else {}
    tasks = [{"data": {ROW_ID: row_id, "item": item, **shared}} for row_id, item in zip(row_ids, items, strict=True)]
    with atomic(path) as tasks_file, atomic(configuration_path(path)) as configuration_file:
        tasks_file.write_bytes(json.dumps(tasks, indent=1, ensure_ascii=False).encode() + b"\n")
        configuration_file.write_bytes(_configuration(task, bool(guide)).encode())


def _configuration(task: Task, has_guide: bool) -> str:
    view = ElementTree.Element("View")
    if has_guide:
        ElementTree.SubElement(view, "Text", name="guide", value="$guide")
    ElementTree.SubElement(view, "Table", name="item", value="$item")
    answer = {"name": LABEL, "toName": "item", "required": "true"}
    if task.regression:
        # Its Number box rewrites what is being typed, so that 0.05 becomes 5.
        ElementTree.SubElement(view, "TextArea", answer, rows="1", maxSubmissions="1", editable="true")
    else:
        choices = ElementTree.SubElement(view, "Choices", answer, choice="single-radio")
        for name in map(str, task.classes):
            # Label Studio reads $50 as a variable, and has no escape. It shows the value, and exports the alias.
            spelling = {"value": name.replace("$", "\N{FULLWIDTH DOLLAR SIGN}"), "alias": name}
            ElementTree.SubElement(choices, "Choice", spelling if "$" in name else {"value": name})
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode") + "\n"


def read_export(path: Path, task: Task) -> list[Line]:
    """The answers in an export of the kind "JSON" or "JSON-MIN": each labeller's latest, for each task."""
    try:
        tasks = json.loads(compression.in_memory(path, MAX_EXPORT_BYTES).getvalue())
    except FairpickError:
        raise
    except FileNotFoundError:
        raise FairpickError(f"There is no file {path}. Check its name and its folder.") from None
    except (ValueError, RecursionError, EOFError) as error:
        raise FairpickError(f"{path} is not whole, valid JSON: {error}. Export it from Label Studio again.") from None
    lines: list[Line] = []
    for number, exported in enumerate(tasks if isinstance(tasks, list) else [tasks], 1):
        try:
            lines += _lines(exported, f"task {number}", task)
        except (LookupError, TypeError, AttributeError):
            raise FairpickError(
                f"{path}, task {number}: this is not a task with a {ROW_ID} and annotations. Export the tasks that "
                "`fairpick next` wrote from Label Studio, as JSON."
            ) from None
    return lines


def _lines(exported: Any, place: str, task: Task) -> Iterator[Line]:
    if "data" not in exported:
        yield Line(place, str(exported[ROW_ID]), _value(exported.get(LABEL)), user_name(exported.get("annotator")))
        return
    row_id, latest = str(exported["data"][ROW_ID]), {}
    for annotation in sorted(exported.get("annotations") or [], key=lambda a: a.get("updated_at") or ""):
        value = skip_word(task) if annotation.get("was_cancelled") else _answer(annotation, task.regression)
        latest[user_name(annotation.get("completed_by"))] = value
    for who, value in (latest or {None: None}).items():
        yield Line(place, row_id, value, who)


def _answer(annotation: dict[str, Any], regression: bool) -> Any:
    """The owner may have renamed our control, or added others, such as a box for notes."""
    results = [r for r in annotation.get("result") or [] if r["type"] in ("choices", "number", "textarea")]
    ours = [result for result in results if result.get("from_name") == LABEL]
    others = [result for result in results if result["type"] != "textarea"]
    return _value([result["value"] for result in ours or others or (results if regression else [])])


def _value(value: Any) -> Any:
    """The answer inside the lists and objects that Label Studio wraps it in."""
    if isinstance(value, dict):
        return _value(value[next((key for key in ("number", "text") if key in value), "choices")])
    return _only([_value(each) for each in value]) if isinstance(value, list) else value


def unwrapped(cell: str | None) -> str | None:
    """The answer in a cell of a CSV export, such as ``[{"number": 12.75}]``; None for any other cell."""
    with contextlib.suppress(ValueError, LookupError, RecursionError):
        if cell and cell.startswith(("[", "{")):
            value = _value(json.loads(cell))
            return "" if value is None else str(value)
    return None


def _only(values: list[Any]) -> Any:
    """Several values stay a list, which is then refused as no label."""
    return values[0] if len(values) == 1 else values or None


def user_name(user: Any) -> str | None:
    user = user.get("email") or user.get("id") if isinstance(user, dict) else user
    name = "" if user is None else str(user).strip()
    return f"Label Studio user {name}" if name.isdecimal() else name or None
