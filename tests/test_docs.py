"""The manual's examples run, page by page, in an empty folder, and print what the page shows.

Every `python` block runs, and so does every `sh` block of a guide. An `output` block shows what the example before it
printed, and a line of three dots in it stands for lines that are left out. Words are compared. Numbers are not, because
they may differ between platforms. `make examples` writes the current output, numbers included, into the pages.
"""

import contextlib
import io
import os
import re
import shlex
import textwrap
from pathlib import Path

import pytest

import fairpick as fp
from fairpick.cli import main
from fairpick.errors import notices_to
from fairpick.io.reading import read_table

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(
    r"^```(?P<language>python|sh)\n(?P<code>(?:(?!```).*\n)*)```\n(?:\n```output\n(?P<shown>(?:(?!```).*\n)*)```\n)?",
    re.MULTILINE,
)
NUMBER = r"[-+−]?\d(?:[\d,.]*\d)?(?:e[-+−]?\d+)?"
RULE = r"[-─═╌]{3,}"  # a table's lines are as long as its numbers
ELISION = re.compile(r"^\.\.\.\n", re.MULTILINE)
WIDTH = 110  # fits the manual's column without scrolling


def examples(page):
    is_guide = page.name.startswith(("guide-", "tutorial"))
    return [each for each in EXAMPLE.finditer(page.read_text("utf-8")) if is_guide or each["language"] == "python"]


def run(example, names):
    """Return what an example prints, with its notices."""
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        if example["language"] == "python":
            with notices_to(lambda notice: print(f"Notice: {notice}")):
                exec(compile(example["code"], "example", "exec"), names)
            return printed.getvalue()
        for line in filter(None, example["code"].replace("\\\n", "").splitlines()):
            program, *arguments = shlex.split(line, comments=True)
            assert program == "fairpick", f"Only fairpick's commands can be run: {line}"
            with pytest.raises(SystemExit) as end:
                main(arguments)
            expected = re.search(r"# exit status (\d)", line)
            assert end.value.code == (int(expected[1]) if expected else 0), f"{line}\n{printed.getvalue()}"
    return printed.getvalue()


def wrapped(text):
    """Break long lines of prose, and leave tables alone."""
    lines = (line.rstrip() for line in text.strip("\n").splitlines())
    return "".join(
        (line if len(line) <= WIDTH or "  " in line.strip() or " " not in line else fill(line)) + "\n" for line in lines
    )


def fill(line):
    return textwrap.fill(line, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def excerpt(printed, shown):
    """Return the parts of `printed` that `shown` quotes, or None if their words differ."""
    parts = []
    for part in ELISION.split(shown):
        tokens = re.findall(rf"({NUMBER})|({RULE})|(\S)", part)
        words = r"\s*".join(f"(?>{NUMBER})" if n else f"(?>{RULE})" if r else re.escape(c) for n, r, c in tokens)
        parts.append(rf"(^ *{words} *\n)" if words else "()")
    found = re.fullmatch(r"(?:.*\n)*?".join(parts), wrapped(printed), re.MULTILINE)
    return found and "...\n".join(found.groups())


def check(page):
    names = {"__name__": "example"}
    outputs = [(example, run(example, names)) for example in examples(page)]
    outputs = [(example, printed) for example, printed in outputs if example["shown"] is not None]
    if os.environ.get("UPDATE_EXAMPLES"):
        text = page.read_text("utf-8")
        for example, printed in reversed(outputs):
            start, end = example.span("shown")
            text = text[:start] + (excerpt(printed, example["shown"]) or wrapped(printed)) + text[end:]
        page.write_text(text, "utf-8")
        return
    for example, printed in outputs:
        assert excerpt(printed, example["shown"]), f"Run `make examples`. The example now prints:\n{printed}"


TUTORIAL = ROOT / "docs" / "tutorial.md"
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if examples(page) and page != TUTORIAL]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_print_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check(page)


def test_the_tutorial_ends_in_fair_predictions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check(TUTORIAL)
    assert (fp.Project("income").remaining, read_table("labels.csv").height) == (0, 300)
    decisions = read_table("decisions.csv")
    assert (decisions["prediction"] == fp.datasets.load_adult().labels.tail(decisions.height)).mean() > 0.79
    women, men = (
        (decisions["prediction"].filter(decisions["sex"] == sex) == ">50K").mean() for sex in ("Female", "Male")
    )
    assert abs(women - men) < 0.065


def test_the_manual_includes_each_benchmark_once():
    included = re.findall(r'--8<-- "figures/(.*)"', "".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md")))
    assert sorted(included) == sorted(page.name for page in ROOT.glob("docs/figures/*.md"))


def test_the_readmes_figures_are_those_that_the_benchmarks_wrote():
    claims = re.findall(r"^- .*\((docs/figures/.*?)\)(.*\n(?:  .*\n)*)", (ROOT / "README.md").read_text("utf-8"), re.M)
    assert claims
    for source, claim in claims:
        quoted, measured = (set(re.findall(r"\d*\.\d+", text)) for text in (claim, (ROOT / source).read_text("utf-8")))
        assert quoted <= measured, source


def test_shown_output_may_differ_in_numbers_and_leave_lines_out_but_not_differ_in_words():
    printed = "Read 1,200 rows.\nThe gap is -0.03.\nDone.\n"
    assert excerpt(printed, "...\nThe gap is 0.5.\n...\n") == "...\nThe gap is -0.03.\n...\n"
    assert not excerpt(printed, "...\nThe ratio is -0.03.\n...\n")
    assert not excerpt(printed, "Read 1,200 rows.\nDone.\n")
