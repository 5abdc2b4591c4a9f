apiVersion: v2
name: metalsync
description: A GitOps agent for bare metal, which keeps Ironic in step with an inventory in Git
type: application
# "make dist" replaces both versions.
version: 0.0.0-dev
appVersion: 0.0.0-dev
kubeVersion: ">=1.27.0-0"
annotations:
  licenses: Apache-2.0
