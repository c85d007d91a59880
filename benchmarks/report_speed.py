"""How long `fairpick report` and `fairpick plan` take on Adult, as whole processes."""

import subprocess
import sys
import tempfile
from pathlib import Path

from harness import arguments, duration, publish, seconds, table, verdict

import fairpick as fp

GOAL = 5


def finished_project(folder, sensitive):
    adult = fp.datasets.load_adult()
    task = {"classes": adult.classes, "good_outcome": adult.good_outcome}
    project = fp.Project.create(
        folder, adult.pool, sensitive=sensitive, fairness=fp.DemographicParity(), budget=400, **task
    )
    while len(rows := project.ask(100)):
        project.tell(rows, adult.labels[rows])
    return project


def command_seconds(repeats, *words):
    command = [sys.executable, "-m", "fairpick", *map(str, words)]
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True), repeats)


def main():
    options, lines = arguments(__doc__, repeats=3), []
    for sensitive in (["sex"], ["sex", "race"]):
        with tempfile.TemporaryDirectory() as folder:
            project = finished_project(Path(folder, "project"), sensitive)
            report = command_seconds(options.repeats, "report", project.path, "--out", Path(folder, "report.html"))
            plan = command_seconds(options.repeats, "plan", project.path)
            project.audit()  # fits the model, which the next calls reuse
            times = [duration(time) for time in (seconds(project.audit), plan, report)]
            lines.append([" × ".join(sensitive), *times, f"under {GOAL} s", verdict(report < GOAL)])
    header = ["Adult, 400 labels, by", "`audit()` of a fitted model", "`plan`", "`report`", "Goal for `report`", ""]
    publish("report_speed", table(header, lines))


if __name__ == "__main__":
    main()
