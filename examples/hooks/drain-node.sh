#!/bin/sh
# A drain hook: cordons the host's Kubernetes node and evicts its pods. Needs jq and kubectl.
# The node is named by the host's label kubernetes.io/hostname, or else has the host's name.
# Arguments go to kubectl drain, such as --delete-emptydir-data. The hook's timeout ends the wait.
set -eu

node=$(jq -er '.host.labels["kubernetes.io/hostname"] // (.host.name | split("~") | last)')

# A node that cannot be found fails the hook: the name may be wrong, and its pods still running.
exec kubectl drain "node/$node" --ignore-daemonsets "$@"
