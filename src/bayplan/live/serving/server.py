"""The process: it campaigns, schedules while it leads, and campaigns again, until it is told to stop."""

from __future__ import annotations

import signal
import socket
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

from bayplan.engine.release import ReleaseOptions
from bayplan.errors import InputError
from bayplan.live.client import ApiError, Client, Untrusted
from bayplan.live.kubeconfig import Context
from bayplan.live.reading import explained
from bayplan.live.serving.election import Elector
from bayplan.live.serving.following import read_release
from bayplan.live.serving.settings import ServeSettings
from bayplan.live.serving.telemetry import LEADING, listen, log, log_as_json, warn
from bayplan.live.serving.term import Term
from bayplan.versions import DEFAULT_RELEASE, Release

# Long enough to take in the first list of the largest cluster.
_STUCK_S = 120
# Between two reads of the server's version: until it first answers, and from then on.
_RETRY_S, _RECHECK_S = 1, 300


def serve(
    context: Context,
    settings_of: Callable[[Release], ServeSettings],
    asked: ReleaseOptions,
    address: str,
    port: int,
) -> None:
    with closing(Client(context)) as client:
        server = _Server(client, settings_of, asked)
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, lambda *_: server.stop.set())
        log_as_json()
        # The handlers take a lock, so the thread that they interrupt must do nothing but wait.
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(server.run, context, address, port)
            # On Windows no signal interrupts a wait, so its handler runs only between two.
            while not wait([running], timeout=1).done:
                pass
            running.result()


class _Server:
    def __init__(
        self, client: Client, settings_of: Callable[[Release], ServeSettings], asked: ReleaseOptions
    ) -> None:
        self._client, self._settings_of, self._asked = client, settings_of, asked
        # Only its profile depends on the release, which is not known yet.
        settings = self._settings = settings_of(DEFAULT_RELEASE)
        self._release: Release | None = None
        self._identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        self._elector = Elector(client, settings.election, self._identity) if settings.election else None
        self._term: Term | None = None
        self.stop = threading.Event()

    def _healthy(self) -> bool:
        term = self._term
        return term is None or time.monotonic() < term.heartbeat + _STUCK_S

    def _ready(self) -> bool:
        """A replica that stands by is ready, or a rolling update would wait for it for ever."""
        term, elector = self._term, self._elector
        return not self.stop.is_set() and (term.ready if term else bool(elector and elector.in_touch))

    def run(self, context: Context, address: str, port: int) -> None:
        settings, elector = self._settings, self._elector
        try:
            release = read_release(self._client, self._asked)
        except ApiError as error:
            # A server that is down will come back. Wrong credentials will not mend themselves.
            if isinstance(error, Untrusted) or error.status == 401:
                raise explained(error, self._client, context) from None
            release = None
        with listen(address, port, {"/healthz": self._healthy, "/readyz": self._ready}) as endpoints:
            log(
                "Started",
                scheduler=settings.name,
                server=self._client.server,
                identity=self._identity,
                port=endpoints.server_port,
                shadow=settings.shadow,
            )
            try:
                while release is None and not self.stop.wait(_RETRY_S):
                    release = self._read_release()
                self._follow(release)
                while not self.stop.is_set() and (elector is None or elector.campaign(self.stop)):
                    self._lead(elector)
            finally:
                endpoints.shutdown()
        log("Stopped")

    def _read_release(self) -> Release | None:
        try:
            return read_release(self._client, self._asked)
        except ApiError as error:
            warn("Could not read the server's version", error=error)
            return None

    def _follow(self, release: Release | None) -> None:
        if release is not None and release != self._release:
            self._release, self._settings = release, self._settings_of(release)
            log("Following Kubernetes", version=release.version, note=" ".join(release.notes))

    def _end_on_upgrade(self, over: threading.Event, upgraded: threading.Event) -> None:
        while not over.wait(_RECHECK_S):
            try:
                is_new = self._read_release() not in (None, self._release)
            except InputError:
                # The next term raises it where it stops the process.
                is_new = True
            if is_new:
                upgraded.set()
                over.set()

    def _lead(self, elector: Elector | None) -> None:
        self._follow(self._read_release())
        term = Term(self._client, self._settings, self._identity, lambda: elector is None or elector.leads)
        self._term = term
        upgraded = threading.Event()
        threading.Thread(target=self._end_on_upgrade, args=(term.over, upgraded), daemon=True).start()
        keeper = elector and threading.Thread(target=elector.keep, args=(term.over,), daemon=True)
        if keeper:
            log("Leading")
            keeper.start()
        LEADING.set(not self._settings.shadow)
        quiet = term.run(self.stop)
        LEADING.set(0)
        self._term = None
        if elector and keeper:
            keeper.join()
            if self.stop.is_set():
                if quiet:
                    elector.resign()
            elif not upgraded.is_set():
                warn("Lost the lease; standing by")
