"""The routes for labellers."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from fairpick.project.answers import SKIP
from fairpick.project.event_store import MAX_NOTE_CHARACTERS
from fairpick.serving.queue import AnnotationQueue
from fairpick.web.guide import render_guide

MAX_HISTORY_PAGE = 100  # a judgement: several screens, which still load at once


class Named(BaseModel):
    model_config = ConfigDict(extra="forbid")
    name: str


class Lease(Named):
    seconds: float | None = Field(None, ge=0, allow_inf_nan=False)


class Write(Named):
    request: str | None = Field(None, pattern=r"^[A-Za-z0-9_-]{1,64}$")


class Undo(Write):
    row_id: str | None = None


class Skip(Write):
    row_id: str
    correct: bool = False
    note: str | None = Field(None, max_length=MAX_NOTE_CHARACTERS)


class Typed(BaseModel):
    model_config = ConfigDict(extra="forbid")
    label: str | bool | int | float
    decimal_mark: Literal[".", ","] = "."
    group_mark: Literal[".", ","] | None = None


class Label(Skip, Typed):
    pass


def labeller_routes(queue: AnnotationQueue, question: str | None) -> APIRouter:
    router, project = APIRouter(prefix="/api"), queue.project

    @router.get("/project")
    def describe(request: Request, name: str = "") -> dict[str, Any]:
        return {
            "project": project.path.resolve().name,
            "role": request.scope["role"],
            "question": question,
            "guide": render_guide(guide) if (guide := project.guide) else None,
            "classes": [str(label) for label in project.task.classes],
            "lease_seconds": queue.lease_seconds,
            "note_characters": MAX_NOTE_CHARACTERS,
            "name_in_use": queue.is_present(name),
        }

    @router.post("/next")
    def next_row(body: Named) -> dict[str, Any]:
        return queue.next(body.name)

    @router.post("/label")
    def label(body: Label) -> dict[str, Any]:
        return queue.answer(**body.model_dump())

    @router.post("/read")
    def read(body: Typed) -> dict[str, Any]:
        return {"label": queue.read(**body.model_dump())}

    @router.post("/skip")
    def skip(body: Skip) -> dict[str, Any]:
        return queue.answer(**body.model_dump(), label=SKIP)

    @router.post("/undo")
    def undo(body: Undo) -> dict[str, Any]:
        return queue.undo(**body.model_dump())

    @router.post("/lease")
    def lease(body: Lease) -> dict[str, Any]:
        queue.renew(body.name, body.seconds)
        return {}

    @router.get("/history")
    def history(
        name: str,
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=MAX_HISTORY_PAGE)] = 20,
    ) -> dict[str, Any]:
        return queue.history(name, offset, limit)

    return router
