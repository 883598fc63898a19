import asyncio
import base64
import json
import os
import sys

import pytest
from faces_of_people import PEOPLE, Faces

from scripted import picture_file, scripted_engine
from visprog import Image

mcp = pytest.importorskip("mcp", reason="the mcp extra is not installed")


@pytest.mark.usefixtures("scripted_environment")
def test_the_official_client_over_stdio(tmp_path):
    photo, private = picture_file(tmp_path / "shared" / "a.png"), picture_file(tmp_path / "private.png")
    replies = json.dumps(['count(find("cup"))', 'count(filter(those, "blue"))'])
    server = mcp.StdioServerParameters(
        command=sys.executable,
        args=["-c", "import sys, visprog.cli; sys.exit(visprog.cli.main())", "mcp"],
        env={**os.environ, "SCRIPTED_REPLIES": replies},
        cwd=photo.parent,
    )

    async def session():
        async with mcp.Client(server) as client:
            assert {tool.name for tool in (await client.list_tools()).tools} == {"ask", "run", "modules"}
            listed = (await client.call_tool("modules")).structured_content["result"]
            assert "count(objects) -> number" in [entry["signature"] for entry in listed]

            asked = await client.call_tool("ask", {"question": "How many cups?", "images": ["a.png"]})
            text, image = asked.content
            assert (asked.is_error, json.loads(text.text)["answer"]) == (False, "2")
            assert (json.loads(text.text)["value"], len(asked.structured_content["objects"])) == (2, 2)
            assert "cups" in asked.structured_content["explanation"]
            marked = Image.open(base64.b64decode(image.data)).array.astype(int)
            assert (marked[140:146, 30:110, 2] - marked[140:146, 30:110, 0] > 100).any()  # a cup's outline

            follow_up = {"question": "How many of those are blue?", "after": asked.structured_content["id"]}
            assert (await client.call_tool("ask", follow_up)).structured_content["answer"] == "0"

            data = f"data:image/png;base64,{base64.b64encode(photo.read_bytes()).decode()}"
            calls = [
                client.call_tool("run", {"program": f'count(find("spoon")) + {n}', "images": [data]})
                for n in range(4)
            ]
            answers = [reply.structured_content["answer"] for reply in await asyncio.gather(*calls)]
            assert answers == ["1", "2", "3", "4"]

            for program, path, cause in [
                ('cuont(find("cup"))', "a.png", "Did you mean count?"),
                ('count(find("cup"))', str(private), "outside the server's folders"),
                ('count(find("cup")) / 0', "a.png", "zero"),
            ]:
                refused = await client.call_tool("run", {"program": program, "images": [path]})
                assert refused.is_error
                assert cause in refused.content[0].text

    asyncio.run(session())


def test_an_edit_that_may_still_show_something_comes_without_its_picture(tmp_path):
    from visprog.server.tools import create_mcp_server

    async def blur(people):
        photo = str(picture_file(tmp_path / f"{len(people)}.png", people))
        async with mcp.Client(create_mcp_server(scripted_engine(faces=Faces()), [tmp_path])) as client:
            reply = await client.call_tool("run", {"program": "blur(faces())", "images": [photo]})
        return reply.structured_content["status"], [part.type for part in reply.content]

    assert asyncio.run(blur(PEOPLE)) == ("unsure", ["text"])
    assert asyncio.run(blur(PEOPLE[:1])) == ("ok", ["text", "image"])
