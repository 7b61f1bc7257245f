import socket
import threading
from contextlib import suppress

import pytest

from servers import free_ports


class Relay:
    """Forwards a loopback port to a server. Cutting it is quicker than restarting the server."""

    def __init__(self, target):
        self._target, self._port = target, free_ports(1)
        self.url = f"http://127.0.0.1:{self._port}"
        self.mend()

    def mend(self):
        self._sockets = [socket.create_server(("127.0.0.1", self._port))]
        threading.Thread(target=self._accept, args=(self._sockets,), daemon=True).start()

    def cut(self):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self, sockets):
        with suppress(OSError):
            while True:
                pair = sockets[0].accept()[0], socket.create_connection(("127.0.0.1", self._target))
                sockets += pair
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


@pytest.fixture
def relay(s3):
    started = Relay(s3.port)
    yield started
    started.cut()
