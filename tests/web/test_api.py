"""The API and its guard, called in this process: no request here opens a socket."""

import io
import json
import re
import sqlite3
import stat
from pathlib import Path

import polars as pl
import pytest
from fastapi.testclient import TestClient
from serving import MARKUP, here, label, make_desk, make_project

import fairpick as fp
from fairpick.web.access import LINKS_FILE, Site, Tokens
from fairpick.web.app import make_app
from fairpick.workflows.downloads import DOWNLOADS

TOKENS = Tokens(owner="o" * 32, labeller="l" * 32)
OWNER, LABELLER = ({"Authorization": f"Bearer {token}"} for token in (TOKENS.owner, TOKENS.labeller))
# The manual's table of routes, which a test below compares with the application.
MANUAL = (Path(__file__).parents[2] / "docs" / "http-api.md").read_text(encoding="utf-8")
ROUTES = re.findall(r"^\| `(GET|POST) (/api/[^`]+)`", MANUAL, re.MULTILINE)


def open_desk(path, url=None, **options):
    desk = make_desk(make_project(path, **options))
    desk.refill()
    app = make_app(desk, here(desk.project), TOKENS, Site(url), "the labellers' link")
    return desk, TestClient(app, base_url="http://127.0.0.1:8765")


@pytest.fixture
def served(tmp_path):
    return open_desk(tmp_path / "project")


def post(client, path, **body):
    return client.post(f"/api/{path}", json={"name": "Ann", **body}, headers=LABELLER)


def current(client, name="Ann"):
    return post(client, "next", name=name).json()["row"]["row_id"]


def call(client, route, headers, row_id, answered=""):
    """A request that succeeds if the guard lets it through."""
    method, path = route
    bodies = {
        "/api/label": {"name": "Ann", "row_id": row_id, "label": "yes"},
        "/api/skip": {"name": "Ann", "row_id": row_id, "correct": True},
        "/api/read": {"label": "yes"},
        "/api/lease": {"name": "Ann", "seconds": 0},
        "/api/owner/budget": {"budget": 99},
        "/api/owner/preview": {"limits": [0.2]},
        "/api/owner/choice": {"limits": [0.2]},
        "/api/owner/settle": {"row_id": answered, "label": "no"},
        "/api/owner/unsettle": {"row_id": answered},
        "/api/owner/discard": {"labeller": "Bob", "undo": True},
    }
    body = bodies.get(path, {"name": "Ann"}) if method == "POST" else None
    return client.request(method, path.replace("{name}", "labels.csv") + "?name=Ann", json=body, headers=headers)


def test_the_manual_lists_every_route_and_the_owner_can_use_each(served):
    desk, client = served
    answered = desk.project.ids.of(label(desk, "Bob", 12)[0])
    paths = client.app.app.openapi()["paths"]
    assert sorted(ROUTES) == sorted((method.upper(), path) for path in paths for method in paths[path])
    row_id = current(client)
    assert [call(client, route, OWNER, row_id, answered).status_code for route in ROUTES] == [200] * len(ROUTES)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"Authorization": "Bearer "}, 401),
        ({"Authorization": f"Bearer {TOKENS.owner[:-1]}"}, 401),
        ({"Authorization": "Bearer é".encode()}, 401),
        ({"Cookie": f"token={TOKENS.owner}"}, 401),
        ({**OWNER, "Host": "other.example"}, 421),
        ({**OWNER, "Host": "localhost.other.example:8765"}, 421),
        ({**OWNER, "Host": "other.example", "Origin": "http://other.example"}, 421),
        ({**OWNER, "Origin": "http://other.example"}, 403),
        ({**OWNER, "Origin": "http://127.0.0.1:9999"}, 403),
        ({**OWNER, "Origin": "null"}, 403),
    ],
)
def test_no_token_or_a_foreign_host_or_origin_gets_no_data_and_changes_nothing(served, headers, status):
    desk, client = served
    label(desk, "Ann")
    row_id, before = current(client), desk.project.revision
    for route in ROUTES:
        reply = call(client, route, headers, row_id)
        assert (reply.status_code, list(reply.json())) == (status, ["error"]), route
        assert "access-control-allow-origin" not in reply.headers
    assert desk.project.revision == before


def test_a_labellers_link_reaches_nothing_of_the_owners(served):
    desk, client = served
    owners = [route for route in ROUTES if "owner" in route[1]]
    assert [call(client, route, LABELLER, "").status_code for route in owners] == [403] * 11
    for path in ("/api/%6fwner/progress", "/api//owner/progress", "/static/%2e%2e/app.py", "/openapi.json", "/docs"):
        assert client.get(path, headers=LABELLER).status_code in (403, 404)
    assert desk.project.budget == 60


def test_the_named_address_and_tunnels_work(tmp_path):
    _, client = open_desk(tmp_path / "project", "https://Label.example:443/team")

    def status(host, origin):
        return client.get("/api/project", headers={**LABELLER, "Host": host, "Origin": origin}).status_code

    assert status("label.example", "https://label.example") == 200
    assert status("127.0.0.1:8765", "https://label.example") == 200
    assert status("localhost:9000", "http://localhost:9000") == 200
    assert status("label.example", "http://label.example") == 403


@pytest.mark.parametrize("url", ["label.example", "ftp://label.example", "http://", "http://a:b", "http://a/#b"])
def test_a_bad_address_is_refused(url):
    with pytest.raises(fp.FairpickError, match="--url"):
        Site(url)


def test_pages_hold_no_data_and_every_reply_has_the_policy(served):
    desk, client = served
    for path in ("/", "/owner", "/report", "/static/label.js", "/api/project", "/nothing"):
        reply = client.get(path)
        assert "default-src 'none'; script-src 'self';" in reply.headers["content-security-policy"]
        assert (reply.headers["referrer-policy"], reply.headers["cache-control"]) == ("no-referrer", "no-store")
        assert desk.project.settings.tag not in reply.text
        assert TOKENS.labeller not in reply.text


def test_labellers_see_the_shown_cells_and_nothing_else(served):
    desk, client = served
    label(desk, "Ann", 15)
    views = [post(client, "next").json(), post(client, "skip", row_id=current(client)).json()]
    history = client.get("/api/history?name=Ann", headers=LABELLER).json()
    assert [name for name, _ in views[0]["row"]["cells"]] == ["income", "debt", "area", "note"]
    assert views[0]["row"]["cells"][3][1].startswith(MARKUP)
    assert [set(view) - {"saved"} for view in views] == [{"state", "row", "progress"}] * 2
    assert {tuple(line) for line in history["answers"]} == {("row_id", "cells", "label", "at")}
    everything = json.dumps([views, history, client.get("/api/project", headers=LABELLER).json()])
    assert not re.search("hidden|audit|group|good|chance|parity", everything)


def test_a_labeller_cannot_answer_or_correct_the_rows_of_others(served):
    desk, client = served
    [answered] = label(desk, "Bob")
    held, before = current(client, "Bob"), desk.project.labels
    free = next(row for row in range(400) if desk.project.ledger().status[row] == 0)
    for row_id in (held, desk.project.ids.of(answered), desk.project.ids.of(free)):
        assert post(client, "skip", row_id=row_id, correct=True).status_code == 409
    assert desk.project.labels == before
    assert client.get("/api/history?name=Ann", headers=LABELLER).json() == {"answers": [], "total": 0}


def test_a_retry_never_counts_twice(served):
    desk, client = served
    post(client, "label", row_id=current(client), label="no", request="a")
    write = {"row_id": current(client), "label": "yes", "request": "b"}
    first, revision = post(client, "label", **write).json(), desk.project.revision
    assert post(client, "label", **write).json() == first
    assert desk.project.revision == revision
    assert post(client, "undo", request="c").json() == post(client, "undo", request="c").json()
    post(client, "label", **write)  # delayed on its way
    assert list(desk.project.labels.values()) == ["no"]
    post(client, "label", name="Bob", row_id=current(client, "Bob"), label="yes", request="a")
    assert list(desk.project.labels.values()) == ["no", "yes"]


def test_a_second_answer_must_be_meant_as_a_correction(served):
    desk, client = served
    row_id = current(client)
    post(client, "label", row_id=row_id, label="no")
    assert post(client, "label", row_id=row_id, label="yes").status_code == 409
    assert post(client, "label", row_id=row_id, label=" YES", correct=True).json()["saved"]["label"] == "yes"
    post(client, "undo")
    assert list(desk.project.labels.values()) == ["no"]


def test_a_failed_write_is_not_acknowledged_and_can_be_sent_again(served, monkeypatch):
    desk, client = served
    write = {"row_id": current(client), "label": "yes", "request": "a"}

    def full_disk(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr("fairpick.project.event_store.append", full_disk)
        reply = post(client, "label", **write)
    assert (reply.status_code, desk.project.labels) == (503, {})
    assert "disk is full" in reply.text
    assert str(desk.project.path) not in reply.text
    assert post(client, "label", **write).json()["progress"]["yours"] == 1


def test_bad_requests_get_one_message_and_change_nothing(served):
    desk, client = served
    good, before = {"name": "Ann", "row_id": current(client), "label": "yes"}, desk.project.revision
    changes = [
        *({"label": value} for value in ("maybe", None, ["yes"], float("nan"), "\ud800")),
        *({"name": value} for value in ("", " ", "x" * 101, "a\0b", 5, "\ud800")),
        *({"row_id": value} for value in ("7", "", "bcdfgh-1c", 7)),
        {"request": "a b"},
        {"lable": "yes"},
    ]
    headers = {**LABELLER, "Content-Type": "application/json"}
    for body in [*(json.dumps({**good, **change}) for change in changes), "", "{", "[" * 9000, b"\xff"]:
        reply = client.post("/api/label", content=body, headers=headers)
        assert (reply.status_code, list(reply.json())) == (400, ["error"]), body
    assert client.post("/api/label", content=json.dumps(good) + " " * 20_000, headers=headers).status_code == 413
    assert client.post("/api/label", content=iter([json.dumps(good).encode()]), headers=headers).status_code == 411
    assert client.get("/api/history?name=Ann&limit=101", headers=LABELLER).status_code == 400
    assert client.post("/api/owner/budget", json={"budget": 0}, headers=OWNER).status_code == 400
    assert desk.project.revision == before


@pytest.mark.parametrize("classes", [[0, 1], [False, True], [0.5, 1.0], ["skip", "NA"]])
def test_classes_of_any_type_go_by_their_names(tmp_path, classes):
    desk, client = open_desk(tmp_path / "project", classes=classes)
    for name in client.get("/api/project", headers=LABELLER).json()["classes"]:
        assert post(client, "label", row_id=current(client), label=name).json()["saved"]["label"] == name
    assert list(desk.project.labels.values()) == classes


def test_the_owner_sees_what_the_project_says(served, tmp_path):
    desk, client = served

    def get(path):
        return client.get(f"/api/owner/{path}", headers=OWNER)

    assert get("findings").json()["problem"]
    assert get("files/model.json").status_code == 400
    assert get("files/project.sqlite").status_code == 404
    label(desk, "Ann", 40)
    progress = get("progress").json()
    assert progress["labellers"] == {"Ann": {"labelled": 40, "skipped": 0, "pending": 1}}
    assert progress["present"] == ["Ann"]
    assert sum(group["labelled"] for group in progress["groups"].values()) == 40
    assert get("findings").json()["audit"] == json.loads(desk.project.audit().to_json())
    files = {name: get(f"files/{name}").raise_for_status().content for name in DOWNLOADS}
    labels = pl.read_csv(io.BytesIO(files["labels.csv"]))
    assert dict(zip(map(desk.project.ids.row, labels["row_id"]), labels["label"], strict=True)) == desk.project.labels
    (tmp_path / "model.json").write_bytes(files["model.json"])
    assert list(fp.load_model(tmp_path / "model.json").predict(labels)) == list(desk.project.model().predict(labels))
    assert b"hidden-a" in files["report.html"]


def test_tokens_are_kept_privately_until_renewed(tmp_path):
    tokens = Tokens.of(tmp_path)
    assert tokens.owner != tokens.labeller
    assert Tokens.of(tmp_path) == tokens
    assert stat.S_IMODE((tmp_path / LINKS_FILE).stat().st_mode) == 0o600
    (tmp_path / LINKS_FILE).write_text('{"owner": "", "labeller": ""}')
    with pytest.raises(fp.FairpickError, match="--new-links"):
        Tokens.of(tmp_path)
    assert Tokens.of(tmp_path, renew=True).role(f"Bearer {tokens.owner}") is None


def test_numbers_are_read_as_the_manual_says(tmp_path):
    desk, client = open_desk(tmp_path / "project", regression=True)
    page = (Path(__file__).parents[2] / "docs" / "serve.md").read_text(encoding="utf-8")
    lines = page.split("| Typed |")[1].split("\n\n")[0].splitlines()[2:]
    assert len(lines) > 5
    for typed, *meant in (line.strip("| ").split(" | ") for line in lines):
        for text in re.findall("`(.+?)`", typed):
            for (decimal, group), number in zip([".,", ",.", (",", None)], meant, strict=True):
                body = {"label": text, "decimal_mark": decimal, "group_mark": group}
                reply = client.post("/api/read", json=body, headers=LABELLER).json()
                assert reply.get("label") == (None if number == "Refused" else float(number)), body
    assert desk.project.revision == 0


def test_an_undo_takes_back_only_the_answer_that_it_names(served):
    desk, client = served
    first, second = map(desk.project.ids.of, label(desk, "Ann", 2))
    assert post(client, "undo", row_id=first).status_code == 409
    assert [post(client, "undo", row_id=second, request="a").json()["undone"] for _ in range(2)] == [second] * 2
    assert len(desk.project.labels) == 1


def test_a_note_is_kept_corrected_and_restored(served):
    _, client = served

    def notes():
        return [line.get("note") for line in client.get("/api/history?name=Ann", headers=LABELLER).json()["answers"]]

    write = {"row_id": current(client), "label": "yes"}
    post(client, "label", **write, note=" late ")
    post(client, "label", **write, note="early", correct=True)
    assert notes() == ["early"]
    post(client, "undo")
    assert notes() == ["late"]
    most = client.get("/api/project", headers=LABELLER).json()["note_characters"]
    assert post(client, "label", **write, note="😀" * most, correct=True).status_code == 200
    assert post(client, "label", **write, note="a" * (most + 1), correct=True).status_code == 400
