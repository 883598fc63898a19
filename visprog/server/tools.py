"""The MCP server: ask, run and the module list, as tools for an agent."""

import base64
import json
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, ImageContent, TextContent, ToolAnnotations
from pydantic import Field

from ..engine import Engine
from ..limits import MAX_IMAGES
from ..report.marks import marked_picture
from .access import Folders
from .schemas import Ask, ImageReference, ModuleEntry, RunProgram
from .workbench import Tell, Workbench
from .worker import describe

Images = Annotated[
    list[str],
    Field(description=f"From 1 to {MAX_IMAGES} images: each a file's path, or a base64 data: URI."),
]
_READ_ONLY = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_INSTRUCTIONS = (
    "Answers questions about images by running short programs on vision models, and shows the evidence. "
    "It is strongest at counting, comparing, spatial relations and absent objects. "
    "For exact control, read `modules` and give `run` a program of your own. It reads files in: {folders}."
)


def create_mcp_server(engine: Engine, folders: Iterable[str | Path] = ()) -> MCPServer:
    bench = Workbench(engine, Folders(folders))
    readable = ", ".join(map(str, bench.folders.roots)) or "no folder"
    server = MCPServer(
        "visprog",
        version=version("visprog"),
        instructions=_INSTRUCTIONS.format(folders=readable),
        log_level="WARNING",
    )

    async def perform(work: Callable[[Tell], str]) -> CallToolResult:
        try:
            return await bench.worker.do(lambda: _tool_result(bench, work(lambda _: None)))
        except Exception as error:
            raise ToolError(describe(error)["error"]) from error

    @server.tool(annotations=_READ_ONLY)
    async def ask(
        question: Annotated[str, Field(description="A question, a statement to verify, or an edit to make.")],
        images: Images = [],  # noqa: B006 - pydantic copies it
        after: Annotated[
            str | None, Field(description="The id of an earlier result to follow up on, in place of images.")
        ] = None,
    ) -> CallToolResult:
        """Answer a question about an image. Returns the answer, why, the program, and the evidence marked."""
        request = Ask(question=question, images=_references(images), after=after)
        return await perform(lambda tell: bench.ask(request, tell))

    @server.tool(annotations=_READ_ONLY)
    async def run(
        program: Annotated[
            str,
            Field(
                description="Python: module calls, assignments, arithmetic, comparisons, and, or, not, "
                "if-else, comprehensions and dicts. The inputs are image; left and right; or images. "
                'Example: count(left_of(find("cup"), find("dog"))) > 1'
            ),
        ],
        images: Images,
    ) -> CallToolResult:
        """Run your own program on an image. Returns the answer, why, and the evidence marked."""
        request = RunProgram(program=program, images=_references(images))
        return await perform(lambda tell: bench.run(request, tell))

    @server.tool(annotations=_READ_ONLY)
    def modules() -> list[ModuleEntry]:
        """The modules that a program can call, with their signatures."""
        return bench.modules()

    return server


def _references(images: list[str]) -> list[ImageReference]:
    return [
        ImageReference.model_validate({"data" if image.startswith("data:") else "path": image})
        for image in images
    ]


def _tool_result(bench: Workbench, run: str) -> CallToolResult:
    fields = bench.reply(run).model_dump(mode="json", exclude={"trace", "view", "reused", "version"})
    brief = {name: value for name, value in fields.items() if name != "steps"}
    text = TextContent(type="text", text=json.dumps(brief, ensure_ascii=False))
    result = CallToolResult(content=[text], structured_content=fields, is_error=fields["status"] == "error")
    trace = bench.runs.get(run).result.trace
    if not trace.held:
        picture = base64.b64encode(marked_picture(trace)).decode()
        result.content.append(ImageContent(type="image", data=picture, mime_type="image/jpeg"))
    return result
