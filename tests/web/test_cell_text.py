"""Cells look as they do in the owner's file."""

import polars as pl

import fairpick as fp
from fairpick.serving.views import row_views


def lines(start, stop):
    return [
        {
            "rate": f"{i}.5%",
            "debt": "N/A" if i % 7 == 0 else f"${i + 1},726",
            "line": f"+4915{i:07d}",
            "price": f"{i}.50" if 20 <= i < 30 else f"{i}.25",
            "day": f"31/01/{1950 + i}",
            "age": str(20 + i),
        }
        for i in range(start, stop)
    ]


def test_first_and_added_rows_keep_the_text_of_their_files(tmp_path):
    pl.DataFrame(lines(0, 50)).write_csv(tmp_path / "first.csv")
    later = pl.DataFrame([*lines(50, 53), *lines(3, 4), *lines(53, 56)]).rename({"rate": "Rate"})
    later[later.columns[::-1]].write_csv(tmp_path / "later.csv")
    options = {"classes": ["no", "yes"], "fairness": None, "budget": 5}
    project = fp.Project.create(tmp_path / "project", tmp_path / "first.csv", **options)
    project.add(tmp_path / "later.csv")
    rows, expected = [55, 0, 49, 50, 25, 53, 7], lines(0, 56)
    assert [dict(view["cells"]) for view in row_views(project, rows)] == [expected[row] for row in rows]
    assert project.rows([9])["rate"].item() == 0.095
