"""Rows that join a project."""

import datetime
import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fairpick as fp
from fairpick.cli import main
from fairpick.errors import FairpickError, FairpickNotice
from fairpick.project.event_store import EventStore
from fairpick.serving.queue import AnnotationQueue
from fairpick.workflows.predict import predict_file

pytestmark = pytest.mark.filterwarnings("ignore::fairpick.errors.FairpickNotice")
OPTIONS = {"classes": ["no", "yes"], "sensitive": "sex", "fairness": None, "budget": 200}


def applicants(n, seed, towns=("a", "b", "c"), sexes=("f", "m")):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "ref": [f"{seed:03d}{i:04d}" for i in range(n)],
            "score": rng.normal(size=n),
            "age": rng.integers(18, 80, n),
            "day": [datetime.date(2024, 1, 1) + datetime.timedelta(int(d)) for d in rng.integers(0, 300, n)],
            "town": rng.choice(towns, n),
            "sex": rng.choice(sexes, n),
        }
    )


def label(project, n):
    rows = project.ask(n)
    project.tell(rows, np.where(project.pool.raw(rows)["score"].to_numpy() > 0, "yes", "no"))
    return rows


@pytest.fixture
def project(tmp_path):
    return fp.Project.create(tmp_path / "p", applicants(300, 1).drop("ref"), **OPTIONS)


def test_a_grown_pool_holds_what_one_made_whole_does(tmp_path):
    first = pl.concat([applicants(300, 1), applicants(2, 4, towns=["d"])])
    parts = [first, applicants(100, 2, ("a", "d"), ("F", "x")), applicants(3, 3, ("e",))]
    parts[2] = parts[2].with_columns(pl.col("age") + 0.5)
    table = pl.concat(parts, how="vertical_relaxed")
    grown = fp.Project.create(tmp_path / "grown", first, id_column="ref", **OPTIONS)
    for part in parts[1:]:
        grown.add(part[part.columns[::-1]])
    whole = fp.Project.create(tmp_path / "whole", table, id_column="ref", **OPTIONS).pool
    pool, rows = fp.Project(grown.path).pool, np.random.default_rng(0).permutation(len(table))
    assert_frame_equal(pool.raw(rows), table[rows])
    assert sorted(pool.encoder.features) == sorted(whole.encoder.features)
    assert np.array(pool.grouping.names)[pool.groups].tolist() == np.array(whole.grouping.names)[whole.groups].tolist()
    for name in ("score", "age"):
        assert pool.encoder.profiles[name].cuts == pytest.approx(whole.encoder.profiles[name].cuts, rel=0.05, abs=0.05)
        assert pool.encoder.profiles[name].size == whole.encoder.profiles[name].size == 400
    expected = pool.encoder.encode(table).dense()
    assert np.array_equal(pool.take(rows).dense(), expected[rows])
    assert np.array_equal(pool.apply(lambda block: block.dense()), expected)
    assert expected[300:302, pool.encoder.features.index("town = d")].all()
    grown.export(labels=tmp_path / "all.parquet", every_row=True)
    assert_frame_equal(pl.read_parquet(tmp_path / "all.parquet")[table.columns], table)


def test_a_project_and_a_learner_grow_alike(project):
    learner = fp.ActiveLearner(applicants(300, 1).drop("ref"), **OPTIONS)
    for more in (applicants(200, 2).drop("ref"), applicants(50, 3, ("z",)).drop("ref")):
        rows = label(project, 30)
        assert set(learner.ask(30)) == set(rows)
        learner.tell(rows, [project.labels[row] for row in rows])
        assert np.array_equal(project.add(more).rows, learner.extend(more))
    assert set(learner.ask(20)) == set(project.ask(20))
    assert learner.audit()["accuracy"] == project.audit()["accuracy"]


def test_sheets_that_are_out_come_back_to_any_open_project(project, tmp_path):
    label(project, 20)
    old = project.next_sheet(10, tmp_path / "old.csv")
    labels, reserved, other = project.labels, project.store.reserved, fp.Project(project.path)
    other.add(applicants(300, 2))
    new = other.next_sheet(10, tmp_path / "new.csv")
    for sheet in (tmp_path / "new.csv", tmp_path / "old.csv"):
        pl.read_csv(sheet, infer_schema=False).with_columns(label=pl.lit("no")).write_csv(sheet)
        assert project.import_sheet(sheet).labelled == 10
    assert new.min() >= 300
    assert project.labels == labels | dict.fromkeys([*old, *new], "no")
    assert np.array_equal(project.store.reserved[:300], reserved)
    assert project.store.reserved[300:].sum() == 60


def test_a_served_project_offers_the_new_rows(project):
    label(project, 40)
    in_worker = fp.Project(project.path)
    queue = AnnotationQueue(project, lambda job, *arguments: job(in_worker, *arguments))
    queue.refill()
    held = queue.next("ann")["row"]["row_id"]
    fp.Project(project.path).add(applicants(300, 2))
    queue.refill()
    offered = queue.answer("ann", held, "yes")["row"]["row_id"]
    assert project.find(offered) >= 300
    queue.answer("ann", offered, "no")
    assert len(project.labels) == 42


@pytest.mark.parametrize("ids", [{}, {"id_column": "ref"}])
def test_an_overlapping_file_adds_only_what_is_new_however_it_is_saved(tmp_path, ids):
    first, more = applicants(300, 1, ("Köln", "Zürich")), applicants(50, 2, ("Köln", "Zürich"))
    first.write_csv(tmp_path / "first.csv")
    project = fp.Project.create(tmp_path / "p", tmp_path / "first.csv", **ids, **OPTIONS)
    both = pl.concat([first[-3:], more]).sample(fraction=1, shuffle=True, seed=0).rename({"town": "Town "})
    resaved = both.with_columns(pl.col("ref").cast(pl.Int64), pl.col("score").round_sig_figs(15))
    resaved = resaved.with_columns(pl.col("Town ").str.normalize("NFD"))
    resaved.write_csv(tmp_path / "more.csv", separator=";", decimal_comma=True, date_format="%d.%m.%Y")
    assert project.add(tmp_path / "more.csv").new == 50
    revision = project.revision
    assert [project.add(each).new for each in (tmp_path / "more.csv", both, tmp_path / "first.csv")] == [0, 0, 0]
    assert project.revision == revision


def test_ids_that_start_again_are_refused(tmp_path):
    project = fp.Project.create(tmp_path / "p", first := applicants(300, 1), id_column="ref", **OPTIONS)
    with pytest.raises(FairpickError, match="50 rows already, but with other values"):
        project.add(applicants(50, 2).with_columns(ref=first["ref"][:50]))
    with pytest.raises(FairpickError, match="more than once"):
        project.add(applicants(2, 2).with_columns(ref=pl.lit("same")))
    assert project.add(first[:5].with_columns(pl.col("ref") + "b")).new == 5


def test_known_labels_and_the_proxy_label_are_taken_in(tmp_path):
    def table(seed):
        rows, said = applicants(200, seed).drop("ref"), pl.when(pl.col("score") > 0).then(pl.lit("yes"))
        return rows.with_columns(old=said.otherwise(pl.lit("no")), outcome=pl.when(pl.col("age") > 60).then(said))

    project = fp.Project.create(tmp_path / "p", table(1), target="outcome", proxy_label="old", **OPTIONS)
    with pytest.raises(FairpickError, match="proxy label"):
        project.add(table(2).with_columns(old=pl.lit("maybe")))
    project.add(table(2))
    project.add(table(3).drop("outcome", "old"))
    known = pl.concat([table(1), table(2)])["outcome"].is_not_null().arg_true().to_list()
    assert sorted(fp.Project(project.path).labels) == sorted(project.labels) == known
    assert project.remaining == 200
    with project.learner() as learner:
        assert not learner.reserved[known].any()
        assert np.array_equal(learner._proxy.values[200:400], table(2)["old"] == "yes")
        assert np.isnan(learner._proxy.values[400:]).all()


def test_our_own_columns_never_become_features(project, tmp_path):
    label(project, 40)
    (more := applicants(100, 2).drop("ref")).write_csv(tmp_path / "more.csv")
    predict_file(project.fitted(), tmp_path / "more.csv", tmp_path / "scored.csv", scores=True, reasons=1)
    with pytest.warns(FairpickNotice, match="no such columns.*: 'prediction', 'score'"):
        project.add(tmp_path / "scored.csv")
    assert_frame_equal(project.pool.raw(np.arange(300, 400)), more)
    project.export(labels=tmp_path / "all.csv", every_row=True)
    assert project.add(tmp_path / "all.csv").new == 0
    again = fp.Project.create(tmp_path / "again", tmp_path / "all.csv", target="label", **OPTIONS)
    assert set(again.pool.encoder.sources) == {"score", "age", "day", "town"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop("age", "sex"), "lack 'age', 'sex'"),
        (lambda rows: rows.with_columns(pl.col("age") * 365), "unlike the pool.*To add the rows"),
        (lambda rows: rows.with_columns(age=pl.lit("old")), "should hold numbers"),
        (lambda rows: rows.with_columns(pl.col("sex").replace({"f": "woman", "m": "man"})), "Write it as the pool's"),
    ],
)
def test_refused_rows_change_nothing(project, change, message):
    with pytest.raises(FairpickError, match=message):
        project.add(change(applicants(100, 2)))
    assert (project.revision, len(project.pool)) == (0, 300)


def test_rows_whose_files_were_written_but_never_entered_do_not_count(project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(EventStore, "add_run", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            project.add(applicants(100, 2, ("z",)))
    assert len(fp.Project(project.path).snapshot) == 300
    project.add(more := applicants(10, 3).drop("ref"))
    assert_frame_equal(fp.Project(project.path).pool.raw(np.arange(300, 310)), more)


def test_several_may_add_at_once(project):
    with warnings.catch_warnings(), ThreadPoolExecutor(4) as threads:
        added = list(threads.map(lambda seed: fp.Project(project.path).add(applicants(20, seed)).new, [2, 3, 2, 3]))
    assert (sum(added), len(project.pool)) == (40, 340)


def test_an_audit_of_predictions_grows(tmp_path):
    def table(seed, said):
        return applicants(100, seed).with_columns(said=pl.lit(said))

    project = fp.Project.create(tmp_path / "p", table(1, "no"), predictions="said", **OPTIONS)
    with pytest.raises(FairpickError, match="prediction"):
        project.add(table(2, "maybe"))
    project.add(table(2, "yes"))
    project.tell(rows := project.ask(200), ["yes"] * len(rows))
    assert project.audit()["accuracy"].value == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("record", sorted(Path(__file__).parents[1].glob("fixtures/*/*/project.sqlite")), ids=str)
def test_older_projects_grow(record, tmp_path):
    project = fp.Project(shutil.copytree(record.parent, tmp_path / "p"))
    labels, reserved, n = project.labels, project.store.reserved, len(project.pool)
    more = project.pool.raw(np.arange(n))
    shuffled = pl.DataFrame(column.shuffle(seed) for seed, column in enumerate(more))
    if name := project.settings.id_column:
        shuffled = shuffled.with_columns(pl.col(name).cast(pl.String) + "b")
    assert project.add(more).new == 0
    assert project.add(shuffled).new == n
    project = fp.Project(project.path)
    assert project.labels == labels
    assert np.array_equal(project.store.reserved[:n], reserved)
    project.change(budget=project.budget + 10)
    assert project.ask(10).max() >= n
    assert project.status().pool_rows == 2 * n


def test_the_command_says_what_it_added(project, tmp_path, capsys):
    pl.concat([applicants(300, 1)[:5], applicants(20, 2)]).write_csv(tmp_path / "more.csv")
    with pytest.raises(SystemExit) as ending:
        main(["add", str(project.path), str(tmp_path / "more.csv")])
    assert ending.value.code == 0
    assert capsys.readouterr().out == "Added 20 rows. The pool had 5 rows already. It has 320 rows now.\n"


def coarse(n, seed):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {"age": rng.integers(20, 60, n), "job": rng.choice(list("pqr"), n), "sex": rng.choice(["f", "m"], n)}
    )


def labelled_export(path, table):
    project = fp.Project.create(path, table, **OPTIONS)
    rows = project.ask(60)
    project.tell(rows, np.where(table["age"].to_numpy()[rows] > 40, "yes", "no"))
    project.export(labels=path.with_suffix(".csv"))
    return project, path.with_suffix(".csv")


@pytest.mark.parametrize("name", ["job", "row_id", "label"])
def test_row_ids_tell_repeats_where_values_cannot(tmp_path, name):
    project, file = labelled_export(tmp_path / "p", coarse(1000, 0).rename({"job": name}))
    added = project.add(file)
    assert (added.rows.tolist(), added.new, added.untaken) == (sorted(project.labels), 0, 0)
    export = pl.read_csv(file)
    with pytest.raises(FairpickError, match="'row_id' of 60 rows already, but with other values"):
        project.add(export.with_columns(pl.col("age") + 1))
    more = export[:3].with_columns(row_id=pl.Series([None, "bcdfgh-1c", "mine"]), label=None)
    added = project.add(pl.concat([export.reverse(), more], how="vertical_relaxed"))
    assert added.rows.tolist() == [*sorted(project.labels)[::-1], 1000, 1001, 1002]


def test_labels_of_rows_that_the_pool_has_are_counted_as_not_taken(project):
    again = applicants(300, 1).with_columns(y=pl.lit("no"))
    for table, target in ((again, "y"), (again.rename({"y": "label"}), None)):
        with pytest.warns(FairpickNotice, match="fairpick import.*export --labels --all"):
            added = project.add(table, target=target)
        assert "Not taken: 300 labels" in str(added)
    assert not project.labels


@pytest.mark.parametrize("name", ["job", "label"])
def test_another_projects_labels_are_taken_or_left_only_as_asked(tmp_path, name):
    other, file = labelled_export(tmp_path / "other", coarse(300, 1).rename({"job": name}))
    one, two = (fp.Project.create(tmp_path / n, coarse(1000, 0).rename({"job": name}), **OPTIONS) for n in "ab")
    with pytest.raises(FairpickError, match=r"labels 60 new rows.*--target label"):
        one.add(file)
    assert one.add(file, target="label").known == 60
    assert list(one.labels.values()) == [other.labels[row] for row in sorted(other.labels)]
    assert "Another 60 came with the data." in str(one.status(with_model=False))
    assert (two.add(file, force=True).new, two.labels) == (60, {})


def test_status_asks_for_budget_while_added_rows_are_unaudited(project):
    label(project, 200)
    assert "save the model" in project.status().next_step
    project.add(applicants(300, 2))
    assert project.status().next_step.startswith("1. Raise the budget, to label some of the added rows")
    project.change(budget=260)
    label(project, 60)
    assert "save the model" in project.status().next_step
