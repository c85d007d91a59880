"""Whole jobs on the labeller's page and the owner's, in Chromium, with every request watched."""

import pytest
from playwright.sync_api import expect
from serving import MARKUP, TABLE, command_server, label, make_desk, make_project, truth

import fairpick as fp
from fairpick.web.access import Tokens

expect.set_options(timeout=30_000)
# The page refuses answers that come sooner than a glance, so its clock is in the test's hands. Its waits between polls
# and retries, of up to two seconds, are cut to a quarter.
CLOCK = """window.now = 0; performance.now = () => now;
    const realTimeout = setTimeout;
    setTimeout = (run, delay, ...rest) => realTimeout(run, delay > 2000 ? delay : delay / 4, ...rest)"""


@pytest.fixture
def visit(chromium_driver, serve):
    """Opens a link in a browser of its own. No page may fail, break the policy, or call another address."""
    pages, faults = [], []

    def open_link(link, **options):
        address, token = link.split("#")
        page = chromium_driver[0].new_context(reduced_motion="reduce", **options).new_page()
        page.add_init_script(CLOCK)

        def check(request):
            is_own = request.url.removeprefix("blob:").startswith(address.removesuffix("owner"))
            if not is_own or (token and token in request.url.split("#")[0] + request.headers.get("referer", "")):
                faults.append(request.url)

        page.on("request", check)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.goto(link)
        pages.append(page)
        return page

    yield open_link
    for page in pages:
        page.context.close()
    assert faults == []


def join(page, name):
    expect(page.get_by_label("Your name")).to_be_focused()
    page.keyboard.type(f"{name}\n")
    return page


def read(page):
    """Look at the current row for a second, and give its id."""
    expect(page.locator("#task")).to_be_visible()
    return page.evaluate("now += 1000, document.getElementById('row-id').textContent")


def press(page, keys, answered):
    page.keyboard.type(keys)
    expect(page.locator("#yours")).to_contain_text(f"· {answered} answered")


def test_two_people_label_a_campaign_by_keyboard(serve, visit):
    project, link = serve(budget=8)
    ann, bob = join(visit(link), "Ann"), join(visit(link), "<b>Bob</b>")
    first = read(ann)
    assert first != read(bob)
    assert "#" not in ann.url
    expect(ann.locator("#cells")).to_contain_text(MARKUP)
    expect(ann.locator("body")).not_to_contain_text("hidden-")

    press(ann, "1", 1)
    second = read(ann)
    press(ann, "u", 0)
    assert (read(ann), project.labels) == (first, {})
    press(ann, "2", 1)
    ann.reload()
    assert read(ann) == second
    press(ann, "s", 2)

    third = read(ann)
    for key in ("h", "ArrowDown", "Enter"):
        ann.keyboard.press(key)
    expect(ann.locator("#correcting")).to_contain_text("yes")
    assert read(ann) == first
    ann.keyboard.press("1")
    expect(ann.get_by_role("status")).to_have_text("Corrected to no")
    assert read(ann) == third

    expected = {first: "no"}
    for page, answered in [(bob, 1), (ann, 3), (bob, 2), (ann, 4), (ann, 5), (bob, 3)]:
        row_id = read(page)
        assert row_id not in expected
        expected[row_id] = truth(project, row_id)
        press(page, "2" if expected[row_id] == "yes" else "1", answered)
    for page in (ann, bob):
        expect(page.get_by_role("heading", name="All done")).to_be_visible()
        assert page.evaluate("window.hacked") is None
    assert {project.ids.of(row): answer for row, answer in project.labels.items()} == expected
    assert project.status(with_model=False).labellers == {
        "<b>Bob</b>": {"labelled": 3, "skipped": 0, "pending": 0},
        "Ann": {"labelled": 4, "skipped": 1, "pending": 0},
    }


def test_a_key_pressed_twice_or_held_down_labels_one_row(serve, visit):
    project, link = serve()
    page = join(visit(link), "Ann")
    read(page)
    press(page, "11", 1)
    page.keyboard.press("1")  # the next row has only just appeared
    read(page)
    page.keyboard.down("2")
    expect(page.locator("#yours")).to_contain_text("2 answered")
    read(page)
    page.keyboard.down("2")  # a repeat
    page.keyboard.up("2")
    page.get_by_role("button", name="yes", exact=True).focus()
    page.keyboard.down("Enter")
    expect(page.locator("#yours")).to_contain_text("3 answered")
    read(page)
    page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    page.get_by_role("button", name="no", exact=True).dblclick()
    expect(page.locator("#yours")).to_contain_text("4 answered")
    read(page)
    page.keyboard.press("Space")  # to scroll
    # Pausing waits for any save in flight, and gives the row back.
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("heading", name="Paused")).to_be_visible()
    assert (list(project.labels.values()), len(project.pending)) == (["no", "yes", "yes", "no"], 0)


def test_a_failed_save_is_shown_and_its_retry_counts_once(serve, visit):
    project, link = serve()
    page = join(visit(link), "Ann")
    row_id = read(page)

    def lose_the_reply(route):
        route.fetch()
        route.abort()

    page.route("**/api/label", lose_the_reply)
    page.keyboard.press("2")
    expect(page.locator("#trouble")).to_contain_text("Not saved yet")
    expect(page.get_by_role("status")).to_be_empty()
    assert read(page) == row_id
    page.keyboard.type("1u")
    page.unroute_all(behavior="wait")
    expect(page.get_by_role("status")).to_have_text("Saved yes")
    expect(page.locator("#trouble")).to_be_hidden()
    assert [entry.kind for entry in project.entries()] == ["asked", "told", "asked"]


def test_a_class_is_chosen_by_touch_at_phone_width(serve, visit):
    project, link = serve(classes=[f"kind {letter}" for letter in "abcdefghijk"] + [MARKUP])
    page = join(visit(link, viewport={"width": 340, "height": 640}, has_touch=True), "Ann")
    read(page)
    page.get_by_role("group").get_by_role("button", name="<script>").tap()
    expect(page.locator("#yours")).to_contain_text("1 answered")
    assert list(project.labels.values()) == [MARKUP]
    assert page.evaluate("[document.documentElement.scrollWidth, window.hacked]") == [340, None]


def test_the_owner_watches_reads_and_downloads_and_a_labeller_cannot(tmp_path, visit):
    project = make_project(tmp_path / "project")
    label(make_desk(project), MARKUP, 40)
    with command_server(project) as (_, link, owner_link):
        page = visit(owner_link)
        audit = project.audit()
        expect(page.locator("#verdict")).to_contain_text(audit.verdict)
        expect(page.locator("#decisive")).to_contain_text(audit.words.targets[0].value)
        expect(page.locator("#groups")).to_contain_text("hidden-a")
        expect(page.locator("#labellers")).to_contain_text(MARKUP)
        expect(page.get_by_label("The labellers' link")).to_have_value(link)
        project.skip(project.pending)
        expect(page.locator("#answered")).to_have_text("41")
        page.get_by_label("New budget").fill("70")
        page.keyboard.press("Enter")
        expect(page.locator("#of-budget")).to_contain_text("of 70")
        with page.expect_download() as download:
            page.get_by_role("button", name="Model").click()
        assert fp.load_model(download.value.path()).predict(project.rows([0]))[0] in ("no", "yes")
        with page.context.expect_page() as opened:
            page.get_by_role("link", name="Report").click(button="middle")
        expect(opened.value.locator("body")).to_contain_text("hidden-a")
        page.goto(link)
        expect(page.get_by_label("Your name")).to_be_visible()
        page.go_back()
        expect(page.locator("#of-budget")).to_contain_text("of 70")
        page.get_by_role("link", name="Report").click()
        expect(page.locator("body")).to_contain_text("hidden-a")
        assert page.evaluate("window.hacked") is None

        intruder = visit(link.replace("#", "owner#"))
        expect(intruder.locator("#trouble")).to_contain_text("needs the owner's link")
        expect(intruder.locator("#overview")).to_be_hidden()
        expect(visit(link.split("#")[0] + "#").locator("#trouble")).to_contain_text("link is incomplete")


def visit_as_owner(visit, project, link, **options):
    return visit(link.split("#")[0] + f"owner#{Tokens.of(project.path).owner}", **options)


def test_the_owner_invites_first_and_then_sees_which_figures_are_old(serve, visit):
    project, link = serve()
    page = visit_as_owner(visit, project, link, viewport={"width": 390, "height": 720})
    expect(page.locator("#next #link")).to_have_value(link)
    expect(page.locator("#next #sharing")).to_be_in_viewport()
    rows = project.ask(40)
    project.tell(rows, TABLE["repaid"].gather(rows), who="W" * 100)
    expect(page.locator("#age")).to_have_text("From 40 labels.")
    expect(page.locator("#team #link")).to_be_visible()
    assert page.evaluate("[document.documentElement, labellers].every((e) => e.scrollWidth <= e.clientWidth)")
    page.route("**/findings", lambda route: route.fulfill(status=400, json={"error": "No memory."}))
    project.tell(project.ask(1), ["no"])
    expect(page.locator("#age")).to_have_text("From 40 labels; there are now 41. The latest fit failed. No memory.")
    expect(page.locator("#verdict")).to_have_class("badge ")
    expect(page.locator("#verdict")).to_contain_text("was:")


def test_the_owner_settles_discards_and_chooses_and_can_undo_each(tmp_path, serve, visit):
    project = make_project(tmp_path / "project")
    rows = project.ask(40)
    project.tell(rows, TABLE["repaid"].gather(rows), who="Ann")
    project.tell(rows[:1], [{"no": "yes", "yes": "no"}[project.labels[rows[0]]]], who=MARKUP, note=MARKUP)
    page = visit_as_owner(visit, *serve(project))
    page.get_by_label("Record my acts as").fill("Olga")
    assert not any(entry.kind == "doubted" for entry in project.entries())
    page.get_by_role("button", name="Review", exact=True).click()
    expect(page.locator("#case-answers q")).to_have_text(MARKUP)
    expect(page.locator("#case-answers")).not_to_contain_text("model")
    page.evaluate("now += 1000")
    page.locator("#case-choices").get_by_role("button", name="yes").dblclick()
    expect(page.locator("#rulings li")).to_contain_text(["by Olga"])
    assert [(entry.row, entry.label) for entry in project.answers("Olga")] == [(rows[0], "yes")]
    page.locator("#rulings").get_by_role("button").click()
    expect(page.locator("#case-title")).to_contain_text("disputed")
    for verb, then, disputed in (("Discard", "Restore", 0), ("Restore", "Discard", 1)):
        page.get_by_role("button", name=f"{verb} the answers of <script>").click()
        expect(page.get_by_role("button", name=f"{then} the answers of <script>")).to_be_visible()
        assert project.status(with_model=False).disputed == disputed

    page.get_by_label("Decide by").select_option("rate")
    page.get_by_label("Per cent given yes", exact=True).fill("20")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#undo-choice")).to_be_visible()
    assert project.decision == fp.Rate(0.2, "yes")
    page.locator("#undo-choice").click()
    expect(page.get_by_label("Decide by")).to_have_value("errors")
    assert project.decision is None
    assert page.evaluate("window.hacked") is None
