"""`fairpick serve` on loopback, and the calls that its page makes."""

import contextlib
import subprocess
import sys
import time

import httpx

PATIENCE = 60


@contextlib.contextmanager
def served(path):
    """Gives the labellers' link and the owner's."""
    command = [sys.executable, "-m", "fairpick", "serve", path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield [server.stdout.readline().split()[-1] for _ in range(2)]
        finally:
            server.terminate()


def client_of(link):
    address, token = link.split("#")
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(base_url=httpx.URL(address).join("/api/"), headers=headers, timeout=PATIENCE, trust_env=False)


def row_after(client, name, path, **body):
    """Send one call, and wait for the id of the next row."""
    give_up = time.monotonic() + PATIENCE
    view = client.post(path, json={"name": name, **body}).raise_for_status().json()
    while view["row"] is None:
        if time.monotonic() > give_up:
            raise TimeoutError(f"No row came: {view}")
        time.sleep(0.15)  # as the page does
        view = client.post("next", json={"name": name}).raise_for_status().json()
    return view["row"]["row_id"]
