import contextlib
import itertools
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from serving import client_for, command_server, eventually, make_project, truth

import fairpick as fp
from fairpick.cli import main


def test_a_kill_in_mid_work_loses_no_acknowledged_label_and_strands_no_budget(tmp_path):
    project, acknowledged, last_writes = make_project(tmp_path / "project", budget=300), {}, {}

    def work(name):
        with client_for(link) as client, contextlib.suppress(httpx.TransportError):
            for n in itertools.count():
                row_id = eventually(lambda: client.post("next", json={"name": name}).json()["row"])["row_id"]
                write = {"name": name, "row_id": row_id, "label": truth(project, row_id), "request": str(n)}
                last_writes[name] = write
                client.post("label", json=write).raise_for_status()
                acknowledged[project.ids.row(row_id)] = write["label"]

    with ThreadPoolExecutor(4) as threads, command_server(project) as (server, link, _):
        team = [threads.submit(work, f"person {i}") for i in range(4)]
        eventually(lambda: len(acknowledged) >= 25)
        server.kill()
        # The workers hold the pipes too, so this returns only once they have ended with the server.
        server.communicate(timeout=60)
        for person in team:
            person.result()
    assert acknowledged.items() <= fp.Project(project.path).labels.items()

    # The same link works after a restart, and each last write counts once, whether or not it had got through.
    with command_server(project) as (_, new_link, _), client_for(new_link) as client:
        assert new_link.split("#")[1] == link.split("#")[1]
        for write in last_writes.values():
            client.post("label", json=write).raise_for_status()
        told = [entry.row for entry in project.entries() if entry.kind == "told"]
        assert sorted(told) == sorted({*acknowledged, *(project.ids.row(w["row_id"]) for w in last_writes.values())})
    assert len(project.pending) > 0
    assert len(project.ask(300)) == 300 - len(told)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_gives_the_rows_back_and_nothing_is_logged(tmp_path, stop):
    project = make_project(tmp_path / "project")
    with command_server(project) as (server, link, owner_link), client_for(link) as client:
        assert link.startswith("http://127.0.0.1:")
        assert client.post("next", json={"name": "Ann"}).json()["row"]
        assert client.get("owner/progress").status_code == 403
        if stop == signal.SIGINT:  # the owner's own process starts, passes a refusal on, and must stop too
            with client_for(owner_link) as owner:
                assert owner.get("owner/files/model.json").status_code == 400
        assert client.get("project", headers={"Host": "other.example"}).status_code == 421
        with pytest.raises(SystemExit, match=r"^0$"):
            main(["next", str(project.path), "-n", "5", "--out", str(tmp_path / "batch.csv")])
        assert len(project.pending) == 6
        server.send_signal(stop)
        output = server.stdout.read() + server.stderr.read()
        assert server.wait() == 0
    assert "Traceback" not in output
    assert not any(each.split("#")[1] in output for each in (link, owner_link))
    assert len(project.pending) == 5


def test_bad_options_get_one_message(tmp_path):
    path = str(make_project(tmp_path / "project").path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, message in [
            ([path, "--port", str(taken.getsockname()[1])], "another --port"),
            ([path, "--host", "not an address"], "--host must be"),
            ([path, "--url", "label.example"], "--url must be"),
            ([str(tmp_path)], "no project"),
        ]:
            with pytest.raises(SystemExit, match=message):
                main(["serve", *arguments])
