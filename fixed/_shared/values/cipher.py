"""The format of `EncryptedSerializer.from_pycryptodome_aes`: a nonce, a tag, then the secret."""

import os
from contextlib import suppress
from typing import Any

from ..storage.database import Unreadable


def _key() -> bytes:
    return os.fsencode(os.environ.get("LANGGRAPH_AES_KEY", ""))


def decrypt(data: bytes) -> tuple[bytes, int]:
    """The plain bytes, and the AES mode that they were encrypted in."""
    if not _key():
        raise Unreadable("encrypted, and LANGGRAPH_AES_KEY is not set")
    if len(_key()) not in (16, 24, 32):
        raise Unreadable("encrypted, and LANGGRAPH_AES_KEY is not 16, 24 or 32 bytes long")
    try:
        from Crypto.Cipher import AES
    except ImportError:
        raise Unreadable("encrypted, and pycryptodome is not installed") from None
    nonce, tag, secret = data[:16], data[16:32], data[32:]
    for mode in (AES.MODE_EAX, AES.MODE_GCM):  # the only ones that upstream can read back
        with suppress(ValueError):
            return bytes(AES.new(_key(), mode, nonce=nonce).decrypt_and_verify(secret, tag)), mode
    raise Unreadable(
        "encrypted with another key than LANGGRAPH_AES_KEY or another AES mode than EAX and GCM, "
        "or corrupt"
    )


def encrypt(data: bytes, mode: Any) -> bytes:
    from Crypto.Cipher import AES

    cipher: Any = AES.new(_key(), mode)  # with a new nonce
    secret, tag = cipher.encrypt_and_digest(data)
    return b"".join((cipher.nonce, tag, secret))
