"""The certificate that both protocols are served with."""

import ssl
from dataclasses import dataclass
from pathlib import Path

from rlyard_store.settings import SetupError


@dataclass(frozen=True)
class Certificate:
    chain: Path
    key: Path

    @classmethod
    def load(cls, chain: Path | None, key: Path | None) -> "Certificate | None":
        if not (chain or key):
            return None
        if not (chain and key):
            raise SetupError("TLS needs both --tls-cert and --tls-key.")
        chain, key = chain.expanduser(), key.expanduser()
        try:
            # With no password at all, an encrypted key would make OpenSSL prompt for one.
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(chain, key, password="")
        except OSError as error:
            wanted = "They must be a PEM certificate and its key, not encrypted"
            raise SetupError(f"Cannot use {chain} and {key}: {error.strerror}. {wanted}.") from None
        return cls(chain, key)
