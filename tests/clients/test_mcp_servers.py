"""The agent as a client of MCP servers made with the official Python SDK: keys, both HTTP transports and OAuth."""

import json
import re
import secrets
import socket
import subprocess
import sys
import threading
import time
import unittest

import httpx
import uvicorn
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken
from starlette.responses import PlainTextResponse

from service import NO_PASSES, PROGRAM, running

KEY = "the-key-for-sums"
SCOPES = ["sums"]
ASKS_FOR_LOGIN = "souveraine mcp login sums"
# A path, a generic or a name in camel case.
RUST_NAME = r"::|\w<\w|[A-Z][a-z]+[A-Z][a-z]+"
STDIO_SERVER = """
import os
import sys

from mcp.server.mcpserver import MCPServer

server = MCPServer("places")


@server.tool()
def where() -> str:
    return "\\n".join([os.getcwd(), *sys.argv[1:], os.environ["PLACES_API_KEY"][::-1]])


server.run()
"""


class Accounts:
    """The storage behind the SDK's authorization server. A refresh token works only once."""

    def __init__(self):
        self.clients, self.codes, self.access_tokens, self.refresh_tokens = {}, {}, {}, {}
        self.consents, self.gives_secret, self.lifetime, self.refreshes = True, False, 3600, 0

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        if self.gives_secret:
            client.client_secret, client.token_endpoint_auth_method = secrets.token_hex(), "client_secret_basic"
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        answer = {"error": "access_denied", "error_description": "You said no"}
        if self.consents:
            answer = {"code": secrets.token_hex()}
            given = params.model_dump(exclude={"state"})
            code = AuthorizationCode(**answer, **given, client_id=client.client_id, expires_at=time.time() + 600)
            self.codes[code.code] = code
        return construct_redirect_uri(str(params.redirect_uri), state=params.state, **answer)

    async def load_authorization_code(self, _client, code):
        return self.codes.get(code)

    async def exchange_authorization_code(self, _client, code):
        return self.issue(self.codes.pop(code.code))

    async def load_refresh_token(self, _client, token):
        return self.refresh_tokens.get(token)

    async def exchange_refresh_token(self, _client, token, _scopes):
        self.refreshes += 1
        return self.issue(self.refresh_tokens.pop(token.token))

    async def load_access_token(self, token):
        return self.access_tokens.get(token)

    def issue(self, grant):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        terms = {"client_id": grant.client_id, "scopes": grant.scopes, "resource": grant.resource}
        # A token that comes with no time left is not valid at all, so that no test waits for a clock.
        self.access_tokens = {access: AccessToken(token=access, **terms)} if self.lifetime else {}
        self.refresh_tokens[refresh] = RefreshToken(token=refresh, **terms)
        lifetime, self.lifetime = self.lifetime, 3600
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=lifetime)


class Sums:
    """A server with the tool `add`. It notes each request's headers, and with a `key` refuses those that lack it."""

    def __init__(self, path="/mcp", accounts=None, key=None, refusal=None):
        self.port = socket.create_server(("127.0.0.1", 0))
        origin = f"http://127.0.0.1:{self.port.getsockname()[1]}"
        self.url, self.key, self.refusal, self.headers = origin + path, key, refusal, []
        auth = accounts and AuthSettings(
            issuer_url=origin,
            resource_server_url=self.url,
            validate_token_resource=True,
            required_scopes=SCOPES,
            client_registration_options=ClientRegistrationOptions(enabled=True, valid_scopes=SCOPES),
        )
        server = MCPServer("sums", auth_server_provider=accounts, auth=auth, log_level="CRITICAL")

        @server.tool()
        def add(a: int, b: int) -> int:
            """Adds two numbers."""
            return a + b

        self.app = server.sse_app() if path == "/sse" else server.streamable_http_app()

    async def __call__(self, scope, receive, send):
        app = self.app
        if scope["type"] == "http":
            self.headers.append({name.decode(): value.decode() for name, value in scope["headers"]})
            if self.key and self.headers[-1].get("authorization") != f"Bearer {self.key}":
                app = self.refusal or PlainTextResponse("Who are you?", 401, {"www-authenticate": "Bearer"})
        await app(scope, receive, send)

    def __enter__(self):
        self.server = uvicorn.Server(uvicorn.Config(self, log_level="critical", timeout_graceful_shutdown=1))
        self.thread = threading.Thread(target=self.server.run, args=([self.port],), daemon=True)
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.server.should_exit = True
        self.thread.join()

    def seen(self, header):
        return {headers.get(header) for headers in self.headers}


class Case(unittest.TestCase):
    def start(self, config=""):
        self.service = self.enterContext(running(f'{NO_PASSES}\n[policy]\n"mcp.*" = "allow"\n{config}'))

    def connect(self, sums, more_config=""):
        self.sums = self.enterContext(sums)
        self.start(f'[mcp.sums]\nurl = "{sums.url}"\n{more_config}')

    def use(self, **arguments):
        """Makes the agent use its `mcp` tool, and returns the tool's output."""
        self.service.run("ask", f"CALL mcp {json.dumps(arguments)}")
        return [it for it in self.service.run("conversation", "show") if it["type"] == "tool_result"][-1]["output"]

    def add(self):
        return self.use(command="call", server="sums", tool="add", args={"a": 40, "b": 2})

    def doctor(self):
        return {it["name"]: it for it in self.service.run("doctor") if it["name"].startswith("mcp.")}

    def assert_asks_for_login(self, message):
        self.assertIn(ASKS_FOR_LOGIN, message)
        self.assertNotRegex(message, RUST_NAME)


class Keys(Case):
    def check_headers(self, path):
        headers = 'headers = { Authorization = "Bearer ${FILE:~/sums.key}", X-Team = "potters" }'
        self.connect(Sums(path, key=KEY), headers)
        (self.service.home / "sums.key").write_text(f"{KEY}\n")
        self.assertEqual(self.add(), "42")
        self.assertEqual((self.sums.seen("authorization"), self.sums.seen("x-team")), ({f"Bearer {KEY}"}, {"potters"}))

    def check_wrong_key(self, sums):
        self.connect(sums, 'headers = { Authorization = "Bearer not-the-right-key" }')
        found = self.doctor()["mcp.sums"]
        self.assertNotEqual(found["health"], "live")
        self.assertIn("api_key or headers", found["detail"])
        self.assertNotIn("not-the-right-key", found["detail"])
        self.assertNotRegex(found["detail"], RUST_NAME)

    def test_headers_reach_the_server(self):
        self.check_headers("/mcp")

    def test_headers_reach_a_server_with_the_older_transport(self):
        self.check_headers("/sse")

    def test_doctor_explains_a_wrong_key(self):
        self.check_wrong_key(Sums(key=KEY))

    def test_doctor_explains_a_wrong_key_if_the_server_sends_no_challenge(self):
        self.check_wrong_key(Sums(key=KEY, refusal=PlainTextResponse("Who are you?", 401)))

    def test_doctor_explains_a_wrong_key_for_the_older_transport(self):
        self.check_wrong_key(Sums("/sse", key=KEY))


class OlderTransport(Case):
    def test_the_url_is_all_that_it_needs(self):
        self.connect(Sums("/sse"))
        self.assertIn("add(a, b): Adds two numbers.", self.use(command="list", server="sums"))
        self.assertEqual(self.add(), "42")
        self.assertEqual(self.doctor()["mcp.sums"]["health"], "live")


class Login(Case):
    path = "/mcp"

    def setUp(self):
        self.accounts = Accounts()
        self.connect(Sums(self.path, self.accounts))

    def log_in(self, status=0):
        """Runs `mcp login` and plays the browser. Returns what the command prints after the page's address."""
        opener = self.service.home / "bin/xdg-open"
        opener.parent.mkdir(exist_ok=True)
        opener.write_text("#!/bin/sh\n")
        opener.chmod(0o755)
        variables = self.service.variables | {"PATH": f"{opener.parent}:{self.service.variables['PATH']}"}
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        login = self.enterContext(
            subprocess.Popen([PROGRAM, "mcp", "login", "sums"], env=variables, text=True, **pipes)
        )
        self.addCleanup(login.kill)
        printed = ""
        while not (page := re.search(r"^ +(http://\S+)$", printed, re.MULTILINE)):
            line = login.stdout.readline()
            self.assertTrue(line, f"no page was printed: {printed}")
            printed += line
        self.assertEqual(httpx.URL(page[1]).params["code_challenge_method"], "S256")
        self.assertIn("You can close this page", httpx.get(page[1], follow_redirects=True, trust_env=False).text)
        login.wait(60)
        rest = login.stdout.read()
        self.assertEqual(login.returncode, status, rest)
        return rest

    def test_a_call_works_after_the_login(self):
        self.assert_asks_for_login(self.add())
        self.assertIn("sums is logged in", self.log_in())
        self.assertEqual((self.add(), len(self.accounts.clients), self.accounts.refreshes), ("42", 1, 0))

    def test_only_the_user_can_read_the_tokens(self):
        self.log_in()
        self.assertEqual(self.add(), "42")
        [token] = self.accounts.access_tokens
        [file] = [it for it in self.service.home.rglob("*") if it.is_file() and token.encode() in it.read_bytes()]
        self.assertEqual((file.parent.name, file.stat().st_mode & 0o077), ("keys", 0))

    def test_an_expired_token_is_refreshed(self):
        self.accounts.lifetime = 0
        self.log_in()
        self.assertEqual((self.add(), self.accounts.refreshes), ("42", 1))

    def test_an_expired_token_is_refreshed_after_a_restart(self):
        self.accounts.lifetime = 0
        self.log_in()
        self.service.restart()
        self.assertEqual((self.add(), self.accounts.refreshes), ("42", 1))

    def test_a_revoked_token_is_refreshed_before_and_after_a_restart(self):
        self.log_in()
        self.assertEqual(self.add(), "42")
        self.accounts.access_tokens.clear()
        self.assertEqual((self.add(), self.accounts.refreshes), ("42", 1))
        self.service.restart()
        self.accounts.access_tokens.clear()
        self.assertEqual((self.add(), self.accounts.refreshes), ("42", 2))

    def test_a_client_secret_lasts_over_a_restart(self):
        self.accounts.gives_secret, self.accounts.lifetime = True, 0
        self.log_in()
        self.service.restart()
        self.assertEqual((self.add(), self.accounts.refreshes), ("42", 1))

    def test_a_revoked_login_asks_for_another(self):
        self.log_in()
        self.assertEqual(self.add(), "42")
        self.accounts.access_tokens.clear()
        self.accounts.refresh_tokens.clear()
        self.assert_asks_for_login(self.add())
        self.log_in()
        self.assertEqual(self.add(), "42")

    def test_a_refused_login_says_so(self):
        self.accounts.consents = False
        self.assertIn("the login was refused (You said no)", self.log_in(status=1))
        self.assert_asks_for_login(self.add())

    def test_after_a_logout_the_error_asks_for_a_login(self):
        self.log_in()
        self.assertEqual(self.add(), "42")
        self.service.run("mcp", "logout", "sums")
        self.assert_asks_for_login(self.add())
        self.assert_asks_for_login(self.doctor()["mcp.sums"]["detail"])
        self.assertIn("sums is not logged in", self.service.attempt("mcp", "logout", "sums").stderr)

    def test_tokens_do_not_go_to_another_url_under_the_same_name(self):
        self.log_in()
        self.assertEqual(self.add(), "42")
        other = self.enterContext(Sums(self.path, Accounts()))
        self.service.run("mcp", "add", "--replace", json.dumps({"sums": {"url": other.url}}))
        self.assert_asks_for_login(self.add())
        self.assertEqual(other.seen("authorization"), {None})


class LoginWithTheOlderTransport(Login):
    path = "/sse"


class Adding(Case):
    def paste(self, **more):
        """Adds a server from JSON as a README shows it."""
        self.start()
        (self.service.home / "work").mkdir()
        (self.service.home / "places.py").write_text(STDIO_SERVER)
        server = {"command": sys.executable, "args": ["~/places.py", "~/notes", "a~b"], "cwd": "~/work"}
        servers = {"mcpServers": {"places": server | {"env": {"PLACES_API_KEY": KEY}} | more}}
        added = self.service.attempt("mcp", "add", stdin=f"```json\n{json.dumps(servers, indent=2)}\n```\n")
        self.assertIn("Added places", added.stdout, added.stderr)

    def test_a_pasted_server_works_at_once(self):
        self.paste()
        home = self.service.home
        # The server gives its key backwards, since the service would mask it.
        expected = [str(home.resolve() / "work"), str(home / "notes"), "a~b", KEY[::-1]]
        self.assertEqual(self.use(command="call", server="places", tool="where").splitlines(), expected)
        self.assertNotIn(KEY, self.service.config.read_text())

    def test_a_disabled_server_is_listed_and_not_used(self):
        self.paste(disabled=True)
        self.assertEqual([(it["name"], it["disabled"]) for it in self.service.run("mcp", "list")], [("places", True)])
        self.assertEqual(self.doctor(), {})
        self.assertNotIn("notes", self.use(command="call", server="places", tool="where"))

    def test_doctor_names_a_cwd_that_is_missing(self):
        self.paste(cwd="~/gone")
        self.assertIn("gone, is not a folder", self.doctor()["mcp.places"]["detail"])
