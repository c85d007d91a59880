"""The labeller's page on a phone, at 200% zoom and in dark mode, in Chromium and Firefox."""

import numpy as np
import polars as pl
from browsers import DOWN, ESCAPE, TAB, only_chromium
from serving import MARKUP

import fairpick as fp

PHONE, ZOOMED = (390, 720), [(640, 360), (683, 325), (960, 475), (320, 256)]
CLASSES = [f"feeling {letter}, as the main one" for letter in "abcdefghijk"] + [MARKUP]
# Whether an element's first and last lines are on the screen, with nothing over them.
IS_CLEAR = """(node) => {
    const { left, top, bottom } = node.getBoundingClientRect();
    return [top + 4, bottom - 4].every((y) => node.contains(document.elementFromPoint(left + 12, y)));
}"""


def make_project(path, table, **options):
    return fp.Project.create(path, table, fairness=None, budget=30, guide="Read **all** of it.", **options)


def wide_table():
    return pl.DataFrame(np.random.default_rng(0).integers(0, 99, (60, 16)))


def test_at_a_high_zoom_the_row_the_focus_and_messages_are_in_sight(serve, open_tab, tmp_path):
    project, link = serve(make_project(tmp_path / "project", wide_table(), classes=["no", "yes"]))
    rows = project.ask(10, who="Ann")
    project.tell(rows, ["no"] * 10, who="Ann")
    tab = open_tab(link)
    for size in ZOOMED:
        tab.resize(size)
        tab.give("h" + DOWN * 9 + ESCAPE)
        tab.wait(f"({IS_CLEAR})(cells.querySelector('dd'))")
        assert tab.js("[document.activeElement.id, getComputedStyle(task).outlineStyle]") == ["task", "solid"]
        # Whatever is not on the screen is counted. The cue itself may cover one more cell.
        hidden = f"[...cells.querySelectorAll('dd')].filter((cell) => !({IS_CLEAR})(cell)).length"
        tab.wait(f"({IS_CLEAR})(more) && Math.abs({hidden} - more.textContent.split(' ')[1]) <= 1")
        assert tab.js("document.documentElement.scrollWidth") <= size[0]

        if size[0] < 900:  # the list of answers lies below the row
            tab.give("h" + DOWN * 9 + "1")
            tab.wait(f"({IS_CLEAR})(hint) && ({IS_CLEAR})(cells.querySelector('dd'))")
            assert "off the screen" in tab.text("#hint")
        tab.give("h\n")
        tab.give("u")
        tab.wait(f"({IS_CLEAR})(document.getElementById('status'))")
        assert tab.js("document.getElementById('status').clientWidth") > 250
    assert tab.js("writes") == []

    tab.resize(ZOOMED[0])
    for is_on in (False, True):
        tab.click("#help")
        tab.click("#shortcuts")
        tab.type(ESCAPE)
        tab.wait("document.activeElement === task")
        tab.give("2")
        assert len(project.labels) == 10 + is_on
    for _ in range(8):
        tab.type(TAB)
        tab.wait(f"({IS_CLEAR})(document.activeElement)")
    assert tab.serious_faults() == []


def test_on_a_phone_a_long_text_comes_before_twelve_classes(serve, open_tab, tmp_path):
    table = pl.DataFrame({"message": [f"Line {i} of a long story. " * 60 for i in range(60)], "x": range(60)})
    project, link = serve(make_project(tmp_path / "project", table, classes=CLASSES, roles={"message": "id"}))
    tab = open_tab(link, size=PHONE)
    text_lines = f"""Array.from({{ length: {PHONE[1]} }}, (_, y) => document.elementFromPoint(60, y))
        .filter((node) => node?.matches("#cells dd")).length"""
    tab.wait(f"{text_lines} > {PHONE[1] / 2} && ({IS_CLEAR})(more)")
    assert tab.serious_faults() == []
    for size in (PHONE, PHONE[::-1]):
        tab.resize(size)
        tab.look()
        tab.wait(f"choices.lastChild.scrollIntoView({{ block: 'nearest' }}), ({IS_CLEAR})(choices.lastChild)")
        tab.click("#choices button:last-child")
        tab.settle()
        tab.wait(f"({IS_CLEAR})(cells.querySelector('dt')) && ({IS_CLEAR})(document.getElementById('status'))")
        assert tab.js("document.documentElement.scrollWidth") <= size[0]
    assert list(project.labels.values()) == CLASSES[-1:] * 2


@only_chromium
def test_axe_finds_no_serious_fault_on_any_screen_in_light_or_dark(serve, open_tab):
    def check():
        for scheme in ("light", "dark"):
            tab.show_as(scheme)
            assert tab.serious_faults() == []

    _, link = serve(regression=True, budget=2, guide="See [the policy](https://example.org).")
    tab = open_tab(link, None)
    check()
    tab.type("Ann\n")
    tab.give("skip\n")
    tab.click("#answers button")
    tab.give("12,5000\n")  # a refusal, in an open correction
    check()
    tab.give(ESCAPE)
    tab.look()
    tab.type("5\n")
    tab.wait("rest.checkVisibility()")
    check()
    tab.click("#help")
    check()
    tab.js("void keys.append(new Image(9, 9))")  # which shows that the check can fail
    assert [rule for rule, *_ in tab.serious_faults()] == ["image-alt"]
