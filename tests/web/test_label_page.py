"""The labeller's page in Chromium and Firefox: what is stored is what the labeller meant, and what they saw."""

import random
import re
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from browsers import DOWN, ESCAPE, HOLD, PRESS, RELEASE, loopback, nginx, only_chromium, record
from serving import MARKUP, label, make_desk, make_project, truth

import fairpick as fp

EMOTIONS = "anger joy fear love sadness surprise shame pride envy hope guilt relief".split()  # noqa: SIM905

# Whole jobs


@only_chromium
def test_two_people_label_a_campaign_by_keyboard(serve, open_tab):
    project, link = serve(budget=8)
    ann, bob = open_tab(link), open_tab(link, "<b>Bob</b>")
    assert ann.look() != bob.look()
    assert "#" not in ann.js("location.href")
    assert MARKUP in ann.text("#cells")
    assert "hidden-" not in ann.text("body")

    first = ann.give("1")
    second = ann.give("u")
    assert (ann.look(), project.labels) == (first, {})
    ann.give("2")
    ann.go(ann.js("location.href"))  # a reload
    assert ann.give("s") == second
    third = ann.give("h" + DOWN + "\n")
    assert "yes" in ann.text("#correcting")
    assert (ann.give("1"), ann.text("#status"), ann.look()) == (first, "Corrected to no", third)

    expected = {first: "no"}
    for tab in (bob, ann, bob, ann, ann, bob):
        tab.wait("tick(2000), task.checkVisibility()")
        row_id = tab.look()
        assert row_id not in expected
        expected[row_id] = truth(project, row_id)
        tab.type("2" if expected[row_id] == "yes" else "1")
        tab.wait("tick(2000), desk.ariaBusy === 'false'")
    for tab in (ann, bob):
        tab.wait("tick(2000), rest.checkVisibility() && rest.textContent.includes('All done')")
    assert {project.ids.of(row): answer for row, answer in project.labels.items()} == expected
    assert project.status(with_model=False).labellers == {
        "<b>Bob</b>": {"labelled": 3, "skipped": 0, "pending": 0},
        "Ann": {"labelled": 4, "skipped": 1, "pending": 0},
    }


def test_a_key_pressed_twice_or_held_down_labels_one_row(serve, open_tab):
    project, link = serve()
    tab = open_tab(link)
    tab.type("11")
    tab.settle()
    tab.type("1")  # the next row has only just appeared
    for key in ("2", "\n"):
        tab.look()
        tab.js("choices.lastChild.focus()")
        tab.keys([(PRESS, key)])
        tab.look()
        tab.keys([(HOLD, key), (RELEASE, key)])
    tab.look()
    tab.click("#choices button", times=2)
    tab.give(" ")  # to scroll
    tab.click("#pause")  # which gives the row back
    tab.wait("greeting.textContent.startsWith('Paused')")
    assert (list(project.labels.values()), len(project.pending)) == (["no", "yes", "yes", "no"], 0)


@only_chromium
def test_a_failed_save_is_shown_and_its_retry_counts_once(serve, open_tab):
    project, link = serve()
    tab = open_tab(link)
    row_id = tab.look()
    tab.js("fate = 'lose'")
    tab.type("2")
    tab.wait("trouble.textContent.includes('Not saved yet')")
    assert (tab.text("#status"), tab.text("#row-id")) == ("", row_id)
    tab.type("1u")
    tab.wait("tick(2000), document.getElementById('status').textContent === 'Saved yes' && trouble.hidden")
    assert [entry.kind for entry in project.entries()] == ["asked", "told", "asked"]


# Numbers


def test_typed_numbers_are_read_by_the_locale_and_no_letter_is_a_shortcut(serve, open_tab):
    project, link = serve(regression=True)
    tab = open_tab(link)
    meant = {"-2,5": -2.5, "US$9500": 9500, "CHF 1'200.–": 1200, "12.500,-": 12500, "12,500": 12500, "skip": None}
    expected = {tab.give(f"{text}\n"): number for text, number in meant.items()}
    for text in ("S$700", "unsure", "12,5000", "€12.500"):
        tab.give(f"{text}\n")
        assert text in tab.text("#number-note")
        assert tab.js("number.value") == text
        tab.type(ESCAPE)
    tab.click("#question")  # the field loses the focus
    tab.type("US$1,250")
    tab.wait("document.getElementById('number-note').textContent === 'Reads as 1250'")
    assert record(project) == expected

    tab.js("fate = 'hang'")
    expected[tab.look()] = 1250
    tab.type("\n95")
    tab.js("held.pop()()")
    tab.settle()
    tab.js("tick(400)")
    tab.type("00\n")  # the end of a number whose start came during the save
    assert tab.js("[number.value, desk.ariaBusy]") == ["", "false"]
    assert "type it again" in tab.text("#hint")
    tab.give("4\n")
    tab.give("undo\n")

    german = open_tab(link, "Jan", "de-DE")
    expected[german.give("12.500 €\n")] = 12500
    assert german.text("#status") == "Saved 12\u202f500"
    expected |= {german.give(f"{text}\n"): 12500 for text in ("12,500.-", "$ 12,500")}
    expected[german.give("1,234\n")] = 1.234
    assert german.text("#status") == "Saved 1,234"
    assert record(project) == expected

    # A number that is opened for correction is there to be kept, edited or typed over.
    for keys, status in (("\n", "Kept 1,234"), ("7\n", "Corrected to 7")):
        german.click("#answers button")
        assert german.js("number.value") == "1,234"
        german.give(keys)
        assert german.text("#status") == status


# Keys


def test_a_digit_that_is_a_class_stores_that_class(serve, open_tab):
    project, link = serve(classes=["0", "1", "unsure"])
    tab = open_tab(link)
    expected = {tab.give("1"): "1", tab.give("0"): "0", tab.give("2"): "unsure"}
    assert record(project) == expected

    codes = {
        ("no", "yes", "1"): "2 3 1",
        ("1+", "1", "0"): "2 1 0",
        ("-1", "0", "1.0", "1.5"): "2 0 1 3",
        ("0 - none", "1 - mild", "2 - severe"): "0 1 2",
        ("25", "50", "3"): "1 2 3",
        tuple("9876543210"): "9 8 7 6 5 4 3 2 1 0",
        ("n/a", *map(str, range(11))): "11 00 01 02 03 04 05 06 07 08 09 10",
    }
    tab.js("import('./static/classes.js').then((module) => void (window.codesOf = module.codesOf))")
    assert {names: " ".join(tab.js(f"codesOf({list(names)})")) for names in codes} == codes


def test_no_stray_digit_starts_a_code(serve, open_tab):
    project, link = serve(classes=EMOTIONS)
    tab = open_tab(link)
    tab.give("0")
    assert tab.text("#code") == "0_"
    expected = {tab.give("101"): "anger"}
    tab.give("1")
    tab.look()
    assert (tab.text("#code"), tab.text("#hint")[:23]) == ("", "No class has that code.")
    expected[tab.give("03")] = "fear"
    expected[tab.give("15102")] = "joy"
    tab.give("0")
    expected[tab.give("10")] = "hope"  # which is saved once no third digit has come
    tab.look()
    expected[tab.give("11")] = "guilt"
    assert record(project) == expected

    # Words go to the search, also after a search, and whatever their first letter.
    expected[tab.give("/SU\n")] = "surprise"
    expected |= {tab.give(f"{word}\n"): word for word in ("surprise", "guilt", "hope")}
    expected[tab.give("s")] = None
    tab.give("unsure\n")
    assert "No class matches “unsure”" in tab.text("#no-match")
    assert record(project) == expected


def test_a_word_neither_skips_nor_undoes_where_there_is_no_search(serve, open_tab):
    project, link = serve()
    tab = open_tab(link)
    expected = {tab.give("1"): "no"}
    for word in ("yes", "sure", "unsure", "huh \n", "-1"):
        tab.give(word)
        assert "Typing does nothing here" in tab.text("#hint")
    tab.look()
    for letter in "susu":  # slowly
        tab.type(letter)
        tab.js("tick(600)")
    tab.look()
    assert (record(project), tab.js("writes.length"), tab.is_shown("#correcting")) == (expected, 1, False)


# Undo and notes


def test_undo_takes_one_answer_an_act_in_the_order_of_acts(serve, open_tab):
    project, link = serve()
    tab = open_tab(link)
    rows = [tab.give("1") for _ in range(6)]
    tab.give("h" + DOWN * 5 + "\n")
    assert tab.give("2") == rows[0]

    tab.click("#answers li:last-child button")
    tab.give("u")
    assert not tab.is_shown("#correcting")
    assert re.fullmatch(f"Kept “no” for row {rows[1]} .* nothing was undone", tab.text("#status"))
    assert record(project)[rows[0]] == "yes"
    for n, words in ((6, f"“yes” for row {rows[0]} .* It is “no” again"), (5, f"“no” for row {rows[5]}. Here is.*")):
        tab.give("u")
        assert re.fullmatch(f"Undone: {words}", tab.text("#status"))
        assert record(project) == dict.fromkeys(rows[:n], "no")

    tab.look()
    tab.js("fate = 'hang'")
    for _ in range(3):
        tab.type("u")
        tab.js("tick(2000)")
    tab.js("held.pop()()")
    assert tab.look() == rows[4]
    tab.click("#undo", times=2)
    assert tab.look() == rows[3]
    tab.give(" ")
    assert record(project) == dict.fromkeys(rows[:3], "no")


def test_a_note_stays_with_its_row_before_and_after_it_is_saved(serve, open_tab):
    project, link = serve()
    tab = open_tab(link)
    tab.give("1")
    tab.click("#note")
    tab.give("unsure: 1 or")
    for keys in (ESCAPE, "2"):  # an older answer is left as it is, and then corrected
        tab.click("#answers button")
        assert tab.js("note.value") == ""
        tab.give(keys)
        assert tab.js("note.value") == "unsure: 1 or"
    for keys in ("uu", "u", "1"):  # that correction and the answer are undone, and it is given again
        tab.give(keys)
    tab.click("#note")
    tab.give(" 2?\n2")
    assert tab.js("note.value") == ""
    tab.give("u")
    assert tab.js("note.value") == "unsure: 1 or 2?"
    tab.give("2")
    notes = [(entry.label, entry.note) for entry in project.answers()]
    assert notes == [("no", None), ("yes", {"text": "unsure: 1 or 2?"})]


# The team, and the owner's changes


def test_both_holders_of_a_row_count_after_a_restart(serve, open_tab):
    project, link = serve(overlap=1)
    tabs = [open_tab(link, name) for name in ("Ann", "Bob")]
    serve(project)
    assert len({tab.give("2") for tab in tabs}) == 1
    assert [tab.text("#status") for tab in tabs] == ["Saved yes"] * 2
    assert [entry.who for entry in project.answers()] == ["Ann", "Bob"]


def test_a_name_is_questioned_only_while_it_is_in_use(serve, open_tab, tmp_path):
    project = make_project(tmp_path / "project")
    label(make_desk(project), "Bob")  # who holds a row from an earlier server
    _, link = serve(project)
    tab = open_tab(link, "Bob")
    twin = open_tab(link, None)
    twin.type("bob")
    for times in (2, 1):
        twin.click("#welcome .primary", times)
        twin.wait("claim.checkVisibility()")
    assert "Someone is labelling as bob" in twin.text("#name-note")
    assert not twin.is_shown("#desk")
    twin.wait("claim.click(), desk.checkVisibility()")  # once the last check of the name is answered
    assert twin.look() == tab.give("2")
    twin.give("1")
    assert "answered that row differently" in twin.text("#status")
    assert list(project.labels.values())[1:] == ["yes"]


def test_cells_look_as_in_the_file_and_new_instructions_reach_an_open_page(serve, open_tab, tmp_path):
    cells = {"rate": "9.5%", "debt": "$833,726", "line": "+4915112345678"}
    pl.DataFrame({"x": range(30)}).with_columns(**{k: pl.lit(v) for k, v in cells.items()}).write_csv(
        tmp_path / "a.csv"
    )
    guide = f"**Repaid** in full.\n\n{MARKUP}\n\n| a |\n| -: |\n| ![b](/b.png) |"
    options = {"classes": ["no", "yes"], "fairness": None, "budget": 5, "guide": guide}
    project, link = serve(fp.Project.create(tmp_path / "project", tmp_path / "a.csv", **options))
    tab = open_tab(link, size=(390, 720))
    assert tab.js("[...cells.querySelectorAll('dd')].map((cell) => cell.textContent)")[1:] == list(cells.values())
    assert not tab.is_shown("#guide strong")
    tab.click("#guide summary")
    assert tab.is_shown("#guide strong")
    assert MARKUP in tab.text("#guide")
    tab.click("#guide summary")
    project.change(guide="Repaid *on time*.")
    tab.wait("tick(5000), document.querySelector('#guide em')?.checkVisibility()")
    assert "just changed" in tab.text("#guide summary")


# Random acts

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
        tab.js(f"fate = {fate!r}, tick({rng.choice([50, 400, 2000, 2000])})")
        rng.choice(acts)()
        tab.js(f"tick({rng.choice([0, 700, 700])}), fate = 'pass'")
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


@only_chromium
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
