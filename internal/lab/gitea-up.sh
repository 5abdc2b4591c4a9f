#!/usr/bin/env bash
# Throwaway Gitea on 127.0.0.1 (SQLite, offline).
#   gitea-up.sh DIR PORT SSH_PORT USER PASSWORD
# It runs in the foreground. USER is an administrator, whose API token is in DIR/token.
# Gitea refuses to run as root, so under root it runs as "nobody", who must be
# able to reach DIR and the binary. Override the binary with GITEA_BIN.
set -euo pipefail
[ $# -eq 5 ] || { echo "usage: $0 DIR PORT SSH_PORT USER PASSWORD" >&2; exit 2; }
port=$2 ssh_port=$3 user=$4 pass=$5
bin=${GITEA_BIN:-}
[ -x "$bin" ] || bin=$(command -v gitea) || { echo "gitea not found; set GITEA_BIN" >&2; exit 1; }
mkdir -p "$1"; dir=$(cd "$1" && pwd)
if [ -n "$(ls -A "$dir")" ] && [ ! -f "$dir/app.ini" ]; then
  echo "$dir is not empty and is not a Gitea directory" >&2; exit 1
fi
for p in "$port" "$ssh_port"; do
  if (exec 3<>"/dev/tcp/127.0.0.1/$p") 2>/dev/null; then echo "port $p is in use" >&2; exit 1; fi
done
url=http://127.0.0.1:$port
cat >"$dir/app.ini" <<INI
RUN_MODE = prod
WORK_PATH = $dir
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $port
DOMAIN = 127.0.0.1
ROOT_URL = $url/
OFFLINE_MODE = true
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = $ssh_port
SSH_LISTEN_PORT = $ssh_port
[database]
DB_TYPE = sqlite3
PATH = $dir/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[service]
DISABLE_REGISTRATION = true
[repository]
DEFAULT_BRANCH = main
DISABLE_MIGRATIONS = true
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
MODE = console
LEVEL = Warn
INI
run=(env -i "HOME=$dir" "PATH=$(dirname "$bin"):/usr/bin:/bin")
if [ "$(id -u)" -eq 0 ]; then
  chown -R nobody "$dir"
  run=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "${run[@]}" USER=nobody)
else
  run+=("USER=$(id -un)")
fi
run+=("$bin" --work-path "$dir" --config "$dir/app.ini")
cd "$dir"
if [ ! -s token ]; then
  "${run[@]}" migrate
  "${run[@]}" admin user create --admin --username "$user" --password "$pass" \
    --email "$user@example.invalid" --must-change-password=false
  (umask 077; "${run[@]}" admin user generate-access-token --username "$user" \
    --token-name tests --scopes all --raw | tail -n 1 >token)
fi
exec "${run[@]}" web
