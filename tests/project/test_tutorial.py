import re
from pathlib import Path

from campaigns import make, run

import fairpick as fp
from fairpick.io.reading import read_table

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_the_tutorials_commands_end_in_fair_predictions():
    script = "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL.read_text("utf-8"), re.DOTALL)).replace("\\\n", "")
    for command in filter(None, script.splitlines()):
        assert run(command.removeprefix("fairpick ")) == 0, command
    assert (fp.Project("income").remaining, read_table("labels.csv").height) == (0, 300)
    decisions = read_table("decisions.csv")
    assert (decisions["prediction"] == fp.datasets.load_adult().labels.tail(decisions.height)).mean() > 0.79
    women, men = (
        (decisions["prediction"].filter(decisions["sex"] == sex) == ">50K").mean() for sex in ("Female", "Male")
    )
    assert abs(women - men) < 0.065


def test_example_labels_stay_out_of_other_sheets():
    make(data=fp.datasets.load_adult().pool.tail(50).with_row_index("id", 1), sensitive="sex").next_sheet(3, "s.csv")
    before = Path("s.csv").read_bytes()
    assert "not a sheet of rows from the example" in run("example --fill s.csv")
    assert Path("s.csv").read_bytes() == before
