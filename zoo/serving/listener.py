"""A web application on a port, in a thread of its own."""

import ipaddress
import socket
import threading

import uvicorn
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.serving.connection import Connection


class Listener:
    """Takes the port at once, and answers at `origin` between `start` and `stop`."""

    def __init__(self, host: str, port: int) -> None:
        ipv6 = ":" in host
        try:
            self._socket = socket.create_server(
                (host, port), family=socket.AF_INET6 if ipv6 else socket.AF_INET
            )
        except (OSError, OverflowError) as error:
            raise KbzooError(f"cannot listen on port {port} of {host}: {error}") from error
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"[{host}]" if ipv6 else host
        bound, port = self._socket.getsockname()[:2]
        self.origin = f"http://{address}:{port}"
        is_loopback = ipaddress.ip_address(bound).is_loopback
        self._hosts = [address.lower(), "127.0.0.1", "localhost"] if is_loopback else ["*"]
        self.stopping = threading.Event()

    def start(self, app: ASGIApp) -> None:
        # Checking the Host header keeps a web page from reaching a loopback server under its own name.
        config = uvicorn.Config(
            TrustedHostMiddleware(app, self._hosts),
            http=Connection,
            log_config=None,
            access_log=False,
            lifespan="off",
            timeout_graceful_shutdown=5,
        )
        self._http = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._http.run, args=([self._socket],), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._http.should_exit = True
        self.stopping.set()
        self._thread.join()

    def wait(self) -> None:
        """Block until Ctrl-C, or until another thread calls `stop`."""
        while self._thread.is_alive():
            self.stopping.wait(0.5)
