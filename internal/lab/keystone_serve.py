"""Serve Keystone on 127.0.0.1:PORT, with its state in DIR. A second run keeps the database.

    keystone_serve.py DIR PORT PASSWORD

The user "admin" has that password, and the role admin with system scope.
"""

import os
import socket
import socketserver
import sqlite3
import sys
import threading
from pathlib import Path
from wsgiref.simple_server import WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from cryptography.fernet import Fernet
from keystone.cmd import bootstrap
from keystone.common.sql import upgrades
from keystone.server import configure
from keystone.server.wsgi import initialize_public_application

CONF = """\
[DEFAULT]
use_stderr = true
[database]
connection = sqlite:///{state}/keystone.sqlite
sqlite_synchronous = false
[identity]
password_hash_rounds = 4
[fernet_tokens]
key_repository = {state}/keys
[fernet_receipts]
key_repository = {state}/keys
[credential]
key_repository = {state}/keys
"""


class Server(socketserver.ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 128


def prepare(state: Path, password: str) -> None:
    """Do what keystone-manage would, without loading Keystone once for each command."""
    (state / "keys").mkdir(mode=0o700, parents=True)
    for number in "01":
        (state / "keys" / number).write_bytes(Fernet.generate_key())
    (state / "keystone.conf").write_text(CONF.format(state=state))
    # Keystone writes while another of its connections reads. Without WAL that is "database is locked".
    sqlite3.connect(state / "keystone.sqlite").execute("pragma journal_mode=wal").connection.close()
    configure(config_files=[str(state / "keystone.conf")])
    upgrades.offline_sync_database_to_version()
    first = bootstrap.Bootstrapper()
    first.admin_username = first.admin_role_name = first.project_name = "admin"
    first.admin_password = password
    first.bootstrap()


def main() -> None:
    state, port, password = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
    del sys.argv[1:]  # Keystone would parse them
    if not state.exists():
        # In a child, since a process can load Keystone's back ends only once.
        if os.fork() == 0:
            prepare(state, password)
            os._exit(0)
        if os.wait()[1] != 0:
            sys.exit("Keystone's database could not be made")
    os.environ["OS_KEYSTONE_CONFIG_DIR"] = str(state)
    # Python's HTTP server looks its own name up. Keep that away from DNS.
    socket.getfqdn = lambda name="": "localhost"
    keystone, turn = initialize_public_application(), threading.Lock()

    def one_at_a_time(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
        """On SQLite, requests that overlap fail or miss a role."""
        with turn:
            return list(keystone(environ, start_response))

    make_server("127.0.0.1", port, one_at_a_time, Server).serve_forever()


if __name__ == "__main__":
    main()
