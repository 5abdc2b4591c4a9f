#!/bin/sh
# Start the installed MariaDB (package mariadb-server-core) on 127.0.0.1:PORT, state in DIR.
#
#   mariadb-up.sh DIR PORT    runs in the foreground; a second run keeps the data
#
# It has a database "ironic", made as Ironic's installation guide makes it, and a user and password of that name.
set -eu
[ $# -eq 2 ] || { echo "usage: $0 DIR PORT" >&2; exit 2; }
PATH=$PATH:/usr/sbin
command -v mariadbd >/dev/null || { echo "this needs MariaDB: run .ci/tools debian" >&2; exit 1; }
mkdir -p "$1"
dir=$(cd "$1" && pwd)
port=$2

cat >"$dir/init.sql" <<'SQL'
CREATE DATABASE IF NOT EXISTS ironic CHARACTER SET utf8mb3;
CREATE USER IF NOT EXISTS ironic@'127.0.0.1' IDENTIFIED BY 'ironic';
GRANT ALL ON ironic.* TO ironic@'127.0.0.1';
SQL
set -- --no-defaults --user="$(id -un)" --datadir="$dir/data" --tmpdir="$dir" --skip-name-resolve
[ -d "$dir/data/mysql" ] || mariadb-install-db "$@" --skip-test-db
exec mariadbd "$@" --bind-address=127.0.0.1 --port="$port" --socket="$dir/socket" --init-file="$dir/init.sql"
