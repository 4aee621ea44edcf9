"""`${KEYRING:name}` keys, from a mock Secret Service that locks as KeePassXC does."""

import json
import secrets
import socket
import threading
import unittest
from contextlib import suppress

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.padding import PKCS7
from jeepney import DBusAddress, HeaderFields, MessageType, message_bus, new_error, new_method_return, new_signal
from jeepney.io.blocking import open_dbus_connection

from service import NO_PASSES, REPLY, running

KEY = "the-key-from-the-keyring"
ROOT = "/org/freedesktop/secrets"
COLLECTION = f"{ROOT}/collection/Passwords"
ITEM = f"{COLLECTION}/1"
ALGORITHM = "dh-ietf1024-sha256-aes128-cbc-pkcs7"
# The Second Oakley Group of RFC 2409.
PRIME = int(
    "FFFFFFFFFFFFFFFFC90FDAA22168C234C4C6628B80DC1CD129024E088A67CC74020BBEA63B139B22514A08798E3404DD"
    "EF9519B3CD3A431B302B0A6DF25F14374FE1356D6D51C245E485B576625E7EC6F44C42E9A637ED6B0BFF5CB6F406B7ED"
    "EE386BFB5A899FA5AE9F24117C4B1FE649286651ECE65381FFFFFFFFFFFFFFFF",
    16,
)


class Refusal(Exception):
    """Holds the name of a D-Bus error."""


class Keyring:
    """A database with one item. A locked database finds nothing, and an open one locks the item for each client."""

    def __init__(self, address):
        self.bus = open_dbus_connection(address)
        self.bus.send_and_get_reply(message_bus.RequestName("org.freedesktop.secrets"))
        self.attributes = {"service": "souveraine", "username": "model"}
        self.is_locked, self.dismisses = False, False
        self.allowed, self.sessions, self.prompts, self.signals = set(), {}, {}, []
        # What the user was asked to unlock, in order.
        self.dialogs = []

    def __enter__(self):
        self.thread = threading.Thread(target=self.serve, daemon=True)
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.bus.sock.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.bus.close()

    def serve(self):
        with suppress(ConnectionError):
            while True:
                message = self.bus.receive()
                if message.header.message_type == MessageType.method_call:
                    self.bus.send(self.answer(message))
                while self.signals:
                    self.bus.send(self.signals.pop())

    def answer(self, call):
        methods = {
            "OpenSession": self.open_session,
            "ReadAlias": self.read_alias,
            "Get": self.get_property,
            "SearchItems": self.search,
            "Unlock": self.unlock,
            "Prompt": self.prompt,
            "GetSecret": self.get_secret,
        }
        client, path, name = (call.header.fields[HeaderFields[it]] for it in ("sender", "path", "member"))
        if name not in methods:
            return new_error(call, "org.freedesktop.DBus.Error.UnknownMethod")
        try:
            return new_method_return(call, *methods[name](client, path, *call.body))
        except Refusal as refusal:
            return new_error(call, str(refusal))

    def is_locked_for(self, client, path):
        return self.is_locked or (path == ITEM and client not in self.allowed)

    def open_session(self, client, _path, algorithm, public):
        if algorithm != ALGORITHM:
            raise Refusal("org.freedesktop.DBus.Error.NotSupported")
        private = secrets.randbits(1000)
        shared = pow(int.from_bytes(public[1]), private, PRIME).to_bytes(128)
        session = f"{ROOT}/session/{len(self.sessions)}"
        self.sessions[client, session] = HKDF(SHA256(), 16, salt=None, info=None).derive(shared)
        return "vo", (("ay", pow(2, private, PRIME).to_bytes(128)), session)

    def read_alias(self, _client, _path, alias):
        return "o", (COLLECTION if alias == "default" else "/",)

    def get_property(self, client, path, _interface, name):
        if name != "Locked":
            raise Refusal("org.freedesktop.DBus.Error.UnknownProperty")
        return "v", (("b", self.is_locked_for(client, path)),)

    def search(self, client, _path, attributes):
        found = [ITEM] if not self.is_locked and attributes.items() <= self.attributes.items() else []
        return "aoao", ([], found) if self.is_locked_for(client, ITEM) else (found, [])

    def unlock(self, client, _path, paths):
        [path] = paths
        if not self.is_locked_for(client, path):
            return "aoo", (paths, "/")
        prompt = f"{ROOT}/prompt/{len(self.prompts)}"
        self.prompts[prompt] = path
        return "aoo", ([], prompt)

    def prompt(self, client, prompt, _window):
        path = self.prompts[prompt]
        self.dialogs.append(path)
        if not self.dismisses:
            self.is_locked = False
            if path == ITEM:
                self.allowed.add(client)
        source = DBusAddress(prompt, interface="org.freedesktop.Secret.Prompt")
        result = ("ao", [] if self.dismisses else [path])
        self.signals.append(new_signal(source, "Completed", "bv", (self.dismisses, result)))
        return None, ()

    def get_secret(self, client, path, session):
        if self.is_locked_for(client, path):
            raise Refusal("org.freedesktop.Secret.Error.IsLocked")
        if (client, session) not in self.sessions:
            raise Refusal("org.freedesktop.Secret.Error.NoSession")
        vector, padder = secrets.token_bytes(16), PKCS7(128).padder()
        cipher = Cipher(algorithms.AES(self.sessions[client, session]), modes.CBC(vector)).encryptor()
        value = cipher.update(padder.update(KEY.encode()) + padder.finalize()) + cipher.finalize()
        return "(oayays)", ((session, vector, value, "text/plain"),)


class Keys(unittest.TestCase):
    def start(self, **state):
        """Restarts the service with a key from a keyring that is in this state."""
        self.service = self.enterContext(running(NO_PASSES))
        self.service.stop()
        self.keyring = self.enterContext(Keyring(self.service.variables["DBUS_SESSION_BUS_ADDRESS"]))
        vars(self.keyring).update(state)
        config = self.service.config
        config.write_text(config.read_text().replace("[bifrost]", '[bifrost]\napi_key = "${KEYRING:model}"'))
        self.service.restart()

    def assert_key_is_sent(self):
        asked = self.service.attempt("ask", "Who is there?")
        self.assertEqual(asked.stdout.strip(), REPLY, asked.stderr)
        self.assertEqual({request["authorization"] for request in self.service.requests}, {f"Bearer {KEY}"})

    def assert_fails_with(self, cause):
        asked = self.service.attempt("ask", "Who is there?")
        self.assertNotEqual(asked.returncode, 0)
        self.assertIn("${KEYRING:model}", asked.stderr)
        self.assertIn(cause, asked.stderr)
        self.assertFalse(self.service.requests)

    def test_a_locked_item_is_unlocked_with_one_dialog(self):
        self.start()
        self.assert_key_is_sent()
        self.assert_key_is_sent()
        self.assertEqual(self.keyring.dialogs, [ITEM])

    def test_a_locked_database_is_unlocked_first(self):
        self.start(is_locked=True)
        self.assert_key_is_sent()
        self.assertEqual(self.keyring.dialogs, [COLLECTION, ITEM])

    def test_a_dismissed_dialog_for_the_item_is_explained(self):
        self.start(dismisses=True)
        self.assert_fails_with("access to the key was not allowed")

    def test_a_dismissed_dialog_for_the_database_is_explained(self):
        self.start(is_locked=True, dismisses=True)
        self.assert_fails_with("the keyring is locked")

    def test_a_dismissed_dialog_is_not_shown_again_for_the_same_message(self):
        self.start(dismisses=True)
        self.assert_fails_with("not allowed")
        self.assertEqual(self.keyring.dialogs, [ITEM])

    def test_the_next_message_works_once_the_user_allows_it(self):
        self.start(dismisses=True)
        self.assert_fails_with("not allowed")
        self.keyring.dismisses = False
        self.assert_key_is_sent()

    def test_the_error_for_a_missing_key_says_how_to_store_it(self):
        self.start(attributes={"service": "souveraine", "username": "another"})
        self.assert_fails_with("secret-tool store --label=Souveraine service souveraine username model")
        self.assertEqual(self.keyring.dialogs, [])

    def test_doctor_says_that_the_database_is_locked(self):
        self.start(is_locked=True, dismisses=True)
        found = {it["name"]: it for it in json.loads(self.service.attempt("--json", "doctor").stdout)}
        self.assertEqual(found["keyring"]["detail"], "it is locked")
        self.assertIn("the keyring is locked", found["model"]["detail"])
