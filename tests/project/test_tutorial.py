from pathlib import Path

from campaigns import make, run

import fairpick as fp


def test_example_labels_stay_out_of_other_sheets():
    make(data=fp.datasets.load_adult().pool.tail(50).with_row_index("id", 1), sensitive="sex").next_sheet(3, "s.csv")
    before = Path("s.csv").read_bytes()
    assert "not a sheet of rows from the example" in run("example --fill s.csv")
    assert Path("s.csv").read_bytes() == before
