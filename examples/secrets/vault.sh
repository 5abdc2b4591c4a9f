#!/bin/sh
# Prints a secret from Vault's key-value engine, version 2. The agent adds NAME. Vault takes its
# address and token from the agent's environment, or from ~/.vault-token.
#
#   secrets:
#     command: [/etc/metalsync/vault.sh, secret/metalsync]
set -eu
[ $# -eq 2 ] || { echo "usage: $0 PATH NAME" >&2; exit 2; }

# The secret goes straight to standard output, and only the message is kept.
exec 3>&1
message=$(vault kv get -format=json -field=data "$1/$2" 2>&1 >&3) && exit 0

# Vault's exit status does not tell a missing secret from a refusal or an outage.
case $message in
*"No value found at"* | *"No data found at"*) exit 44 ;;
esac
printf '%s\n' "$message" >&2
exit 1
