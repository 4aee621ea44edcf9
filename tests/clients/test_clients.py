"""The official Letta, OpenAI and MCP clients, and MCP servers that others wrote."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import threading
import unittest
from pathlib import Path

import httpx
import openai
import uvicorn
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.server.mcpserver import MCPServer
from openapi_spec_validator import validate

from service import PROGRAM, REPLY, running

os.environ["NO_PROXY"] = "127.0.0.1"


class Clients(unittest.TestCase):
    def setUp(self):
        self.service = self.enterContext(running())

    def test_letta_conformance(self):
        script = Path(__file__).with_name("letta_conformance.py")
        options = ["--token", self.service.token("letta", "all"), "--mock"]
        subprocess.run([sys.executable, script, self.service.url(), "bifrost/mock", *options], check=True)

    def test_openai_holds_a_conversation(self):
        token = self.service.token("chat-app", "chat")
        client = self.enterContext(openai.OpenAI(base_url=f"{self.service.url()}/v1", api_key=token))
        [agent] = client.models.list()
        messages = [{"role": "user", "content": "one"}]
        whole = client.chat.completions.create(model=agent.id, messages=messages)
        self.assertEqual((whole.choices[0].message.content, whole.usage.total_tokens), (REPLY, 2005))

        messages += [whole.choices[0].message, {"role": "user", "content": "two"}]
        options = {"stream": True, "stream_options": {"include_usage": True}}
        *chunks, usage = client.chat.completions.create(model=agent.id, messages=messages, **options)
        self.assertEqual("".join(chunk.choices[0].delta.content or "" for chunk in chunks), REPLY)
        self.assertEqual((chunks[-1].choices[0].finish_reason, usage.usage.completion_tokens), ("stop", 5))
        [conversation] = self.service.run("conversation", "list")
        record = self.service.run("conversation", "show", conversation["id"])
        self.assertEqual([it["text"] for it in record if it["type"] == "user"], ["one", "two"])
        with self.assertRaisesRegex(openai.NotFoundError, "only Souveraine"):
            client.chat.completions.create(model="gpt", messages=messages)

    def test_mcp_holds_a_conversation(self):
        async def talk():
            scopes = ["mcp", "--scope", "chat,memory_read,memory_write,body,surfaces"]
            server = StdioServerParameters(command=PROGRAM, args=scopes, env=self.service.variables)
            async with stdio_client(server) as streams, ClientSession(*streams) as session:
                await session.initialize()
                calls = [
                    ("ask", {"text": "one"}),
                    ("ask", {"text": "two"}),
                    ("memory", {"command": "write", "path": "kiln", "content": "It fires on Fridays."}),
                    ("search", {"query": "fridays"}),
                    ("surface", {"method": "quiet.set"}),
                    ("body", {}),
                ]
                return (await session.list_tools()).tools, [await session.call_tool(*call) for call in calls]

        tools, results = asyncio.run(talk())
        self.assertEqual([tool.name for tool in tools], ["ask", "memory", "search", "body", "surface"])
        for result, part in zip(results, [REPLY, REPLY, "commit", "kiln.md", "done", "do_not_disturb"], strict=True):
            self.assertIn(part, result.content[0].text)
        self.assertEqual(len(self.service.run("conversation", "list")), 1)

    def test_the_openapi_document_is_valid(self):
        headers = {"authorization": f"Bearer {self.service.token('reader', 'body')}"}
        document = httpx.get(f"{self.service.url()}/openapi.json", headers=headers).json()
        validate(document)
        self.assertIn("/v1/chat/completions", document["paths"])

    def test_the_stock_shells_api_refuses_another_unix_user(self):
        curl = ["curl", "-s", "--noproxy", "*", f"{self.service.url('stock shell')}/v1/agents"]
        as_nobody = ["sudo", "-u", "nobody"] if os.getuid() else ["setpriv", "--reuid=nobody"]
        self.assertEqual(json.loads(subprocess.check_output(curl))[0]["name"], "Souveraine")
        self.assertIn("only for the Unix user", json.loads(subprocess.check_output(as_nobody + curl))["message"])


class Servers(unittest.TestCase):
    def use(self, config, **call):
        """Makes the agent call an MCP tool, and returns the tool's output."""
        with running(f'{config}\n[policy]\n"mcp.*" = "allow"') as service:
            service.run("ask", f"CALL mcp {json.dumps({'command': 'call'} | call)}")
            return next(it for it in service.run("conversation", "show") if it["type"] == "tool_result")["output"]

    def test_the_reference_time_server_over_stdio(self):
        config = f'[mcp.time]\ncommand = "{sys.executable}"\nargs = ["-m", "mcp_server_time", "--local-timezone=UTC"]'
        zones = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Kolkata"}
        self.assertIn("T17:30:00+05:30", self.use(config, server="time", tool="convert_time", args=zones))

    def test_the_python_sdks_server_over_http(self):
        sums, keys = MCPServer("sums", log_level="ERROR"), set()

        @sums.tool()
        def add(a: int, b: int) -> int:
            return a + b

        app = sums.streamable_http_app()

        async def noting_keys(scope, receive, send):
            keys.update(value for name, value in scope.get("headers", []) if name == b"authorization")
            await app(scope, receive, send)

        port = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        server = uvicorn.Server(uvicorn.Config(noting_keys, log_level="error"))
        thread = threading.Thread(target=server.run, args=([port],), daemon=True)
        thread.start()
        self.addCleanup(thread.join)
        self.addCleanup(setattr, server, "should_exit", True)
        config = f'[mcp.sums]\nurl = "http://127.0.0.1:{port.getsockname()[1]}/mcp"\napi_key = "a-key-for-sums"'
        self.assertEqual(self.use(config, server="sums", tool="add", args={"a": 40, "b": 2}), "42")
        self.assertEqual(keys, {b"Bearer a-key-for-sums"})
