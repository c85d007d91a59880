import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from serving import eventually, label, make_desk, make_project, truth

import fairpick as fp
from fairpick.project.folder import one_server
from fairpick.serving import leases
from fairpick.serving.leases import NotYourRowError
from fairpick.serving.queue import AnnotationQueue


@pytest.fixture
def project(tmp_path):
    return make_project(tmp_path / "project")


@pytest.fixture
def desk(project):
    desk = make_desk(project)
    desk.refill()
    return desk


def row_id(desk, name):
    return desk.next(name)["row"]["row_id"]


def test_rows_picked_ahead_cost_nothing_and_the_commands_can_have_the_whole_budget(project, desk):
    assert project.revision == 0
    assert len(project.ask(100)) == 60
    assert desk.next("Ann")["state"] == "waiting"
    assert len(project.pending) == 60


def test_a_team_spends_exactly_the_budget_and_no_row_goes_to_two(project):
    desk = make_desk(project)

    def work(name):
        seen = []
        while (view := eventually(lambda: (v := desk.next(name))["state"] != "picking" and v))["row"]:
            seen.append(view["row"]["row_id"])
            desk.answer(name, seen[-1], truth(project, seen[-1]))
        return seen

    with desk.opened(), ThreadPoolExecutor(6) as threads:
        team = [threads.submit(work, f"person {i}") for i in range(6)]
        eventually(lambda: project.labels)
        by_sheet = project.ask(7, who="sheet")
        seen = [project.ids.row(each) for person in team for each in person.result()]
    assert len(by_sheet) == 7
    assert len(seen) == len({*seen} - {*by_sheet}) == 53
    assert sorted(project.labels) == sorted(seen)
    assert sorted(project.pending) == sorted(by_sheet)


def test_audit_rows_keep_their_share_and_their_order_of_drawing_and_come_at_any_place(tmp_path):
    project = make_project(tmp_path / "project", budget=120, audit_share=1 / 3)
    label(make_desk(project), "Ann", 120)
    asks = [entry for entry in project.entries() if entry.kind == "asked"]
    places = [place for place, ask in enumerate(asks) if ask.purpose == "audit"]
    assert [asks[place].note["among"] for place in places] == list(range(80, 40, -1))
    assert len({place % 6 for place in places}) > 3  # of a batch of six
    counts = project.audit().counts
    assert (counts.labelled, counts.passed_over, counts.unasked) == (40, 0, 0)


def test_audit_draws_made_ahead_are_void_once_a_command_has_drawn(tmp_path):
    project = make_project(tmp_path / "project", audit_share=0.5, budget=40)
    desk = make_desk(project)
    label(desk, "Ann", 3)
    with one_server(project.path, wait=0):  # as under a running server
        project.ask(4)
    before, view = project.revision, desk.next("Ann")
    while view["row"]:  # from the stale stock
        view = desk.answer("Ann", view["row"]["row_id"], "no")
    assert {entry.purpose for entry in project.entries()[before:] if entry.kind == "asked"} == {"train"}
    label(desk, "Ann", 40)
    among = [entry.note["among"] for entry in project.entries() if entry.purpose == "audit"]
    assert among == list(range(80, 60, -1))


def test_answers_do_not_wait_for_a_pick(project):
    picking, may_finish = threading.Event(), threading.Event()

    def run(job, *arguments):
        if project.revision:
            picking.set()
            assert may_finish.wait(60)
        return job(project, *arguments)

    desk = AnnotationQueue(project, run)
    with desk.opened():
        assert desk.next("Ann")["row"]
        while not picking.wait(0.1):
            desk.answer("Ann", row_id(desk, "Ann"), "no")
        before = len(project.labels)
        for _ in range(3):
            assert desk.answer("Ann", row_id(desk, "Ann"), "no")["state"] == "row"
        assert len(project.labels) == before + 3
        may_finish.set()


def test_abandoned_rows_return_but_rows_in_sheets_do_not(project):
    by_sheet = project.ask(3, who="Ann").tolist()
    desk = make_desk(project, lease_seconds=0.2)
    with desk.opened():
        assert project.ids.row(row_id(desk, "Ann")) not in by_sheet
        eventually(lambda: project.remaining == 57)
    assert sorted(project.pending) == sorted(by_sheet)


def test_a_late_answer_counts_unless_someone_else_has_had_the_row(project, desk):
    first = row_id(desk, "Ann")
    desk.renew("Ann", 0)
    assert len(project.pending) == 0
    with pytest.raises(NotYourRowError):
        desk.answer("Bob", first, "yes")
    second = desk.answer("Ann", first, "yes")["row"]["row_id"]
    desk.renew("Ann", 0)
    project.tell([project.ids.row(second)], ["no"], who="Bob")
    with pytest.raises(NotYourRowError):
        desk.answer("Ann", second, "yes")
    assert list(project.labels.values()) == ["yes", "no"]


def test_a_late_answer_does_not_overspend_and_the_last_row_passes_on(tmp_path):
    project = make_project(tmp_path / "project", budget=1)
    desk = make_desk(project)
    desk.refill()
    late = row_id(desk, "Ann")
    assert desk.next("Bob")["state"] == "waiting"
    desk.renew("Ann", 0)
    assert len(label(desk, "Bob", 2)) == 1
    with pytest.raises(NotYourRowError):
        desk.answer("Ann", late, "yes")
    assert desk.next("Ann")["state"] == "done"
    project.change(budget=2)
    assert len(label(desk, "Ann", 2)) == 1


def test_a_pool_smaller_than_the_budget_ends(tmp_path):
    desk = make_desk(make_project(tmp_path / "project", rows=14, classes=["no", "yes"]))
    assert len(label(desk, "Ann", 20)) == 14
    assert desk.next("Ann")["state"] == "done"


def test_undo_walks_back_and_then_forward_through_the_same_rows(project, desk):
    done = [project.ids.of(row) for row in label(desk, "Ann", 3)]
    label(desk, "Bob")
    current = row_id(desk, "Ann")
    assert [desk.undo("ann ")["row"]["row_id"] for _ in range(3)] == done[::-1]
    assert desk.undo("Ann")["undone"] is None
    assert len(project.labels) == 1
    assert [desk.answer("Ann", each, "no")["row"]["row_id"] for each in done] == [*done[1:], current]
    assert desk.next("Ann")["progress"] == {"yours": 3, "answered": 4, "pending": 2, "budget": 60}


def test_a_failing_pick_is_told_to_the_owner_alone(project):
    def run(job, *arguments):
        if threading.current_thread() is not opener:  # every pick but the first
            raise fp.FairpickError("the owner's business")
        return job(project, *arguments)

    desk, opener = AnnotationQueue(project, run), threading.current_thread()
    with desk.opened():
        view = desk.next("Ann")
        while view["row"]:
            view = desk.answer("Ann", view["row"]["row_id"], "no")
        assert eventually(lambda: desk.problem) == "the owner's business"
        assert desk.next("Ann")["state"] == "stuck"


def test_the_number_of_labellers_is_limited(desk, monkeypatch):
    monkeypatch.setattr(leases, "MAX_LABELLERS", 2)
    assert row_id(desk, "Ann") != row_id(desk, "Bob")
    with pytest.raises(fp.FairpickError, match="limit"):
        desk.next("Cy")


def test_one_server_a_project_and_its_rows_are_safe_from_the_commands(project, desk):
    with desk.opened():
        held = project.ids.row(row_id(desk, "Ann"))
        with pytest.raises(fp.FairpickError, match="served already"), make_desk(project).opened():
            pass
        project.ask(2)
        assert held in project.pending
    assert held not in project.pending


def test_another_models_predictions_are_never_shown(tmp_path):
    frame = {"x": np.arange(50.0), "guess": ["no", "yes"] * 25}
    options = {"classes": ["no", "yes"], "predictions": "guess", "fairness": None, "budget": 5}
    desk = make_desk(fp.Project.create(tmp_path / "project", pl.DataFrame(frame), **options))
    desk.refill()
    card = desk.next("Ann")["row"]
    assert card["cells"] == [("x", str(desk.project.ids.row(card["row_id"])))]
