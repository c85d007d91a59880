"""Browsers, their tabs, and a server, all shared between tests since they are slow to start."""

import collections
import contextlib
import shutil
import threading

import pytest
import uvicorn
from browsers import LOCALE, chromium, firefox, loopback
from serving import here, make_desk, make_project
from starlette.datastructures import MutableHeaders
from starlette.responses import HTMLResponse

import fairpick as fp
from fairpick.web.access import Site, Tokens
from fairpick.web.app import make_app

BROWSERS = {"chromium": chromium, "firefox": firefox}


@pytest.fixture(scope="session")
def lend_tab(tmp_path_factory):
    """A context manager that lends a tab of a browser. Each browser starts when it is first needed."""
    openers, idle = {}, collections.defaultdict(list)

    @contextlib.contextmanager
    def lend(browser, locale):
        if browser not in openers:
            openers[browser] = stack.enter_context(BROWSERS[browser](tmp_path_factory.mktemp(browser)))
        spare = idle[browser, locale]
        tab = spare.pop() if spare else openers[browser](locale)
        yield tab
        spare.append(tab)

    with contextlib.ExitStack() as stack:
        yield lend


class Switch:
    """An ASGI application that passes requests to the current test's. Browsers may cache the static files."""

    async def __call__(self, scope, receive, send):
        async def send_cacheable(message):
            if message.get("status") == 200:
                MutableHeaders(scope=message)["Cache-Control"] = "max-age=3600, immutable"
            await send(message)

        app = HTMLResponse("<link rel=icon href=data:,>") if scope["path"] == "/blank" else self.app
        await app(scope, receive, send_cacheable if scope["path"].startswith("/static/") else send)


@pytest.fixture(scope="session")
def switch():
    with loopback() as listener:
        switch = Switch()
        switch.address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        server = uvicorn.Server(uvicorn.Config(switch, log_config=None, ws="none", lifespan="off"))
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        yield switch
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="session")
def made_projects():
    """The folders of unused projects, by their options. A copy is quicker than a new one."""
    return {}


@pytest.fixture
def serve(tmp_path, tmp_path_factory, switch, made_projects):
    """Serves a project, by default a new one, and gives it with the labellers' link. A second call is a restart."""
    with contextlib.ExitStack() as stack:

        def start(project=None, url=None, run=None, **options):
            if project is None:
                if (key := repr(options)) not in made_projects:
                    made_projects[key] = make_project(tmp_path_factory.mktemp("made") / "project", **options).path
                project = fp.Project(shutil.copytree(made_projects[key], tmp_path / "project"))
            stack.close()
            desk, tokens = make_desk(project), Tokens.of(project.path)
            stack.enter_context(desk.opened())
            link = f"{switch.address}#{tokens.labeller}"
            switch.app = make_app(desk, run or here(project), tokens, Site(url), link)
            return project, link

        yield start


@pytest.fixture(params=BROWSERS)
def visit(request, lend_tab, switch, serve):
    """Opens a link. No page may fail, break its policy, or send its secret or anything else to another address."""
    faults = []

    def leave(tab, link):
        origin, secret = "/".join(link.split("/")[:3]), link.partition("#")[2]
        requests = tab.js("performance.getEntriesByType('resource').map((each) => each.name)")
        faults.extend(each for each in requests if not each.startswith(origin) or (secret and secret in each))
        faults.extend(tab.js("[...faults, ...(window.hacked ? ['A script was injected.'] : [])]"))
        tab.go(f"{switch.address}blank")  # on another site, the tab would need a new process

    def open_link(link, locale=LOCALE, size=(1200, 800)):
        tab = stack.enter_context(lend_tab(request.param, locale))
        tab.resize(size)
        tab.go(link)
        stack.callback(leave, tab, link)
        return tab

    with contextlib.ExitStack() as stack:
        yield open_link
    assert faults == []


@pytest.fixture
def open_tab(visit):
    """Opens the labellers' link, and joins if given a name."""

    def join(link, name="Ann", *arguments, **options):
        tab = visit(link, *arguments, **options)
        tab.wait("document.activeElement.id === 'name'")
        if name:
            tab.type(f"{name}\n")
            tab.look()
        return tab

    return join
