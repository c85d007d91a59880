import sqlite3
from importlib import metadata
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote, urlsplit

import polars as pl
import pytest
from campaigns import INIT, POOL, filled, label, make, run, sheet

import fairpick as fp
from fairpick.project.database import _uri


@pytest.mark.parametrize(
    "command",
    [
        "init q --data d.csv --fairness parity --budget 5 --budget 6",
        "change p --rate=yes=0.1 --rate no=0.2",
        "simulate d.csv --target a --target b",
        "export p --labels a.csv --labels b.csv",
        "next p --out a.csv -n 5 -n6",
        "correct p 1 -5 --by a --by b",
    ],
)
def test_an_option_of_one_value_cannot_be_given_twice(command, capsys):
    assert run(command) == 2
    assert "is given 2 times" in capsys.readouterr().err


def test_a_column_cannot_be_given_two_roles():
    assert "Give it once" in run(f"init p --data d.csv {INIT} --role a=text --role a=id")


def test_the_version_is_printed(capsys):
    assert run("--version") == 0
    assert capsys.readouterr().out == f"fairpick {metadata.version('fairpick')}\n"


def test_the_server_of_a_windows_share_stays_in_the_path():
    path = PureWindowsPath(r"\\server\share\p\project.sqlite")
    assert (urlsplit(_uri(path)).netloc, unquote(urlsplit(_uri(path)).path)) == ("", str(path))
    sqlite3.connect(_uri(path).replace("=rw", "=memory"), uri=True).close()
    folder = make("a?b#c%20 é").path
    assert fp.Project(f"/{folder}").budget == 100


def test_init_names_a_protected_column_that_it_leaves_out_unless_told_to_use_it(capsys):
    POOL.with_columns(religion=pl.Series(["a", "b", "c", "d"] * 100), who=pl.int_range(400) // 2).write_csv("d.csv")
    assert run(f"init p --data d.csv {INIT} --person who") == 0
    assert "religion" in capsys.readouterr().err
    assert run(f"init q --data d.csv {INIT} --use religion") == 0
    assert {"religion", "who"} <= set(fp.Project("p").settings.encoder.unused)
    assert "religion" not in fp.Project("q").settings.encoder.unused


def test_init_refuses_a_group_in_two_spellings_and_its_advice_merges_them():
    POOL.with_columns(kind=pl.Series(["M", "Male", "F", "Female"] * 100)).write_csv("d.csv")
    init = "init p --data d.csv --class no --class yes --budget 50 --fairness none --sensitive kind"
    assert "--merge 'kind:F=Female,M=Male'" in run(init)
    assert "Cannot read 'kind=F'" in run(f"{init} --merge kind=F")
    assert run(f"{init} --merge kind:F=Female,M=Male") == 0
    assert fp.Project("p").settings.grouping.names == ["Female", "Male"]


def test_every_command_that_reads_takes_an_encoding():
    def save(frame, path):
        Path(path).write_bytes(frame.write_csv().encode("iso8859_16"))

    save(POOL.with_columns(town=pl.Series(["Iași", "Brașov"] * 200)), "d.csv")
    assert run(f"init p --data d.csv {INIT} --encoding iso8859_16") == 0
    label(project := fp.Project("p"), 30)
    assert set(project.rows([0, 1])["town"]) == {"Iași", "Brașov"}
    project.next_sheet(2, "s.csv")
    save(filled("s.csv", ["yes", "no"]), "s.csv")
    assert run("import p s.csv --encoding iso8859_16") == 0
    assert len(project.labels) == 32
    assert run("predict p d.csv --out o.csv --encoding iso8859_16") == 0
    assert set(sheet("o.csv")["town"]) == {"Iași", "Brașov"}
