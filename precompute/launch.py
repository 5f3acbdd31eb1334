"""Starting the dashboard with safe settings, wherever xaibench is installed."""

import ipaddress
import os
import secrets
import socket
import threading
import time
import webbrowser
from contextlib import suppress
from pathlib import Path

import xaicore
from precompute.console import say
from xaicore.config import ModelOptions
from xaicore.data.images import MAX_UPLOAD_MB
from xaicore.errors import UserError
from xaicore.live import models
from xaicore.store import reader

_USUAL_PORT = 8501
_PORTS_TRIED = 50
_EVERY_INTERFACE = ("0.0.0.0", "::")
_KEY_BYTES = 16
_CONNECTION_ATTEMPTS = 300
_SECONDS_BETWEEN_ATTEMPTS = 0.2


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _is_ipv6(host: str) -> bool:
    return ":" in host


def _free_port(host: str, port: int | None) -> int:
    """Return the given port if it is free or, if none is given, the first free one from the usual port on."""
    family = socket.AF_INET6 if _is_ipv6(host) else socket.AF_INET
    candidates = range(_USUAL_PORT, _USUAL_PORT + _PORTS_TRIED) if port is None else [port]
    for candidate in candidates:
        try:
            with socket.create_server((host, candidate), family=family) as listener:
                return listener.getsockname()[1]
        except (OSError, OverflowError) as error:
            cause = error
    raise UserError(f"Cannot listen on {host}, port {port or _USUAL_PORT} ({cause}). Choose another --port or --host.")


def _local_host(host: str) -> str:
    """Return the address by which a browser on this machine reaches a server that listens on ``host``."""
    return "localhost" if host in _EVERY_INTERFACE else host


def _link(host: str, port: int, page: str, key: str) -> str:
    if _is_ipv6(host):
        host = f"[{host}]"
    query = f"?key={key}" if key else ""
    return f"http://{host}:{port}/{page}{query}"


def _open_when_up(host: str, port: int, link: str) -> None:
    for _ in range(_CONNECTION_ATTEMPTS):
        with suppress(OSError), socket.create_connection((host, port), timeout=1):
            webbrowser.open(link)
            return
        time.sleep(_SECONDS_BETWEEN_ATTEMPTS)


def _is_shipped(results: Path) -> bool:
    return results == reader.SHIPPED.absolute()


def _first_page(results: Path, has_own_model: bool) -> str:
    """Return the address of the page that the link leads to. It is empty for the front page."""
    with reader.Results(results) as opened:
        has_only_audits = not opened.studies(scored=True) and opened.audited()
    if has_only_audits:
        return "audit"
    if has_own_model and _is_shipped(results):
        return "explain"
    return ""


def _set_device(device: str) -> None:
    if device == "auto":  # checking a device takes torch, which browsing does without
        return
    from xaicore.engine.device import pick

    os.environ["XAIBENCH_DEVICE"] = str(pick(device))


def _load_own_model(model: str | None, options: ModelOptions) -> None:
    if model:
        loaded = models.bring(model, options)
        say(f"{loaded.name}: {loaded.preprocessing}")
    elif options != ModelOptions():
        raise UserError("Name the model that these options describe, as in: --model resnet18 --checkpoint best.pt")


def _streamlit_flags(host: str, port: int) -> list[str]:
    settings = {
        "server.address": host,
        "server.port": port,
        "server.headless": "true",
        "server.maxUploadSize": MAX_UPLOAD_MB,
        "server.fileWatcherType": "none",
        "browser.gatherUsageStats": "false",
        "browser.serverAddress": _local_host(host),
        "logger.hideWelcomeMessage": "true",  # it would ask an outside service for this machine's address
        "logger.level": "warning",
        "client.toolbarMode": "minimal",
        "client.showErrorDetails": "type",
        "client.showErrorLinks": "false",
        "runner.magicEnabled": "false",
        # With torch loaded, a full collection after each redraw would starve the model's thread.
        "runner.postScriptGC": "false",
        "theme.light.primaryColor": "#0072B2",
        "theme.dark.primaryColor": "#2E8FCB",
    }
    flags = [f"--{name}={value}" for name, value in settings.items()]
    if _is_loopback(host):  # so that a web site cannot read the results by pointing its own name here
        flags += [f"--server.allowedHosts={allowed}" for allowed in ("localhost", "127.0.0.1", host)]
    return flags


def serve(
    results: Path | None,
    *,
    host: str,
    port: int | None,
    browser: bool,
    public: bool,
    device: str,
    model: str | None,
    options: ModelOptions,
) -> None:
    """Run the dashboard until it is stopped. Beyond this machine its link carries a key, unless it is ``public``."""
    from streamlit.web import cli

    path = reader.choose(results)
    page = _first_page(path, has_own_model=bool(model))
    _set_device(device)
    port = _free_port(host, port)
    _load_own_model(model, options)

    is_shared = not _is_loopback(host)
    key = secrets.token_urlsafe(_KEY_BYTES) if is_shared and not public else ""
    os.environ.update(XAIBENCH_RESULTS=str(path), XAIBENCH_KEY=key, XAIBENCH_SHARED="1" if is_shared else "")

    shown = "the shipped results" if _is_shipped(path) else path
    host_for_others = socket.gethostname() if host in _EVERY_INTERFACE else host
    say(f"Showing {shown}")
    say(f"Open {_link(host_for_others, port, page, key)}  (Ctrl-C stops it)")
    if browser:
        local_host = _local_host(host)
        local_link = _link(local_host, port, page, key)
        threading.Thread(target=_open_when_up, args=(local_host, port, local_link), daemon=True).start()

    entry = Path(xaicore.__file__).parent / "ui" / "entry" / "dashboard.py"
    cli.main(["run", str(entry), *_streamlit_flags(host, port)], prog_name="xaibench")
