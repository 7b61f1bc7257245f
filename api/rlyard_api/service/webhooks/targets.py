"""Where a webhook may be sent. Anything but the public internet needs the operator's leave."""

from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

Address = IPv4Address | IPv6Address

ADVICE = "An operator can allow it in RLYARD_WEBHOOK_ALLOW"

# A gateway turns each of these into the IPv4 address in its last four bytes.
_CARRIES_IPV4 = [ip_network("::ffff:0:0/96"), ip_network("64:ff9b::/96")]
_IPV6_INTERNET = ip_network("2000::/3")
# Not public, though some versions of Python say so.
_SPECIAL = [ip_network("192.0.0.0/24"), ip_network("2002::/16")]


class Targets:
    def __init__(self, allowed: Sequence[str]) -> None:
        """Each of `allowed` is an address, a network or a host's name."""
        self._networks, self._names = [], set()
        for entry in allowed:
            try:
                self._networks.append(ip_network(entry, strict=False))
            except ValueError:
                self._names.add(_plain(entry))

    def permits(self, host: str, address: Address) -> bool:
        """Whether to connect to `address`, which `host` has resolved to."""
        if any(address in network for network in _CARRIES_IPV4):
            address = IPv4Address(address.packed[-4:])
        is_allowed = _plain(host) in self._names or any(address in n for n in self._networks)
        return is_allowed or _is_public(address)

    def may_permit(self, host: str) -> bool:
        """False if it is refused whatever the DNS says."""
        with suppress(ValueError):
            return self.permits(host, ip_address(host))
        if _plain(host) == "localhost":
            return any(self.permits(host, ip_address(each)) for each in ("127.0.0.1", "::1"))
        return True


def _is_public(address: Address) -> bool:
    if address.version == 6 and address not in _IPV6_INTERNET:
        return False
    is_special = address.is_multicast or any(address in network for network in _SPECIAL)
    return address.is_global and not is_special


def _plain(name: str) -> str:
    return name.lower().removesuffix(".")
