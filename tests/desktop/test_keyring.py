"""Keys from the real GNOME keyring."""

import re
import subprocess

from desktop import Desktop
from support import PROGRAM, eventually, run, souveraine


class Keyring(Desktop):
    def test_a_key_comes_from_a_keyring_that_starts_later(self):
        self.model.configure(self.home, 'api_key = "${KEYRING:bifrost}"')
        self.start_service()
        keyring = self.start("keyring", "gnome-keyring-daemon", "--foreground", "--unlock", stdin=subprocess.PIPE)
        keyring.stdin.write(b"password")
        keyring.stdin.close()
        eventually(lambda: "org.freedesktop.secrets" in run("busctl", "--user", "list", "--acquired"))
        advice = re.search("`(.*)`", souveraine("status")["neighbours"][0]["detail"])[1]
        run(*advice.split(), input="sk-kept")
        run(PROGRAM, "ask", "hello")
        self.assertEqual(self.model.requests[0]["headers"]["authorization"], "Bearer sk-kept")
