"""The routes for the project's owner. ``run`` fits models in another process, so that labellers need not wait."""

from typing import Any

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, StrictInt

from fairpick.errors import FairpickError
from fairpick.project.answers import skip_word
from fairpick.project.event_store import MAX_NOTE_CHARACTERS
from fairpick.serving import what_if
from fairpick.serving.learning_curve import learning_curve
from fairpick.serving.overview import findings, progress
from fairpick.serving.queue import AnnotationQueue
from fairpick.serving.review import open_review, rulings
from fairpick.serving.worker import Runner
from fairpick.web.routes import Typed
from fairpick.workflows.downloads import DOWNLOADS, download


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Budget(Body):
    budget: StrictInt


class Choice(Body):
    limits: list[FiniteFloat]
    rate: FiniteFloat | None = None
    of: str | None = None
    costs: dict[str, FiniteFloat] | None = None


class Act(Body):
    name: str | None = None


class Chosen(Choice, Act):
    replaces: dict[str, Any] | None = None


class Unsettle(Act):
    row_id: str


class Settle(Unsettle, Typed):
    label: str | bool | int | float | None  # type: ignore[assignment]
    note: str | None = Field(None, max_length=MAX_NOTE_CHARACTERS)


class Discard(Act):
    labeller: str
    undo: bool = False


def owner_routes(queue: AnnotationQueue, run: Runner, labeller_link: str) -> APIRouter:
    router, project = APIRouter(prefix="/api/owner"), queue.project

    @router.get("/progress")
    def get_progress() -> dict[str, Any]:
        return {**progress(project, queue.is_present, queue.problem), "labeller_link": labeller_link}

    @router.get("/findings")
    def get_findings() -> dict[str, Any]:
        return run(findings)

    @router.get("/curve")
    def get_curve() -> dict[str, Any]:
        return run(learning_curve)

    @router.post("/budget")
    def set_budget(body: Budget) -> dict[str, Any]:
        counts = project.status(with_model=False)
        if body.budget > (most := counts.extra_answers + counts.pool_rows * (2 if project.overlap else 1)):
            raise FairpickError(f"The pool has {counts.pool_rows:,} rows, so the budget can be at most {most:,}.")
        project.change(budget=body.budget)
        return get_progress()

    @router.post("/preview")
    def preview(body: Choice) -> dict[str, Any]:
        return run(what_if.preview, what_if.Choice(**body.model_dump()))

    @router.post("/choice")
    def choose(body: Chosen) -> dict[str, Any]:
        run(what_if.apply, what_if.Choice(**body.model_dump(exclude={"name", "replaces"})), body.name, body.replaces)
        return get_progress()

    @router.post("/review")
    def review() -> dict[str, Any]:
        return run(open_review)

    @router.post("/settle")
    def settle(body: Settle) -> dict[str, Any]:
        is_skip = body.label is None
        label = skip_word(project.task) if is_skip else queue.read(body.label, body.decimal_mark, body.group_mark)
        project.settle(project.ids.row(body.row_id), label, who=body.name, note=(body.note or "").strip() or None)
        return rulings(project)

    @router.post("/unsettle")
    def unsettle(body: Unsettle) -> dict[str, Any]:
        project.unsettle([project.ids.row(body.row_id)], who=body.name)
        return rulings(project)

    @router.post("/discard")
    def discard(body: Discard) -> dict[str, Any]:
        project.discard(body.labeller, undo=body.undo, who=body.name)
        return get_progress()

    @router.get("/files/{name}")
    def get_file(name: str) -> Response:
        if name not in DOWNLOADS:
            raise HTTPException(404, f"There is no such file. Choose from {', '.join(DOWNLOADS)}.")
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return Response(run(download, name), headers=headers, media_type="application/octet-stream")

    return router
