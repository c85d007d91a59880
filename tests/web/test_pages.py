"""The pages, in Chromium, and the labeller's in Firefox too."""

import contextlib
import random
import re
import threading
from functools import partial
from pathlib import Path

import pytest
import uvicorn
from browsers import ChromiumTab, FirefoxTab, firefox, loopback, nginx, program
from playwright.sync_api import expect, sync_playwright
from serving import MARKUP, TABLE, command_server, here, label, make_desk, make_project, truth

import fairpick as fp
from fairpick.web.access import Site, Tokens
from fairpick.web.app import make_app

expect.set_options(timeout=30_000)
# The page refuses answers that come sooner than a glance. This puts its clock in the test's hands.
STILL_CLOCK = "window.now = 0; performance.now = () => now"


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a link in a browser of its own. No page may fail, break the policy, or call another address."""
    pages, faults = [], []

    def open_link(link, **options):
        address, token = link.split("#")
        page = browser.new_context(reduced_motion="reduce", **options).new_page()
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

        def start(project=None, url=None, **options):
            project = project or make_project(tmp_path / "project", **options)
            desk, tokens = make_desk(project), Tokens.of(project.path)
            stack.enter_context(desk.opened())
            listener = stack.enter_context(loopback())
            link = f"http://127.0.0.1:{listener.getsockname()[1]}/#{tokens.labeller}"
            app = make_app(desk, here(project), tokens, Site(url), link)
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
    twin.get_by_role("button", name="That is me").click()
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


@pytest.fixture(scope="module")
def gecko(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("firefox")) as driver:
        yield driver


@pytest.fixture(params=["chromium", "firefox"])
def open_tab(request):
    """Opens a link, and joins if given a name. No page may fail or break the policy."""
    kind, driver = {"chromium": (ChromiumTab, "browser"), "firefox": (FirefoxTab, "gecko")}[request.param]
    tabs = []

    def open_link(link, name="Ann", locale="en-US", size=(1200, 800)):
        tabs.append(tab := kind(request.getfixturevalue(driver), link, locale, size))
        tab.wait("document.activeElement.id === 'name'")
        if name:
            tab.type(f"{name}\n")
            look(tab)
        return tab

    yield open_link
    faults = [fault for tab in tabs for fault in tab.js("faults")]
    for tab in tabs:
        tab.close()
    assert faults == []


def settle(tab):
    tab.wait("desk.ariaBusy === 'false' && task.checkVisibility()")


def look(tab):
    """Wait for a row, look at it for two seconds, and give its id."""
    settle(tab)
    return tab.js("now += 2000, document.getElementById('row-id').textContent")


def give(tab, keys):
    row_id = look(tab)
    tab.type(keys)
    settle(tab)
    return row_id


def record(project):
    return {project.ids.of(entry.row): entry.label for entry in project.answers()}


def test_typed_numbers_are_read_by_the_locale_and_no_letter_is_a_shortcut(serve, open_tab):
    project, link = serve(regression=True)
    tab = open_tab(link)
    meant = {"7": 7, "US$9500": 9500, "1200.-": 1200, "CHF 1'200.–": 1200, "12,500": 12500, "-2,5": -2.5, "skip": None}
    expected = {give(tab, f"{text}\n"): number for text, number in meant.items()}
    for text in ("S$700", "unsure", "12€50", "1200,000"):
        give(tab, f"{text}\n")
        assert text in tab.text("#number-note")
        assert tab.js("number.value") == text
        tab.type("\x1b")
    tab.click("#question")  # the field loses the focus
    tab.type("US$1,250")
    tab.wait("document.getElementById('number-note').textContent === 'Reads as 1250'")
    assert record(project) == expected

    tab.js("fate = 'hang'")
    expected[look(tab)] = 1250
    tab.type("\n95")
    tab.js("held.pop()()")
    settle(tab)
    tab.js("now += 400")
    tab.type("00\n")  # the end of a number whose start came during the save
    assert tab.js("[number.value, desk.ariaBusy]") == ["", "false"]
    assert "type it again" in tab.text("#too-soon")
    give(tab, "4\n")
    give(tab, "undo\n")

    german = open_tab(link, "Jan", "de-DE")
    expected[give(german, "12.500 €\n")] = 12500
    assert german.text("#status") == "Saved 12\u202f500"
    expected[give(german, "1,234\n")] = 1.234
    assert german.text("#status") == "Saved 1,234"
    assert record(project) == expected


def test_undo_takes_one_answer_an_act_in_the_order_of_acts(serve, open_tab):
    project, link = serve()
    tab = open_tab(link)
    rows = [give(tab, "1") for _ in range(6)]
    tab.click("#answers li:last-child button")
    assert give(tab, "2") == rows[0]
    for n in (6, 5):
        give(tab, "u")
        assert record(project) == dict.fromkeys(rows[:n], "no")

    look(tab)
    tab.js("fate = 'hang'")
    for _ in range(3):
        tab.type("u")
        tab.js("now += 2000")
    tab.js("held.pop()()")
    assert look(tab) == rows[4]
    tab.click("#undo", times=2)
    assert look(tab) == rows[3]
    give(tab, " ")
    assert record(project) == dict.fromkeys(rows[:3], "no")


EMOTIONS = "anger joy fear love sadness surprise shame pride envy hope guilt relief".split()  # noqa: SIM905
LONG_NAMES = [f"{name}, as the main feeling of the message" for name in EMOTIONS]


def test_keys_work_after_a_search_and_half_a_code_shows_and_lapses(serve, open_tab):
    project, link = serve(classes=EMOTIONS)
    tab = open_tab(link)
    expected = {give(tab, "/sur\n"): "surprise", give(tab, "s\n"): None}
    give(tab, "1")
    assert tab.text("#code") == "1_"
    look(tab)
    tab.wait("code.textContent === ''")
    expected[give(tab, "03")] = "fear"
    assert record(project) == expected


@pytest.mark.parametrize("size", [(390, 720), (720, 390)], ids=["upright", "sideways"])
def test_on_a_phone_every_class_is_in_reach_with_the_row_in_sight(serve, open_tab, size):
    _, link = serve(classes=LONG_NAMES)
    tab = open_tab(link, size=size)
    in_sight = """[...document.querySelectorAll(%r)].filter((node) => {
        const box = node.getBoundingClientRect();
        return [0.15, 0.85].every((y) => node.contains(document.elementFromPoint(box.x + 9, box.y + y * box.height)));
    }).map((node) => node.value)"""
    reached = set()
    for _ in LONG_NAMES:
        assert len(tab.js(in_sight % "#cells dd")) >= 3
        reached.update(tab.js(in_sight % "#choices button"))
        if len(reached) < len(LONG_NAMES):
            tab.wait(f"{in_sight % '#more'}.length")
            tab.click("#more")
    assert reached == set(LONG_NAMES)
    assert tab.js("document.documentElement.scrollWidth") <= size[0]


def test_a_name_is_questioned_only_while_it_is_in_use(serve, open_tab, tmp_path):
    project = make_project(tmp_path / "project")
    label(make_desk(project), "Bob")  # who holds a row from an earlier server
    _, link = serve(project)
    open_tab(link, "Bob")
    twin = open_tab(link, None)
    twin.type("bob")
    for times in (2, 1):
        twin.click("#welcome .primary", times)
        twin.wait("claim.checkVisibility()")
    assert "Someone is labelling as bob" in twin.text("#name-note")
    assert not twin.is_shown("#desk")


def test_instructions_fold_on_a_phone_and_a_note_goes_with_its_answer(serve, open_tab):
    project, link = serve(guide=f"**Repaid** in full.\n\n{MARKUP}\n\n| a |\n| -: |\n| ![b](/b.png) |")
    tab = open_tab(link, size=(390, 720))
    assert not tab.is_shown("#guide strong")
    tab.click("#guide summary")
    assert tab.is_shown("#guide strong")
    assert MARKUP in tab.text("#guide")
    give(tab, "1")
    tab.click("#note")
    give(tab, "unsure: 1 or 2?\n2")
    give(tab, "u")
    assert tab.js("note.value") == "unsure: 1 or 2?"
    give(tab, "2")
    give(tab, "s")
    notes = [(entry.label, entry.note) for entry in project.answers()]
    assert notes == [("no", None), ("yes", {"text": "unsure: 1 or 2?"}), (None, None)]


# Each message of the status line, with the row that was on screen when the write left.
WITNESS = """(window.told = [], new MutationObserver(() => {
  const text = document.getElementById("status").textContent;
  if (text) told.push([text, writes.at(-1)?.shown]);
}).observe(document.getElementById("status"), { childList: true }))"""


def play(tab, keys, seed, steps=36):
    """Act at random while saves hang and fail, and give the answers that the page's messages add up to."""
    rng = random.Random(seed)
    tab.js(WITNESS)

    def click(selector, times):
        if tab.js(f"document.querySelector({selector!r})?.checkVisibility()"):
            tab.click(selector, times)

    def recover():
        tab.wait("held.splice(0).forEach((go) => go()), retry.click(), desk.ariaBusy === 'false' && !task.hidden")

    buttons = ["#undo", "#skip", "#keep", "#answers li:nth-child(2) button", "#choices button", "#answers button"]
    acts = [partial(tab.type, each) for each in keys * 2]
    acts += [partial(click, selector, times) for selector in buttons for times in (1, 2)]
    for _ in range(steps):
        fate = rng.choice(["pass", "pass", "hang", "fail", "lose"])
        tab.js(f"fate = {fate!r}, now += {rng.choice([50, 400, 2000, 2000])}")
        rng.choice(acts)()
        tab.js("fate = 'pass'")
        if rng.random() < 0.7:
            recover()
    recover()
    stack = []
    for text, row_id in tab.js("told"):
        if text.startswith("Undone"):
            stack.pop()
        elif not text.startswith(("Kept", "There is nothing")):
            stack.append((row_id, re.fullmatch("(?:Saved |Corrected to |(?=Skipped))(.+)", text)[1]))
    return dict(stack)


def assert_the_record_is_what_was_shown(project, tab, shown):
    spell = "{:g}".format if project.task.regression else str
    stored = {row_id: "Skipped" if value is None else spell(value) for row_id, value in record(project).items()}
    listed = tab.js("[...answers.querySelectorAll('button')].map((each) => [each.value, each.firstChild.textContent])")
    assert stored == shown
    assert listed == [list(pair) for pair in reversed(stored.items())][: len(listed)]
    assert f"· {len(stored)} answered" in tab.text("#yours")
    assert tab.js("writes.length > new Set(writes.map((each) => each.request)).size")  # some were sent again
    assert len(tab.js("told")) >= 5


FEW_KEYS = ["1", "2", "1", "2", "12", "s", "u", "uu", " ", "\n", "h\n", "\x1b"]


@pytest.mark.parametrize(
    ("options", "keys", "seed"),
    [
        ({}, FEW_KEYS, 0),
        ({"classes": EMOTIONS}, ["01", "12", "07", "10", "1", "/su\n", "/", "s", "u", "\n", "h\n", "\x1b"], 1),
        ({"regression": True}, ["7\n", "US$95\n", "-2.5\n", "3\n", "4", "su", "skip\n", "undo\n", "\x1b", "\x1b"], 2),
    ],
    ids=["two classes", "twelve classes", "numbers"],
)
def test_after_random_acts_and_failing_saves_the_record_is_what_the_page_showed(serve, open_tab, options, keys, seed):
    project, link = serve(**options)
    tab = open_tab(link)
    assert_the_record_is_what_was_shown(project, tab, play(tab, keys, seed))


@pytest.mark.parametrize("open_tab", ["chromium"], indirect=True)
def test_behind_nginx_with_tls_and_a_path_as_the_manual_has_it(serve, open_tab, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "serve.md").read_text(encoding="utf-8")
    with loopback() as listener:
        url = f"https://127.0.0.1:{listener.getsockname()[1]}/label/"
        project, link = serve(url=url)
        inner, token = link.split("#")
        location = re.search("^location .*", manual, re.MULTILINE)[0].replace("http://127.0.0.1:8765/", inner)
        with nginx(tmp_path, listener, location):
            tab = open_tab(f"{url}#{token}")
            assert_the_record_is_what_was_shown(project, tab, play(tab, FEW_KEYS, 3))
