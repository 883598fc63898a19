"""The commands that keep models loaded for other programs: serve and mcp."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ..engine import Engine
from ..errors import require
from ..limits import MAX_QUEUED_REQUESTS, MAX_UPLOAD_MB
from ..settings import Settings
from .options import with_settings
from .terminal import diverting_prints, log

Folders = Annotated[
    list[Path] | None,
    typer.Option("--folder", metavar="DIR", help="A folder whose files a request may name. Repeatable."),
]


@with_settings
def serve(
    settings: Settings,
    folders: Folders = None,
    host: Annotated[str, typer.Option(help="Any address but loopback needs VISPROG_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    save_examples: Annotated[
        Path, typer.Option(metavar="FILE", help="Where saved examples go. It is read at the start.")
    ] = Path("visprog-examples.txt"),
    max_upload_mb: Annotated[float, typer.Option(min=0.01, help="The largest request.")] = MAX_UPLOAD_MB,
    max_queue: Annotated[int, typer.Option(min=0, help="How many requests may wait.")] = MAX_QUEUED_REQUESTS,
) -> None:
    """Serve a web page and a JSON API: ask, correct the steps, and review a batch."""
    from ..server.access import TOKEN_VARIABLE
    from ..server.app import create_app
    from ..server.listen import address_of, http_server, open_socket

    token = os.environ.get(TOKEN_VARIABLE)
    with open_socket(host, port, token) as listener:
        with diverting_prints():
            engine = Engine(settings)
        app = create_app(
            engine,
            examples_file=save_examples,
            folders=folders or (),
            token=token,
            max_upload_mb=max_upload_mb,
            max_queue=max_queue,
        )
        print(address_of(listener), flush=True)
        log.info("Open that address in a browser; the API is described at /docs. Ctrl-C stops the server.")
        with diverting_prints():
            http_server(app).run([listener])


@with_settings
def mcp(settings: Settings, folders: Folders = None) -> None:
    """Offer ask, run and the module list over MCP on stdio, for images in --folder or the current one."""
    require("mcp", "mcp", "visprog mcp")
    from ..server.tools import create_mcp_server

    # Some clients start a server in the root, which nobody chose to share.
    here = [] if Path.cwd() == Path.cwd().parent else [Path.cwd()]
    with diverting_prints():  # standard output is the protocol's
        engine = Engine(settings)
    create_mcp_server(engine, folders or here).run("stdio")
