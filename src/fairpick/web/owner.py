"""The routes for the project's owner."""

from typing import Any

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel, ConfigDict, StrictInt

from fairpick.project.desk import Desk
from fairpick.project.overview import findings, progress
from fairpick.project.worker import Runner
from fairpick.workflows.downloads import DOWNLOADS, download


class Budget(BaseModel):
    model_config = ConfigDict(extra="forbid")
    budget: StrictInt


def routes(desk: Desk, run: Runner, labeller_link: str) -> APIRouter:
    router = APIRouter(prefix="/api/owner")

    @router.get("/progress")
    def get_progress() -> dict[str, Any]:
        return {**progress(desk), "labeller_link": labeller_link}

    @router.get("/findings")
    def get_findings() -> dict[str, Any]:
        return run(findings)

    @router.post("/budget")
    def set_budget(body: Budget) -> dict[str, Any]:
        desk.project.change(budget=body.budget)
        return get_progress()

    @router.get("/files/{name}")
    def get_file(name: str) -> Response:
        if name not in DOWNLOADS:
            raise HTTPException(404, f"There is no such file. Choose from {', '.join(DOWNLOADS)}.")
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return Response(run(download, name), headers=headers, media_type="application/octet-stream")

    return router
