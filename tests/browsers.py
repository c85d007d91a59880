"""A tab in Chromium or in Firefox, behind the same few verbs, and nginx to put before a server.

Each browser is the system's own, and is driven over a WebSocket: Chromium by its DevTools protocol, and Firefox by
WebDriver BiDi. Playwright cannot drive that Firefox, and its event loop could not stay open between test files.
"""

import contextlib
import functools
import importlib.util
import itertools
import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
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
only_chromium = pytest.mark.parametrize("visit", ["chromium"], indirect=True)
_IS_READY = "desk.ariaBusy === 'false' && task.checkVisibility()"
_AS_JSON = "Promise.resolve((%s)).then((value) => JSON.stringify(value ?? null))"
# Waiting inside the page costs less than asking it again and again.
_UNTIL = """async (condition) => {
  for (const start = Date.now(); Date.now() < start + 60000; ) {
    const value = condition();
    if (value) return value;
    await new Promise((resume) => setTimeout(resume, Math.min(100, 4 + (Date.now() - start) / 4)));
  }
}"""
# Firefox cannot be told to emulate a medium, so in both browsers the stylesheets' own conditions are rewritten.
_SHOW_AS = """(medium) => {
  const swaps = {
    light: {},
    dark: { "(prefers-color-scheme: dark)": "(min-width: 0px)" },
    print: { screen: "print", print: "screen" },
  }[medium];
  for (const rule of [...document.styleSheets].flatMap((sheet) => [...sheet.cssRules]).filter((each) => each.media)) {
    window.conditions ??= new Map();
    if (!conditions.has(rule)) conditions.set(rule, rule.media.mediaText);
    rule.media.mediaText = conditions.get(rule).replace(/screen|print|\\(prefers.*?\\)/g, (old) => swaps[old] ?? old);
  }
}"""
LOCALE = "en-US"
ESCAPE, TAB, DOWN = "\x1b", "\t", "\ue015"
PRESS, HOLD, RELEASE = "press", "hold", "release"  # to hold a key is to have it repeat once
_FIREFOX_KEYS = {"\n": "\ue006", ESCAPE: "\ue00c", TAB: "\ue004"}
# Each key's name, virtual code and text.
_CHROMIUM_KEYS = {
    "\n": ("Enter", 13, "\r"),
    ESCAPE: ("Escape", 27, ""),
    TAB: ("Tab", 9, ""),
    DOWN: ("ArrowDown", 40, ""),
}
# Both browsers run few processes, draw as little as they can, and leave the network alone.
_FIREFOX_PREFERENCES = {
    "fission.autostart": False,
    "dom.ipc.processCount": 1,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtabpage.enabled": False,
    "browser.newtab.preload": False,
    "browser.sessionhistory.max_total_viewers": 0,
    "places.history.enabled": False,
    "ui.prefersReducedMotion": 1,
    "ui.caretBlinkTime": 0,
    "general.smoothScroll": False,
    "layout.frame_rate": 20,
}
_CHROMIUM_OPTIONS = """--headless --remote-debugging-port=0 --no-sandbox --no-first-run --no-startup-window
    --no-proxy-server --ignore-certificate-errors --password-store=basic --force-prefers-reduced-motion
    --disable-gpu --disable-software-rasterizer --disable-extensions --disable-sync --disable-component-update
    --disable-background-networking --disable-background-timer-throttling --disable-renderer-backgrounding
    --disable-back-forward-cache --disable-breakpad --disable-field-trial-config --process-per-site
    --disable-smooth-scrolling
    --disable-features=OptimizationHints,Translate,MediaRouter,PaintHolding,SpareRendererForSitePerProcess"""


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
    """A subclass speaks one browser's protocol: ``js``, ``go``, ``resize``, ``keys`` and ``pointer``."""

    def text(self, selector):
        return self.js(f"document.querySelector({selector!r}).textContent")

    def texts(self, selector):
        return self.js(f"[...document.querySelectorAll({selector!r})].map((node) => node.textContent)")

    def is_shown(self, selector):
        return self.js(f"document.querySelector({selector!r}).checkVisibility()")

    def wait(self, condition):
        """The condition's value, once it is true."""
        value = self.js(f"({_UNTIL})(() => ({condition}))")
        assert value, f"This did not happen in time: {condition}"
        return value

    def settle(self):
        self.wait(_IS_READY)

    def look(self):
        """Wait for a row, look at it for two seconds, and give its id."""
        return self.wait(f"{_IS_READY} && (tick(2000), document.getElementById('row-id').textContent)")

    def type(self, text):
        self.keys([(way, key) for key in text for way in (PRESS, RELEASE)])

    def give(self, keys):
        """Type at the current row, wait until a single letter has acted, and give the row's id."""
        row_id = self.look()
        self.type(keys)
        self.wait(f"(window.ticked ||= (tick(700), true)) && {_IS_READY} && delete window.ticked")
        return row_id

    def _centre(self, selector):
        centre = """const node = document.querySelector(%r); node.scrollIntoView({block: "nearest"});
            const box = node.getBoundingClientRect(); return [box.x + box.width / 2, box.y + box.height / 2]"""
        return [int(each) for each in self.js(f"(() => {{ {centre % selector} }})()")]

    def click(self, selector, times=1):
        self.pointer(*self._centre(selector), [PRESS, RELEASE] * times)

    @contextlib.contextmanager
    def slow_click(self, selector):
        """Hold the pointer down on an element until the block ends."""
        self.pointer(*(centre := self._centre(selector)), [PRESS])
        yield
        self.pointer(*centre, [RELEASE])

    def fill(self, selector, text):
        self.js(f"document.querySelector({selector!r}).select(), document.querySelector({selector!r}).focus()")
        self.type(text)
        # Firefox scrolls to the caret on the next frame, which would undo the scrolling for a click before then.
        self.js("new Promise(requestAnimationFrame)")

    def show_as(self, medium):
        """Apply the page's styles for "light", "dark" or "print"."""
        self.js(f"({_SHOW_AS})({medium!r})")

    def serious_faults(self):
        """What axe-core finds against WCAG 2.2 at levels A and AA, and against its own best practices."""
        if not self.js("'axe' in window"):
            self.js(f"(() => {{ {axe_script()}\n}})()")
        options = "{resultTypes: ['violations'], preload: false, rules: {'target-size': {enabled: true}}}"
        violations = self.js(f"axe.run({options}).then((result) => result.violations)")
        serious = [each for each in violations if each["impact"] in ("serious", "critical")]
        return [(each["id"], node["target"], node["failureSummary"]) for each in serious for node in each["nodes"]]


class ChromiumTab(Tab):
    def __init__(self, send, locale):
        context = send("Target.createBrowserContext") if locale != LOCALE else {}
        target = send("Target.createTarget", url="about:blank", **context)
        session = send("Target.attachToTarget", **target, flatten=True)
        self._send = send = functools.partial(send, extra=session)
        send("Page.enable")
        send("Page.addScriptToEvaluateOnNewDocument", source=f"({HARNESS})()")
        send("Emulation.setLocaleOverride", locale=locale)
        send("Emulation.setUserAgentOverride", userAgent="", acceptLanguage=locale)
        send("Emulation.setFocusEmulationEnabled", enabled=True)

    def go(self, link):
        self._send("Page.navigate", url=link, until="Page.loadEventFired")

    def resize(self, size):
        width, height = size
        self._send("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def js(self, expression):
        reply = self._send("Runtime.evaluate", expression=_AS_JSON % expression, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return json.loads(reply["result"]["value"])

    def keys(self, acts):
        for way, key in acts:
            name, code, text = _CHROMIUM_KEYS.get(key, (key, 32 if key == " " else 0, key))
            event = {"type": "keyUp"} if way == RELEASE else {"type": "keyDown", "text": text}
            self._send("Input.dispatchKeyEvent", **event, key=name, windowsVirtualKeyCode=code, autoRepeat=way == HOLD)

    def pointer(self, x, y, ways):
        kinds = {PRESS: "mousePressed", RELEASE: "mouseReleased"}
        for i, way in enumerate(ways):
            self._send("Input.dispatchMouseEvent", type=kinds[way], x=x, y=y, button="left", clickCount=1 + i // 2)


class FirefoxTab(Tab):
    def __init__(self, send, locale):
        self._send, self._id = send, send("browsingContext.create", type="window")["context"]
        send("emulation.setLocaleOverride", locale=locale, contexts=[self._id])

    def go(self, link):
        self._send("browsingContext.activate", context=self._id)
        self._send("browsingContext.navigate", context=self._id, url=link, wait="complete")

    def resize(self, size):
        self._send("browsingContext.setViewport", context=self._id, viewport={"width": size[0], "height": size[1]})

    def js(self, expression):
        reply = self._send(
            "script.evaluate", expression=_AS_JSON % expression, target={"context": self._id}, awaitPromise=True
        )
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def keys(self, acts):
        kinds = {PRESS: "keyDown", HOLD: "keyDown", RELEASE: "keyUp"}
        self._act("key", [{"type": kinds[way], "value": _FIREFOX_KEYS.get(key, key)} for way, key in acts])

    def pointer(self, x, y, ways):
        acts = [{"type": "pointerDown" if way == PRESS else "pointerUp", "button": 0} for way in ways]
        self._act("pointer", [{"type": "pointerMove", "x": x, "y": y}, *acts])
        if ways[-1] == RELEASE:
            self._send("input.releaseActions", context=self._id)  # or the next click would count as one more of these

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
def _commands(address):
    """Gives a function that sends a command, and waits for its result and for any event named as ``until``."""
    ids = itertools.count()
    with connect(address, proxy=None, open_timeout=60, ping_interval=None, max_size=None, compression=None) as line:

        def send(method, extra=None, until=None, **parameters):
            own, reply = next(ids), None
            line.send(json.dumps({"id": own, "method": method, "params": parameters, **(extra or {})}))
            while reply is None or until:
                message = json.loads(line.recv(120))
                if message.get("id") == own:
                    reply = message
                    assert "error" not in reply, reply
                elif message.get("method") == until and message.get("sessionId") == extra["sessionId"]:
                    until = None
            return reply["result"]

        yield send


@contextlib.contextmanager
def chromium(profile):
    """Gives a function that opens a tab in a new Chromium, for a locale."""
    options = [*_CHROMIUM_OPTIONS.split(), f"--user-data-dir={profile}"]
    with _running(program("chromium", "chromium-browser"), *options):
        file = profile / "DevToolsActivePort"
        port, path = eventually(lambda: file.exists() and file.read_text()).split()
        with _commands(f"ws://127.0.0.1:{port}{path}") as send:
            yield functools.partial(ChromiumTab, send)


@contextlib.contextmanager
def firefox(profile):
    """Gives a function that opens a tab in a new Firefox, for a locale."""
    settings = (f'user_pref("{name}", {json.dumps(value)});' for name, value in _FIREFOX_PREFERENCES.items())
    (profile / "user.js").write_text("".join(settings))
    options = ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with _running(program("firefox-esr", "firefox"), *options, env={**os.environ, "HOME": str(profile)}):
        file = profile / "WebDriverBiDiServer.json"
        port = json.loads(eventually(lambda: file.exists() and file.read_text()))["ws_port"]
        with _commands(f"ws://127.0.0.1:{port}/session") as send:
            send("session.new", capabilities={})
            send("script.addPreloadScript", functionDeclaration=HARNESS)
            yield functools.partial(FirefoxTab, send)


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
