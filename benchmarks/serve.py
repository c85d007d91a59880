"""From key press to next row, with ten people labelling at `fairpick serve` on loopback."""

import contextlib
import heapq
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from harness import arguments, duration, publish, table, verdict
from page import PATIENCE, client_of, row_after, served
from playwright.sync_api import sync_playwright

import fairpick as fp

TARGET = 0.1
LABELLERS, BROWSERS = 10, 3
READING = (0.5, 1.5)  # seconds a row

# From the key's own time stamp to the end of the first frame that shows another row.
STOPWATCH = """() => {
  window.times = [];
  let pressedAt;
  addEventListener("keydown", (event) => (pressedAt = event.timeStamp), true);
  const stop = () => times.push({ at: Date.now() / 1000, seconds: (performance.now() - pressedAt) / 1000 });
  new MutationObserver(() => requestAnimationFrame(() => setTimeout(stop)))
    .observe(document.getElementById("cells"), { childList: true });
}"""


def enlarged(frame, rows):
    """Adult's rows, drawn again with their numbers shaken so that few are copies."""
    rng = np.random.default_rng(0)
    shaken = [pl.col(name) + pl.Series(rng.integers(0, 6, rows)) for name in ("age", "hours-per-week", "capital-gain")]
    return frame.sample(rows, with_replacement=True, seed=0).with_columns(shaken)


def label_by_api(link, name, truth, rows, seed):
    """Each time runs from sending the label to having the next row, however many calls that takes."""
    rng, times = np.random.default_rng(seed), []
    with client_of(link) as client:
        row_id = row_after(client, name, "next")
        for n in range(rows):
            time.sleep(rng.uniform(*READING))
            label, start = truth(row_id), time.perf_counter()
            row_id = row_after(client, name, "label", row_id=row_id, label=label, request=str(n))
            times.append(time.perf_counter() - start)
    return times


def join(browser, link, name):
    page = browser.new_page()
    page.goto(link)
    page.fill("#name", name)
    page.keyboard.press("Enter")
    page.wait_for_selector("#cells dd")
    page.evaluate(STOPWATCH)
    return page


def label_by_keys(pages, key_for, rows):
    """One thread drives every page, so each press is planned from the time at which its row appeared."""
    rng, give_up = np.random.default_rng(0), time.time() + rows * READING[1] + PATIENCE
    plan = [(time.time() + rng.uniform(*READING), i, 0, False) for i in range(len(pages))]
    heapq.heapify(plan)
    while plan:
        if time.time() > give_up:
            raise TimeoutError("A page got no row.")
        at, i, pressed, is_waiting = heapq.heappop(plan)
        time.sleep(max(0, at - time.time()))
        if not is_waiting:
            pages[i].keyboard.press(key_for(pages[i].evaluate("document.getElementById('row-id').textContent")))
            heapq.heappush(plan, (time.time() + READING[0] / 2, i, pressed + 1, True))
        elif (shown := pages[i].evaluate("n => times[n - 1]", pressed)) is None:
            heapq.heappush(plan, (time.time() + 0.1, i, pressed, True))
        elif pressed < rows:
            heapq.heappush(plan, (shown["at"] + rng.uniform(*READING), i, pressed, False))
    return [each["seconds"] for page in pages for each in page.evaluate("times")]


def measure(playwright, adult, frame, rows):
    with tempfile.TemporaryDirectory() as folder:
        project = fp.Project.create(
            Path(folder) / "project",
            frame.drop(adult.target),
            sensitive=adult.sensitive,
            classes=adult.classes,
            good_outcome=adult.good_outcome,
            fairness=fp.DemographicParity(max_gap=0.05),
            budget=LABELLERS * (rows + 1),
        )
        labels = frame[adult.target]

        def truth(row_id):
            return labels[project.ids.row(row_id)]

        with served(project.path) as (link, owner_link), ThreadPoolExecutor(LABELLERS) as threads:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            with contextlib.closing(browser):
                pages = [join(browser, link, f"browser {i}") for i in range(BROWSERS)]
                browser.new_page().goto(owner_link)
                clients = [
                    threads.submit(label_by_api, link, f"client {i}", truth, rows, i)
                    for i in range(BROWSERS, LABELLERS)
                ]
                by_keys = label_by_keys(pages, lambda row_id: str(adult.classes.index(truth(row_id)) + 1), rows)
                by_api = [seconds for client in clients for seconds in client.result()]
        assert project.labels == {row: labels[row] for row in project.labels}
        assert len(project.labels) == len(by_keys) + len(by_api) == LABELLERS * rows
    return {"Chromium": by_keys, "API clients": by_api}


def main():
    options = arguments(__doc__, rows_each=35, large_pool=1_000_000)
    adult, lines = fp.datasets.load_adult(), []
    pools = {"Adult": adult.frame, "Adult, resampled": enlarged(adult.frame, options.large_pool)}
    with sync_playwright() as playwright:
        for name, frame in pools.items():
            for kind, times in measure(playwright, adult, frame, options.rows_each).items():
                figures = np.percentile(times, [50, 95, 100])
                judged = f"under {duration(TARGET)}: {verdict(figures[1] < TARGET)}"
                lines.append([name, f"{len(frame):,}", kind, len(times), *map(duration, figures), judged])
    header = ["Pool", "Rows", "Measured in", "Answers", "Median", "95th percentile", "Longest", "Target"]
    method = f"""
{LABELLERS} labellers answer {options.rows_each} rows each at the same time, with the true labels, after reading
each row for {READING[0]} to {READING[1]} s. The project starts with no labels, uses the default strategy and a parity
target, and has its owner's view open. {BROWSERS} labellers are pages in headless Chromium, timed from the key press to
the end of the first frame that shows the next row. The others call the API, timed from sending the label to holding
the next row. Both times include the write to disk and any wait for a pick. Server, browser and clients share the
machine, on loopback."""
    publish("serve", table(header, lines) + method)


if __name__ == "__main__":
    main()
