import numpy as np
import pandas as pd
import polars as pl
import pytest
from loans import ROLES, loans

import fairpick as fp
from fairpick.simulation import LabelledTable


def test_frames_arrays_and_files_give_the_same_table(tmp_path):
    frame = loans(60)
    frame.write_csv(tmp_path / "loans.csv", separator=";", decimal_comma=True)
    expected = LabelledTable.of(frame, **ROLES)
    tables = [
        LabelledTable.of(pd.DataFrame(frame.to_dict(as_series=False), index=range(60, 0, -1)), **ROLES),
        LabelledTable.of(tmp_path / "loans.csv", **ROLES | {"target": "Repaid ", "good_outcome": "YES"}),
        LabelledTable.of(frame.to_numpy(), target=4, sensitive=3, good_outcome="yes", drop=[5]),
    ]
    for table in tables:
        assert table.task == expected.task
        np.testing.assert_array_equal(table.labels, expected.labels)
        np.testing.assert_allclose(table.whole.encoded.dense(), expected.whole.encoded.dense())
    assert "repaid" not in expected.whole.encoder.columns


def test_spellings_merge_and_rows_without_a_label_are_left_out():
    labels = ["yes", " YES", "no", "No ", None, "", "?", "yes", "no"] * 10
    with pytest.warns(fp.FairpickNotice, match="left out: 30 of 90"):
        table = LabelledTable.of(loans(90).with_columns(repaid=pl.Series(labels)), **ROLES)
    assert table.task.classes == ("no", "yes")
    assert table.labels.tolist() == [1, 1, 0, 0, 1, 0] * 10
    assert table.whole.raw(np.array([4]))["income"][0] == loans(90)["income"][7]


@pytest.mark.parametrize("classes", [(False, True), (2, 10), (0.0, 1.0)])
def test_classes_keep_their_type_and_order(classes):
    table = LabelledTable.of(loans(40).with_columns(repaid=pl.Series(classes[::-1] * 20)), target="repaid")
    assert table.task.classes == classes
    assert table.labels.tolist() == [1, 0] * 20


def test_a_data_set_brings_its_roles():
    table = LabelledTable.of(fp.datasets.load_german_credit())
    assert (table.target, table.whole.grouping.columns, table.task.good_outcome) == ("credit_risk", ("sex",), "good")


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (loans(10), {}, "at least 20 rows"),
        (loans(50), {"target": None}, "Name the column"),
        (loans(50), {"target": "repayed"}, "Did you mean 'repaid'"),
        (loans(50), {"target": "amount"}, "--regression"),
        (loans(50), {"sensitive": "repaid"}, "both the target and a sensitive"),
        (loans(50), {"sensitive": np.zeros(50)}, "must name a column"),
        (loans(50), {"good_outcome": "maybe"}, "not one of the classes"),
        (loans(50), {"regression": True, "good_outcome": None}, r"Row 0 of the table, column 'repaid': '\w+' is not"),
        (loans(50).with_columns(repaid=pl.lit("no")), {}, "Every label in 'repaid' is 'no'"),
        (loans(50).with_columns(repaid=1.5), {"regression": True, "good_outcome": None}, "two different numbers"),
        (loans(50).with_columns(repaid=np.inf), {"regression": True, "good_outcome": None}, "not a finite number"),
    ],
)
def test_bad_tables_are_refused(frame, options, message):
    with pytest.raises(fp.FairpickError, match=message):
        LabelledTable.of(frame, **ROLES | options)
