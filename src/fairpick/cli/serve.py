"""``serve``."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from fairpick.cli.options import ProjectPath, Trust

if TYPE_CHECKING:
    from fairpick.web.server import Links


def serve(
    project: ProjectPath,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="The port. 0 picks a free one.")] = 8765,
    host: Annotated[str, Option(metavar="IP", help="The address to listen on.")] = "127.0.0.1",
    url: Annotated[
        str | None, Option("--url", metavar="URL", help="The address that people use, such as a proxy's.")
    ] = None,
    question: Annotated[str | None, Option(metavar="TEXT", help="What labellers are asked.")] = None,
    lease: Annotated[
        int, Option(metavar="MINUTES", min=1, max=1440, help="Idle minutes before a row returns to the pool.")
    ] = 10,
    new_links: Annotated[bool, Option("--new-links", help="Make new links; the old ones stop working.")] = False,
    trust: Trust = None,
) -> None:
    """Serve a page where a team labels rows, and the owner watches the target."""
    from fairpick.web import server

    server.serve(
        project,
        _print_links,
        host=host,
        port=port,
        url=url,
        question=question,
        lease_seconds=60 * lease,
        new_links=new_links,
        trusted=trust or (),
    )
    print("Stopped. Every label is saved.")


def _print_links(links: "Links") -> None:
    print(f"For labellers:  {links.labeller}\nFor you alone:  {links.owner}")
    if links.is_exposed:
        print("Note: rows and links cross the network unencrypted. Use a network that you trust, or an HTTPS proxy.")
    print("Anyone with a link can use it. Ctrl+C stops the server.", flush=True)
