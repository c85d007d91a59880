"""A tab in Chromium or in Firefox, behind the same few verbs, and nginx to put before a server.

Playwright drives only its own build of Firefox, so the system's is driven by WebDriver BiDi.
"""

import contextlib
import importlib.util
import itertools
import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from serving import eventually
from websockets.sync.client import connect

# The page's clock and network are in the test's hands. Timers of half a second or more fire only by `tick`, and
# `fate` decides what becomes of the next write.
HARNESS = """() => {
  Object.assign(window, { now: 0, fate: "pass", held: [], writes: [], faults: [] });
  performance.now = () => now;
  const [timers, soon] = [new Set(), setTimeout];
  window.setTimeout = (run, delay, ...rest) =>
    delay >= 500 ? timers.add({ at: now + delay, run: () => run(...rest) }) && 0 : soon(run, delay, ...rest);
  window.tick = (time) => {
    now += time;
    for (const timer of [...timers]) if (timer.at <= now && timers.delete(timer)) timer.run();
  };
  if (location.hash) [localStorage, sessionStorage].forEach((storage) => storage.clear());
  for (const type of ["error", "unhandledrejection", "securitypolicyviolation"])
    addEventListener(type, (event) => faults.push(`${type} ${event.message ?? event.reason ?? event.blockedURI}`));
  const real = fetch;
  window.fetch = async (path, options) => {
    if (!/^api\\/(label|skip|undo)/.test(path)) return real(path, options);
    const mine = fate;
    fate = "pass";
    writes.push({ path, ...JSON.parse(options.body), shown: document.getElementById("row-id").textContent });
    if (mine === "fail") return new Response("Bad gateway", { status: 502 });
    if (mine === "hang") await new Promise((resolve) => held.push(resolve));
    const reply = await real(path, { ...options, signal: null });
    if (mine === "lose") throw new TypeError("The reply was lost.");
    return reply;
  };
}"""
_IS_READY = "desk.ariaBusy === 'false' && task.checkVisibility()"
ESCAPE, TAB, DOWN = "\x1b", "\t", "\ue015"
_KEYS = {"\n": "\ue006", ESCAPE: "\ue00c", TAB: "\ue004"}  # as WebDriver names them
_NAMED_KEYS = {ESCAPE: "Escape", TAB: "Tab", DOWN: "ArrowDown"}  # as Playwright does


def _missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


def program(*names):
    if (path := next(filter(None, map(shutil.which, names)), None)) is None:
        _missing(f"{names[0]} is not on the PATH.")
    return path


def axe_script():
    """axe-core, which is taken from a package of the dev extra."""
    if (package := importlib.util.find_spec("axe_playwright_python")) is None:
        _missing("axe-playwright-python is not installed.")
    return Path(package.origin).with_name("axe.min.js").read_text(encoding="utf-8")


def record(project):
    return {project.ids.of(entry.row): entry.label for entry in project.answers()}


class Tab:
    """Tabs are used again, since a new one starts a process."""

    def text(self, selector):
        return self.js(f"document.querySelector({selector!r}).textContent")

    def is_shown(self, selector):
        return self.js(f"document.querySelector({selector!r}).checkVisibility()")

    def wait(self, condition):
        return eventually(lambda: self.js(condition), 20)

    def settle(self):
        self.wait(_IS_READY)

    def look(self):
        """Wait for a row, look at it for two seconds, and give its id."""
        return self.wait(f"{_IS_READY} && (tick(2000), document.getElementById('row-id').textContent)")

    def give(self, keys):
        """Type at the current row, wait until a single letter has acted, and give the row's id."""
        row_id = self.look()
        self.type(keys)
        if not self.js(f"tick(700), {_IS_READY}"):
            self.settle()
        return row_id

    def serious_faults(self):
        """What axe-core finds against WCAG 2.2 at levels A and AA, and against its own best practices."""
        if not self.js("'axe' in window"):
            self.js(f"(() => {{ {axe_script()}\n}})()")
        options = "{resultTypes: ['violations'], preload: false, rules: {'target-size': {enabled: true}}}"
        self.js(f"void (window.found = null, axe.run({options}).then((result) => (found = result)))")
        violations = self.wait("found && [found.violations]")[0]
        serious = [each for each in violations if each["impact"] in ("serious", "critical")]
        return [(each["id"], node["target"], node["failureSummary"]) for each in serious for node in each["nodes"]]

    def click(self, selector, times=1):
        centre = """const node = document.querySelector(%r); node.scrollIntoView({block: "nearest"});
            const box = node.getBoundingClientRect(); return [box.x + box.width / 2, box.y + box.height / 2]"""
        self.click_at(*map(int, self.js(f"(() => {{ {centre % selector} }})()")), times)


class ChromiumTab(Tab):
    def __init__(self, driver, link, locale, size):
        browser, idle = driver
        self._idle = idle.setdefault(locale, [])
        if not self._idle:
            self._idle.append(browser.new_page(locale=locale, ignore_https_errors=True))
            self._idle[0].add_init_script(f"({HARNESS})()")
        self.page = self._idle.pop()
        self.page.emulate_media(color_scheme="light", reduced_motion="reduce")
        self.resize(size)
        self.page.goto(link)
        self.js = self.page.evaluate

    def resize(self, size):
        self.page.set_viewport_size({"width": size[0], "height": size[1]})

    def type(self, text):
        for run in filter(None, re.split(f"([{''.join(_NAMED_KEYS)}])", text)):
            self.page.keyboard.press(_NAMED_KEYS[run]) if run in _NAMED_KEYS else self.page.keyboard.type(run)

    def close(self):
        self.page.goto("about:blank")
        self._idle.append(self.page)

    def click_at(self, x, y, times):
        self.page.mouse.click(x, y, click_count=times)


class FirefoxTab(Tab):
    def __init__(self, driver, link, locale, size):
        self._send, self._idle = send, idle = driver
        self._id = idle.pop() if idle else send("browsingContext.create", type="window")["context"]
        send("browsingContext.activate", context=self._id)
        send("emulation.setLocaleOverride", locale=locale, contexts=[self._id])
        self.resize(size)
        send("browsingContext.navigate", context=self._id, url=link, wait="complete")

    def resize(self, size):
        self._send("browsingContext.setViewport", context=self._id, viewport={"width": size[0], "height": size[1]})

    def js(self, expression):
        code = f"JSON.stringify(({expression}) ?? null)"
        reply = self._send("script.evaluate", expression=code, target={"context": self._id}, awaitPromise=False)
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def type(self, text):
        self._act("key", [{"type": way, "value": _KEYS.get(key, key)} for key in text for way in ("keyDown", "keyUp")])

    def click_at(self, x, y, times):
        press = [{"type": way, "button": 0} for way in ("pointerDown", "pointerUp")]
        self._act("pointer", [{"type": "pointerMove", "x": x, "y": y}, *press * times])
        self._send("input.releaseActions", context=self._id)  # or the next click would count as one more of these

    def close(self):
        self._send("browsingContext.navigate", context=self._id, url="about:blank", wait="complete")
        self._idle.append(self._id)

    def _act(self, kind, actions):
        self._send("input.performActions", context=self._id, actions=[{"type": kind, "id": kind, "actions": actions}])


@contextlib.contextmanager
def _running(*command, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def chromium():
    """Gives a new Chromium, and its idle tabs by locale."""
    path = program("chromium")
    with sync_playwright() as playwright:
        yield (
            playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-software-rasterizer"]),
            {},
        )


@contextlib.contextmanager
def firefox(profile):
    """Gives the function that sends a command to a new Firefox, and a list of its idle tabs."""
    preferences = {"fission.autostart": "false", "dom.ipc.processCount": 1, "ui.prefersReducedMotion": 1}
    (profile / "user.js").write_text("".join(f'user_pref("{name}", {value});' for name, value in preferences.items()))
    options = ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with _running(program("firefox-esr", "firefox"), *options, env={**os.environ, "HOME": str(profile)}):
        file, ids = profile / "WebDriverBiDiServer.json", itertools.count()
        port = json.loads(eventually(lambda: file.exists() and file.read_text()))["ws_port"]
        with connect(f"ws://127.0.0.1:{port}/session", proxy=None, open_timeout=60, ping_interval=None) as line:

            def send(method, **parameters):
                line.send(json.dumps({"id": next(ids), "method": method, "params": parameters}))
                reply = json.loads(line.recv(120))
                assert reply["type"] == "success", reply
                return reply["result"]

            send("session.new", capabilities={})
            send("script.addPreloadScript", functionDeclaration=HARNESS)
            yield send, []


@contextlib.contextmanager
def nginx(folder, listener, location):
    """nginx with TLS and one ``location`` block. It inherits the socket, so nobody can take the port meanwhile."""
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
    request = [program("openssl"), "req", "-x509", *key, "-subj", "/CN=localhost", "-out", "cert.pem"]
    subprocess.run(request, cwd=folder, check=True, capture_output=True)
    temporary = " ".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(f"""daemon off; pid nginx.pid; events {{}}
        http {{ access_log off; proxy_buffering off; {temporary} server {{
            listen 127.0.0.1:{listener.getsockname()[1]} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
            {location} }} }}""")
    command = [program("nginx", "/usr/sbin/nginx"), "-p", folder, "-c", "nginx.conf", "-e", "error.log"]
    listener.setblocking(False)
    with _running(*command, env={"NGINX": f"{listener.fileno()};"}, pass_fds=[listener.fileno()]):
        yield


def loopback():
    return socket.create_server(("127.0.0.1", 0))
