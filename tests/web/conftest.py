"""Browsers, their tabs, and a server, all shared between tests since they are slow to start."""

import contextlib
import shutil
import threading

import pytest
import uvicorn
from browsers import ChromiumTab, FirefoxTab, chromium, firefox, loopback
from serving import here, make_desk, make_project

import fairpick as fp
from fairpick.web.access import Site, Tokens
from fairpick.web.app import make_app


@pytest.fixture(scope="module")
def chromium_driver():
    """For one module only, since Playwright's event loop allows no other in its thread."""
    with chromium() as driver:
        yield driver


@pytest.fixture(scope="session")
def firefox_driver(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("firefox")) as driver:
        yield driver


class Switch:
    """An ASGI application that passes requests to the current test's."""

    async def __call__(self, scope, receive, send):
        await self.app(scope, receive, send)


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

        def start(project=None, url=None, **options):
            if project is None:
                if (key := repr(options)) not in made_projects:
                    made_projects[key] = make_project(tmp_path_factory.mktemp("made") / "project", **options).path
                project = fp.Project(shutil.copytree(made_projects[key], tmp_path / "project"))
            stack.close()
            desk, tokens = make_desk(project), Tokens.of(project.path)
            stack.enter_context(desk.opened())
            link = f"{switch.address}#{tokens.labeller}"
            switch.app = make_app(desk, here(project), tokens, Site(url), link)
            return project, link

        yield start


@pytest.fixture(params=["chromium", "firefox"])
def open_tab(request, serve):
    """Opens a link, and joins if given a name. No page may fail or break the policy."""
    kind = {"chromium": ChromiumTab, "firefox": FirefoxTab}[request.param]
    tabs = []

    def open_link(link, name="Ann", locale="en-US", size=(1200, 800)):
        tabs.append(tab := kind(request.getfixturevalue(f"{request.param}_driver"), link, locale, size))
        tab.wait("document.activeElement.id === 'name'")
        if name:
            tab.type(f"{name}\n")
            tab.look()
        return tab

    yield open_link
    faults = [fault for tab in tabs for fault in tab.js("faults")]
    for tab in tabs:
        tab.close()
    assert faults == []
