"""Run one of Ironic's commands, of any release: ironic_launch.py COMMAND ARGUMENT..."""

import gc
import importlib
import importlib.util
import os
import sys
from typing import Any


def pin_address() -> None:
    """Ironic works out its address and FQDN while importing. Keep it from routes and DNS."""
    import socket

    from oslo_utils import netutils

    netutils.get_my_ipv4 = lambda: "127.0.0.1"
    socket.getfqdn = lambda name="": "localhost"


def share_sqlite() -> None:
    """SQLite fails a transaction that reads and then writes, if another process wrote meanwhile.

    A single statement waits its turn instead.
    """
    from sqlalchemy import engine, event

    def skip_begin(statement: str, parameters: object, **_: object) -> tuple[str, object]:
        return "SELECT 1" if statement == "BEGIN" else statement, parameters

    event.listen(engine.Engine, "before_cursor_execute", skip_begin, retval=True, named=True)


def mend_parent_node() -> None:
    """In Debian 13's package, any PATCH makes a node its own parent.

    authorize_node_link_patch returns the node itself when a patch leaves the link alone. That
    suits ports, but the node controller stores the answer as parent_node.
    """
    from ironic.common import wsgi_service

    start_api = wsgi_service.WSGIService.__init__

    # The API may not be imported before the configuration is read.
    def start_mended_api(*arguments: Any, **options: Any) -> None:
        from ironic.api.controllers.v1 import utils

        packaged = getattr(utils, "authorize_node_link_patch", None)
        if packaged:

            def link(node: Any, patch: list[dict[str, Any]], field: str) -> Any:
                if field == "parent_node" and not any(utils.get_patch_values(patch, "/parent_node")):
                    return None
                return packaged(node, patch, field)

            utils.authorize_node_link_patch = link
        start_api(*arguments, **options)

    wsgi_service.WSGIService.__init__ = start_mended_api


def mend_registries() -> None:
    """Debian 13's sushy lacks its directory of message registries, so Ironic never sees a flash end.

    The BMC's own registries are still read.
    """
    from sushy import main

    if not os.path.isdir(os.path.join(os.path.dirname(main.__file__), main.STANDARD_REGISTRY_PATH)):
        main.Sushy._get_standard_message_registry_collection = lambda _: []


# Many Ironics share a few cores, and none lives long enough to need frequent collections.
gc.set_threshold(100_000)
# A newer Ironic would leave the process group, by which the lab ends it.
os.setsid = lambda: None
# Importing the package sets up eventlet or threads, so it comes before all else.
PACKAGE = "ironic.command" if importlib.util.find_spec("ironic.command") else "ironic.cmd"
importlib.import_module(PACKAGE)
pin_address()
if os.environ.get("IRONIC_CONDUCTOR_GROUPS"):
    share_sqlite()

if __name__ == "__main__":
    command = sys.argv.pop(1)
    if command != "dbsync" and os.environ.get("IRONIC_MEND_DEBIAN_13"):
        mend_registries()
        if command != "conductor":
            mend_parent_node()
    importlib.import_module(f"{PACKAGE}.{command}").main()
