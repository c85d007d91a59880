"""The owner's page in Chromium and Firefox: its advice is true, and each control does what it says."""

import contextlib
import multiprocessing
import shutil

import numpy as np
import polars as pl
import pytest
from browsers import ChromiumTab, only_chromium
from loans import loans
from serving import MARKUP, TABLE, eventually, here, make_project

import fairpick as fp
from fairpick.serving.worker import Worker
from fairpick.web.access import Tokens

PHONE, ZOOMED, PAPER = (360, 720), (640, 360), (673, 1000)
OTHER = {"no": "yes", "yes": "no"}


@pytest.fixture
def open_overview(serve, visit):
    """Serves a project, and gives its owner's page once the first counts are shown."""

    def start(project, run=None, **options):
        _, link = serve(project, run=run)
        tab = visit(link.split("#")[0] + f"owner#{Tokens.of(project.path).owner}", **options)
        tab.wait("overview.checkVisibility()")
        return tab

    return start


def until(tab, selector, text):
    """Let the page poll until an element has this text."""
    tab.wait(f"tick(250), document.querySelector({selector!r})?.textContent.includes({text!r})")


def fitted(tab, project):
    until(tab, "#age", f"From {len(project.labels):,} labels. ")
    tab.wait("tick(250), !overview.classList.contains('old') && curve.firstChild && !curve.matches('.stale')")
    return tab


def label(project, n, truth=TABLE["repaid"], who="Ann"):
    rows = project.ask(n, who=who)
    project.tell(rows, truth.gather(rows), who=who)
    return rows


def contradict(project, rows, who):
    project.tell(rows, [OTHER[project.labels[row]] for row in rows], who=who, note=MARKUP)


@pytest.fixture(scope="module")
def begun_folder(tmp_path_factory):
    label(project := make_project(tmp_path_factory.mktemp("begun") / "p", budget=45), 30)
    return project.path


@pytest.fixture
def begun(begun_folder, tmp_path):
    """A project in which Ann has labelled 30 rows."""
    return fp.Project(shutil.copytree(begun_folder, tmp_path / "begun"))


# Advice


def steps_of(tab, project):
    """The kinds of the steps in ``status``, once the page shows the same steps in the same words."""
    steps = project.status().to_dict()["steps"]
    shown = "[...steps.querySelectorAll('strong, p')].map((node) => node.textContent)"
    expected = [[step["title"], step["detail"]] for step in steps]
    tab.wait(f"tick(250), !overview.matches('.old') && String({shown}) === String({expected!r})")
    return [step["kind"] for step in steps]


@only_chromium
def test_the_page_and_status_agree_through_a_campaign_whose_advice_ends_in_a_model(open_overview, tmp_path):
    table = loans(4000)
    pool, truth = table.drop("repaid", "amount"), table["repaid"]
    options = {"classes": ["no", "yes"], "sensitive": "area", "fairness": fp.DemographicParity(max_gap=0.1)}
    project = fp.Project.create(tmp_path / "p", pool.head(500), budget=150, overlap=0.5, **options)
    others = set(multiprocessing.active_children())
    with contextlib.closing(Worker(project.path)) as worker:
        tab = open_overview(project, worker)
        # The process that fits the model dies during its first job.
        [process] = eventually(lambda: set(multiprocessing.active_children()) - others)
        process.kill()
        tab.wait("steps.textContent.includes('The process that fits the model stopped')")
        assert steps_of(tab, project) == ["invite"]

        for who in ("Ann", "Bob"):
            label(project, 50, truth, who)
        label(project, 50, truth.replace(OTHER), "Cy")
        assert steps_of(tab, project)[:2] == ["flag", "review"]
        tab.click("[aria-label='Discard the answers of Cy']")
        until(tab, "#labellers", "discarded")
        assert steps_of(tab, project)[0] == "rows"

        project.add(pool.slice(500))
        assert steps_of(tab, project)[0] == "added rows"
        tab.click("#steps .primary")
        until(tab, "#of-budget", "of 250")
        assert steps_of(tab, project) == ["label"]
        for who in ("Ann", "Bob"):
            label(project, 50, truth, who)
        assert steps_of(tab, project)[0] == "export"
        assert (tab.text("#verdict"), project.audit().verdict) == ("met", "met")


def test_a_useless_model_gets_more_labels_until_the_page_says_that_none_is_to_be_had(open_overview, tmp_path):
    rng = np.random.default_rng(1)
    pool, noise = pl.DataFrame(rng.normal(size=(160, 3))), pl.Series(rng.random(160) < 0.3)
    project = fp.Project.create(tmp_path / "p", pool, classes=[False, True], fairness=None, budget=60)
    label(project, 60, noise)
    tab = open_overview(project)
    assert steps_of(tab, project) == ["improve", "report"]
    assert "labels are worth buying: they should improve the accuracy" in tab.text("#outlook")
    assert "Accuracy (higher is better)" in fitted(tab, project).text("#curve")
    tab.click("#steps .primary")
    until(tab, "#of-budget", "of 160")
    label(project, 100, noise)
    assert steps_of(tab, project) == ["rethink", "report"]
    assert tab.text("#steps strong").startswith("No useful model is to be had")


def test_a_verdict_that_needs_more_rows_has_advice_for_an_owner_without_any(open_overview, begun):
    begun.change(budget=30, fairness=fp.DemographicParity(max_gap=0.05))
    tab = open_overview(begun)
    assert steps_of(tab, begun) == ["rows", "export", "more labels"]
    assert "If you have no more rows, report the figure" in tab.text("#steps li")
    assert "worth buying" in tab.text("#outlook")
    first, *rest = tab.texts("#steps strong")
    tab.click("[aria-label^='Set aside']")
    assert tab.texts("#steps strong") == [*rest, first]
    tab.click("[aria-label^='Bring back']")
    assert tab.texts("#steps strong") == [first, *rest]


# Controls


def test_the_review_follows_the_counts_and_a_discard_says_what_it_takes(open_overview, begun):
    rows = list(begun.labels)
    contradict(begun, rows[:1], MARKUP)
    tab = fitted(open_overview(begun), begun)
    tab.fill("#acting", "Ann")
    assert not any(entry.kind == "doubted" for entry in begun.entries())
    tab.click("#steps .primary")
    until(tab, "#case-answers q", MARKUP)
    assert "model" not in tab.text("#case-answers")
    tab.wait("tick(1000), !review.ariaBusy")
    tab.click("#case-choices button:nth-child(2)", times=2)
    until(tab, "#rulings li", "by Ann")
    assert (begun.labels[rows[0]], len(tab.texts("#rulings li"))) == ("yes", 1)
    until(tab, "#labellers", "Discarding also removes their 1 ruling on reviewed rows.")

    contradict(begun, rows[1:7], MARKUP)
    until(tab, "#review-count", "out of date: 6 rows in dispute now")
    assert "Settle 6 disputed rows" in tab.text("#steps")
    tab.click("#rulings button")
    until(tab, "#review-count", "rows to look at")
    assert begun.ids.of(rows[0]) in tab.text("#case-title")
    for verb, then, disputed in (("Discard", "Restore", 0), ("Restore", "Discard", 7)):
        tab.js(f"document.querySelector({f'[aria-label^={verb}][aria-label*=script]'!r}).click()")
        tab.wait(f"document.querySelector({f'[aria-label^={then}][aria-label*=script]'!r}) && !review.ariaBusy")
        assert begun.status(with_model=False).disputed == disputed


@only_chromium
def test_new_counts_take_neither_a_half_made_click_nor_the_focus(open_overview, begun):
    contradict(begun, list(begun.labels)[:1], "Bob")
    tab = fitted(open_overview(begun), begun)
    polls = "performance.getEntriesByType('resource').filter((each) => each.name.endsWith('progress')).length"
    with tab.slow_click("#steps .primary"):
        begun.change(budget=60)
        tab.wait(f"tick(250), {polls} > {tab.js(polls)}")
        tab.js("new Promise((resume) => setTimeout(resume, 100))")  # time in which the page could draw the reply
    tab.wait("document.getElementById('case').checkVisibility() && !review.ariaBusy")
    until(tab, "#steps", "29 rows to go")

    tab.js("document.querySelector('#steps .primary').focus()")
    begun.change(budget=70)
    until(tab, "#steps", "39 rows to go")
    assert tab.js("document.activeElement.matches('#steps .primary')")


def apply(tab):
    tab.wait("!apply.disabled")
    tab.click("#apply")
    tab.wait("!apply.ariaBusy")


def test_a_rate_is_a_percentage_and_undo_and_downloads_do_what_they_say(open_overview, begun):
    tab = fitted(open_overview(begun), begun)
    tab.js("rule.value = 'rate', rule.onchange()")
    tab.fill("#sliders [type=number]", "200")
    assert tab.text("#sliders .unit") == "%"
    assert tab.text("#choice-note") == "Type a percentage above 0 and below 100."
    assert tab.js("apply.disabled")
    tab.fill("#sliders [type=number]", "20")
    assert tab.is_shown("#unapplied")
    apply(tab)
    assert (begun.decision, tab.is_shown("#unapplied")) == (fp.Rate(0.2, "yes"), False)
    tab.click("#undo-choice")
    tab.wait("rule.value === 'errors'")
    assert begun.decision is None

    tab.fill("#sliders [type=number]", "0.2")
    apply(tab)
    fitted(tab, begun)
    begun.change(decision=fp.Rate(0.3))  # as another tab would, before this one has polled
    tab.js("document.getElementById('undo-choice').click()")
    until(tab, "#store-note", "was changed elsewhere")
    tab.wait("tick(250), rule.value === 'rate' && document.getElementById('undo-choice').hidden")
    assert (begun.decision, begun.fairness.max_gap) == (fp.Rate(0.3, "yes"), 0.2)


def test_a_limit_that_is_shown_as_a_percentage_is_typed_as_one(open_overview, tmp_path):
    project = make_project(tmp_path / "p", rows=100, regression=True, fairness=fp.MetricFairness(max_share=0.001))
    label(project, 20, TABLE["amount"])
    tab = fitted(open_overview(project), project)
    assert "limit 0.1%" in tab.text("#decisive")
    assert (tab.js("sliders.querySelector('[type=number]').value"), tab.text("#sliders .unit")) == ("0.1", "%")
    tab.fill("#sliders [type=number]", "0.2")
    apply(tab)
    assert project.fairness.max_share == 0.002


@only_chromium
def test_the_owner_watches_reads_and_downloads_and_a_labeller_cannot(open_overview, visit, begun, tmp_path):
    tab, audit = fitted(open_overview(begun), begun), begun.audit()
    assert audit.verdict in tab.text("#verdict")
    assert audit.words.targets[0].value in tab.text("#decisive")
    assert "hidden-a" in tab.text("#groups")
    tab.js("void (URL.createObjectURL = (blob) => (window.saved = blob))")
    tab.js("void (HTMLAnchorElement.prototype.click = () => {})")
    tab.click("[value='model.json']")
    (tmp_path / "model.json").write_text(tab.wait("window.saved?.text()"), encoding="utf-8")
    assert fp.load_model(tmp_path / "model.json").predict(begun.rows([0]))[0] in OTHER

    # A new tab has no secret of its own, and borrows it from the tab with the link.
    link, report = tab.js("[link.value, report.href]")
    assert "#" not in report
    opened = visit(f"{link.split('#')[0]}blank")
    opened.js("sessionStorage.clear()")
    opened.go(report)
    until(opened, "#summary", "hidden-a")

    tab.fill("#budget", "70\n")
    until(tab, "#of-budget", "of 70")
    tab.go(link)
    tab.wait("welcome.checkVisibility()")
    for address, refusal in ((link.replace("#", "owner#"), "needs the owner's link"), (link[:-8], "is incomplete")):
        opened.go(address)
        until(opened, "#trouble", refusal)
        assert not opened.js("window.overview?.checkVisibility()")


@only_chromium
def test_the_owner_invites_first_and_then_sees_which_figures_are_old(serve, open_overview):
    def run(job, *arguments):
        if len(project.labels) > 30:
            raise fp.FairpickError("No memory.")
        return here(project)(job, *arguments)

    project, link = serve()
    tab = open_overview(project, run, size=PHONE)
    assert tab.js("next.contains(link) && link.value") == link
    assert tab.js("sharing.getBoundingClientRect().bottom") < PHONE[1]
    label(project, 30)
    assert fitted(tab, project).js("team.contains(link)")
    label(project, 1)
    until(tab, "#age", "From 30 labels; there are now 31. The latest fit failed. No memory.")
    assert tab.js("[verdict.className, verdict.textContent.slice(0, 4)]") == ["badge ", "was:"]


# Layout


def test_nothing_is_cut_off_on_a_phone_at_a_high_zoom_or_in_print(open_overview, begun):
    contradict(begun, list(begun.labels)[:1], "W" * 100)
    tab = fitted(open_overview(begun), begun)
    tab.js("details.open = true, document.getElementById('open-review').click(), rule.value = 'rate', rule.onchange()")
    tab.wait("trial.firstChild && document.getElementById('case').checkVisibility() && !review.ariaBusy")
    cut_off = "[...document.querySelectorAll('html, .scroll')].filter((e) => e.scrollWidth > e.clientWidth + 1)"
    for size, medium in ((PHONE, "light"), (ZOOMED, "dark"), (PAPER, "print")):
        tab.resize(size)
        tab.show_as(medium)
        assert tab.js(f"{cut_off}.map((e) => e.id || e.tagName)") == []
        assert tab.is_shown("#link") == (medium != "print")
        if medium != "print" and isinstance(tab, ChromiumTab):
            assert tab.serious_faults() == []


@only_chromium
def test_a_study_shows_its_answer_in_place_of_a_verdict(open_overview, tmp_path):
    project = make_project(tmp_path / "p", regression=True, question=fp.Gap(), budget=40)
    label(project, 40, TABLE["amount"])
    until(tab := open_overview(project), "#conclusion", project.conclusion().sentence)
    assert (tab.is_shown("#conclusion .reach"), tab.is_shown("#verdict")) == (True, False)
