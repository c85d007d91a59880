"""Rows that were on screen when a server stopped, or when a lease ran out."""

import pytest
from serving import make_desk, make_project

from fairpick.serving.leases import NotYourRowError

NAMES = ("Ann", "Bob", "Cy", "Di")


def rows_on_screen(desk, names):
    return {name: desk.next(name)["row"]["row_id"] for name in names}


@pytest.mark.parametrize(
    "options", [{"overlap": 1}, {"overlap": 1, "budget": 4}, {"audit_share": 1}], ids=["pairs", "last rows", "audit"]
)
def test_every_answer_counts_after_a_restart(tmp_path, options):
    project = make_project(tmp_path / "project", **options)
    with (desk := make_desk(project)).opened():
        shown = rows_on_screen(desk, NAMES)
    assert (len(set(shown.values())) < len(NAMES)) == ("overlap" in options)
    assert len(project.pending) == 0
    with make_desk(project).opened():
        pass
    with (desk := make_desk(project)).opened():
        for name, row_id in shown.items():
            desk.answer(name, row_id, "yes")
    assert {entry.who: project.ids.of(entry.row) for entry in project.answers()} == shown
    assert project.ledger().spent == len(NAMES)


def test_a_restart_leases_no_row_that_went_to_a_sheet_or_was_given_back_long_ago(tmp_path):
    project = make_project(tmp_path / "project", audit_share=1)
    with (desk := make_desk(project)).opened():
        shown = rows_on_screen(desk, ["Ann", "Bob"])
    with make_desk(project, lease_seconds=1e-6).opened():
        assert not any(entry.kind == "asked" for entry in project.entries()[2:])
    assert project.ids.of(project.ask(1, who="Cy")[0]) == shown["Ann"]
    with (desk := make_desk(project)).opened():
        assert [entry.who for entry in project.held()] == ["Cy", "Bob"]
        with pytest.raises(NotYourRowError):
            desk.answer("Ann", shown["Ann"], "yes")


@pytest.mark.parametrize("away", [["Ann"], ["Bob"], ["Ann", "Bob"]])
def test_a_late_answer_counts_beside_that_of_the_other_holder(tmp_path, away):
    desk = make_desk(project := make_project(tmp_path / "project", overlap=1))
    desk.refill()
    [row_id] = set(rows_on_screen(desk, ["Ann", "Bob"]).values())
    for name in away:
        desk.renew(name, 0)
    for name in sorted(["Ann", "Bob"], key=away.__contains__):
        desk.answer(name, row_id, "yes")
    assert sorted(entry.who for entry in project.answers()) == ["Ann", "Bob"]
