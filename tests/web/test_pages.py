"""The pages, in Chromium."""

import contextlib
import os
import shutil
import socket
import threading

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright
from serving import MARKUP, command_server, here, label, make_desk, make_project, truth

import fairpick as fp
from fairpick.web.access import Site, Tokens
from fairpick.web.app import make_app

expect.set_options(timeout=30_000)
# The page refuses answers that come sooner than a glance. This puts its clock in the test's hands.
STILL_CLOCK = "window.now = 0; performance.now = () => now"


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a link in a browser of its own. No page may fail, break the policy, or call another address."""
    pages, faults = [], []

    def open_link(link, **options):
        address, token = link.split("#")
        page = browser.new_page(reduced_motion="reduce", **options)
        page.add_init_script(STILL_CLOCK)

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


@pytest.fixture
def serve(tmp_path):
    """Makes a project, serves it from a thread, and gives it with the labellers' link."""
    with contextlib.ExitStack() as stack:

        def start(**options):
            project = make_project(tmp_path / "project", **options)
            desk, tokens = make_desk(project), Tokens.of(project.path)
            stack.enter_context(desk.opened())
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            link = f"http://127.0.0.1:{listener.getsockname()[1]}/#{tokens.labeller}"
            app = make_app(desk, here(project), tokens, Site(), link)
            server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return project, link

        yield start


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


def test_two_people_label_numbers_each_with_their_own_decimal_mark(serve, visit):
    project, link = serve(regression=True, budget=5)
    ann, jan = join(visit(link, locale="en-US"), "Ann"), join(visit(link, locale="de-DE"), "Jan")
    first = read(ann)
    expect(ann.locator("#cells")).to_contain_text(MARKUP)
    ann.keyboard.type("1,234\n")
    expect(ann.locator("#number-note")).to_contain_text("Type 1234 or 1.234")
    assert project.labels == {}
    ann.locator("#number").clear()
    press(ann, "7\n", 1)
    press(ann, "u", 0)
    assert read(ann) == first
    press(ann, "-2,5\n", 1)
    second = read(ann)
    ann.reload()
    assert read(ann) == second
    press(ann, "0\n", 2)
    read(jan)
    press(jan, "1,234\n", 1)
    expect(jan.get_by_role("status")).to_have_text("Saved 1,234")
    for page, keys, answered in [(jan, "s", 2), (ann, "1.234\n", 3)]:
        read(page)
        press(page, keys, answered)
    expect(ann.get_by_role("heading", name="All done")).to_be_visible()
    assert list(project.labels.values()) == [-2.5, 0, 1.234, 1.234]
    assert ann.evaluate("window.hacked") is None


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


def test_many_classes_by_two_digits_by_search_and_by_touch_at_phone_width(serve, visit):
    classes = [f"kind {letter}" for letter in "abcdefghijk"] + [MARKUP]
    project, link = serve(classes=classes)
    page = join(visit(link, viewport={"width": 340, "height": 640}, has_touch=True), "Ann")
    for answered, keys in enumerate(["02", "11", "/D H\n"], 1):
        read(page)
        press(page, keys, answered)
    read(page)
    page.get_by_role("group").get_by_role("button", name="<script>").tap()
    expect(page.locator("#yours")).to_contain_text("4 answered")
    assert list(project.labels.values()) == ["kind b", "kind k", "kind h", MARKUP]
    assert page.evaluate("[document.documentElement.scrollWidth, window.hacked]") == [340, None]


def test_digits_are_their_own_keys_and_a_name_in_use_is_questioned(serve, visit):
    project, link = serve(classes=[1, 0])
    page = join(visit(link), "Ann")
    read(page)
    press(page, "0", 1)
    assert list(project.labels.values()) == [0]
    twin = join(visit(link), "ann")
    expect(twin.locator("#name-note")).to_contain_text("Someone is labelling as ann")
    twin.keyboard.press("Enter")
    assert read(twin) == read(page)
    press(page, "1", 2)
    twin.keyboard.press("0")
    expect(twin.get_by_role("status")).to_contain_text("answered that row differently")
    assert list(project.labels.values()) == [0, 1]


def test_the_owner_watches_reads_and_downloads_and_a_labeller_cannot(tmp_path, visit):
    project = make_project(tmp_path / "project")
    label(make_desk(project), MARKUP, 40)
    with command_server(project) as (_, link, owner_link):
        page = visit(owner_link)
        audit = project.audit()
        expect(page.locator("#verdict")).to_contain_text(audit.verdict)
        expect(page.locator("#decisive")).to_contain_text(f"{audit.decisive.value:.3f}")
        expect(page.locator("#groups")).to_contain_text("hidden-a")
        expect(page.locator("#labellers")).to_contain_text(MARKUP)
        expect(page.get_by_label("Their link")).to_have_value(link)
        project.skip(project.pending)
        expect(page.locator("#answered")).to_have_text("41")
        page.get_by_label("New budget").fill("70")
        page.keyboard.press("Enter")
        expect(page.locator("#of-budget")).to_contain_text("of 70")
        with page.expect_download() as download:
            page.get_by_role("button", name="Model").click()
        assert fp.load_model(download.value.path()).predict(project.rows([0]))[0] in ("no", "yes")
        page.get_by_role("link", name="Report").click()
        expect(page.locator("body")).to_contain_text("hidden-a")
        assert page.evaluate("window.hacked") is None

        intruder = visit(link.replace("#", "owner#"))
        expect(intruder.locator("#trouble")).to_contain_text("needs the owner's link")
        expect(intruder.locator("#overview")).to_be_hidden()
        expect(visit(link.split("#")[0] + "#").locator("#trouble")).to_contain_text("link is incomplete")
