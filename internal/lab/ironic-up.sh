#!/bin/sh
# Start the installed Ironic (package python3-ironic), of any release, on 127.0.0.1:PORT, state in DIR.
#
#   ironic-up.sh DIR PORT          runs in the foreground; a second run keeps the database
#
# IRONIC_USER and IRONIC_PASSWORD  switch from noauth to http_basic
# IRONIC_EXTRA_CONF                a file whose options override ironic.conf
# IRONIC_CONDUCTOR_GROUPS          names, parted by spaces, that each get a conductor of their own,
#                                  whose pid is in DIR/group-NAME.pid
# IRONIC_COMMAND                   api or conductor, for one process of a cluster. IRONIC_EXTRA_CONF then
#                                  names the database, whose schema the API makes
# IRONIC_MEND_DEBIAN_13            if set, mends two faults of Debian 13's packages (see ironic_launch.py)
set -eu
[ $# -eq 2 ] || { echo "usage: $0 DIR PORT" >&2; exit 2; }
py=/usr/bin/python3
here=$(cd "$(dirname "$0")" && pwd)
port=$2
case $port in ''|*[!0-9]*) echo "PORT must be a number" >&2; exit 2;; esac
command=${IRONIC_COMMAND:-singleprocess}
[ "$command" = conductor ] || $py -c 'import socket, sys
s = socket.socket()
s.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
s.bind(("127.0.0.1", int(sys.argv[1])))' "$port" 2>/dev/null ||
    { echo "cannot listen on 127.0.0.1:$port" >&2; exit 1; }
mkdir -p "$1/tmp" "$1/http" "$1/tftp" "$1/cache" "$1/images"
dir=$(cd "$1" && pwd)
sed -e "s|@DIR@|$dir|g" -e "s|@PORT@|$port|g" "$here/ironic.conf" >"$dir/ironic.conf"

set -- --config-file "$dir/ironic.conf"
if [ -n "${IRONIC_USER:-}" ]; then
    # Lowest bcrypt cost: Ironic checks the hash again on every request.
    $py -c 'import bcrypt, os
e = os.environ
print(e["IRONIC_USER"] + ":" + bcrypt.hashpw(e["IRONIC_PASSWORD"].encode(), bcrypt.gensalt(4)).decode())' >"$dir/htpasswd"
    printf '[DEFAULT]\nauth_strategy = http_basic\nhttp_basic_auth_user_file = %s\n' "$dir/htpasswd" >"$dir/auth.conf"
    set -- "$@" --config-file "$dir/auth.conf"
fi
[ -z "${IRONIC_EXTRA_CONF:-}" ] || set -- "$@" --config-file "$IRONIC_EXTRA_CONF"

if [ "$command" != conductor ] && [ ! -e "$dir/schema.done" ]; then
    $py "$here/ironic_launch.py" dbsync "$@" create_schema
    # Without WAL, another process that reads the database locks Ironic out.
    [ "$command" = api ] || $py -c 'import sqlite3, sys
sqlite3.connect(sys.argv[1]).execute("pragma journal_mode=wal")' "$dir/ironic.sqlite"
    : >"$dir/schema.done"
fi

# Only what it needs: an inherited proxy variable would divert BMC traffic.
launch() {
    exec env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME="$dir" LANG=C.UTF-8 \
        IRONIC_CONDUCTOR_GROUPS="${IRONIC_CONDUCTOR_GROUPS:-}" IRONIC_MEND_DEBIAN_13="${IRONIC_MEND_DEBIAN_13:-}" \
        $py "$here/ironic_launch.py" "$@"
}

# Ironic calls every conductor on one port, at its host name, so each has a loopback address.
if [ -n "${IRONIC_CONDUCTOR_GROUPS:-}" ]; then
    printf '[DEFAULT]\nhost = 127.0.0.2\nrpc_transport = json-rpc\n[json_rpc]\nauth_type = none\nhost_ip = 127.0.0.2\nport = %s\n' "$port" >"$dir/rpc.conf"
    set -- "$@" --config-file "$dir/rpc.conf"
    last=2
    for group in $IRONIC_CONDUCTOR_GROUPS; do
        last=$((last + 1))
        printf '[DEFAULT]\nhost = 127.0.0.%s\n[json_rpc]\nhost_ip = 127.0.0.%s\n[conductor]\nconductor_group = %s\n' \
            "$last" "$last" "$group" >"$dir/group-$group.conf"
        launch conductor "$@" --config-file "$dir/group-$group.conf" &
        echo $! >"$dir/group-$group.pid"
    done
fi
launch "$command" "$@"
