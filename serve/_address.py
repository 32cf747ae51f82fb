"""Where a server listens."""

import errno
import ipaddress
import socket

from demur.common.errors import InputError, quoted

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def parse_address(host: str) -> Address:
    try:
        return ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise InputError(
            f"the host must be an IP address such as 127.0.0.1 or 0.0.0.0, got {quoted(host)}."
        ) from None


def free_port(address: Address, port: int) -> int:
    """`port` if a server could listen on it, or for 0 any that is free."""
    if not 0 <= port <= 65535:
        raise InputError(f"the port must be between 0 and 65535, got {port}.")
    with socket.socket(socket.AF_INET6 if address.version == 6 else socket.AF_INET) as probe:
        # As the server does, so that closed connections do not count.
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((str(address), port))
        except OSError as error:
            is_taken = error.errno == errno.EADDRINUSE
            why = "it is already in use. Choose another with --port" if is_taken else error.strerror
            raise InputError(f"cannot listen on port {port} of {address}: {why}.") from None
        return int(probe.getsockname()[1])
