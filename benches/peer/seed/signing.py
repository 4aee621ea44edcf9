"""Signs commits as the service does. It calls OpenSSL, since `ssh-keygen` would take a process for each."""

import base64
import ctypes
import ctypes.util
import hashlib
from pathlib import Path

ED25519, SIGNATURE_BYTES, COLUMNS = 1087, 64, 70


def strings(*parts: bytes) -> bytes:
    """In SSH's wire format."""
    return b"".join(len(part).to_bytes(4, "big") + part for part in parts)


class Signer:
    def __init__(self, folder: Path) -> None:
        self.openssl = ctypes.CDLL(ctypes.util.find_library("crypto"))
        self.openssl.EVP_PKEY_new_raw_private_key.restype = self.openssl.EVP_MD_CTX_new.restype = ctypes.c_void_p
        secret = (folder / "private.key").read_bytes()
        key = self.openssl.EVP_PKEY_new_raw_private_key(ED25519, None, secret, ctypes.c_size_t(len(secret)))
        self.key, self.context = ctypes.c_void_p(key), ctypes.c_void_p(self.openssl.EVP_MD_CTX_new())
        self.public_key = strings(b"ssh-ed25519", (folder / "public.key").read_bytes())

    def ed25519(self, message: bytes) -> bytes:
        signature, size = ctypes.create_string_buffer(SIGNATURE_BYTES), ctypes.c_size_t(SIGNATURE_BYTES)
        self.openssl.EVP_MD_CTX_reset(self.context)
        self.openssl.EVP_DigestSignInit(self.context, None, None, None, self.key)
        length = ctypes.c_size_t(len(message))
        if self.openssl.EVP_DigestSign(self.context, signature, ctypes.byref(size), message, length) != 1:
            raise RuntimeError("OpenSSL cannot sign with the agent's seed")
        return signature.raw

    def header(self, commit: str) -> str:
        """Gives the `gpgsig` header for the text of a commit, by OpenSSH's PROTOCOL.sshsig."""
        scheme = strings(b"git", b"", b"sha512")
        raw = self.ed25519(b"SSHSIG" + scheme + strings(hashlib.sha512(commit.encode()).digest()))
        whole = b"SSHSIG\0\0\0\1" + strings(self.public_key) + scheme + strings(strings(b"ssh-ed25519", raw))
        text = base64.b64encode(whole).decode()
        lines = "".join(f" {text[first : first + COLUMNS]}\n" for first in range(0, len(text), COLUMNS))
        return f"gpgsig -----BEGIN SSH SIGNATURE-----\n{lines} -----END SSH SIGNATURE-----\n"
