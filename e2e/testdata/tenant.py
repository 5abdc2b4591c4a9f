"""A tenant of Ironic, through python3-ironicclient and a Keystone login.

    tenant.py KEYSTONE IRONIC USER PASSWORD PROJECT

Each line of input is a JSON list: an action, a node's UUID, and the action's arguments.
Each line of output is "ok", or why Ironic refused.
"""

import json
import sys
from typing import Any

from ironicclient import client, exc
from keystoneauth1 import identity, session


def allocate(ironic: Any, node: str, resource_class: str) -> None:
    allocation = ironic.allocation.create(resource_class=resource_class, candidate_nodes=[node])
    try:
        ironic.allocation.wait(allocation.uuid, poll_interval=0.1)
    except exc.StateTransitionFailed:
        ironic.allocation.delete(allocation.uuid)
        raise


def deploy(ironic: Any, node: str, instance_info: dict[str, str]) -> None:
    ironic.node.update(node, [{"op": "add", "path": f"/instance_info/{k}", "value": v} for k, v in instance_info.items()])
    ironic.node.set_provision_state(node, "active")
    ironic.node.wait_for_provision_state(node, "active", poll_interval=0.3)


def undeploy(ironic: Any, node: str) -> None:
    ironic.node.set_provision_state(node, "deleted")


def main() -> None:
    keystone, url, user, password, project = sys.argv[1:]
    login = identity.V3Password(auth_url=keystone, user_id=user, password=password, project_id=project)
    ironic = client.get_client("1", session=session.Session(auth=login), endpoint=url, os_ironic_api_version="1.78", retry_interval=1)
    actions: dict[str, Any] = {"allocate": allocate, "deploy": deploy, "undeploy": undeploy}
    for line in sys.stdin:
        action, *arguments = json.loads(line)
        try:
            actions[action](ironic, *arguments)
            print("ok", flush=True)
        except exc.ClientException as refusal:
            print(" ".join(str(refusal).split()), flush=True)


if __name__ == "__main__":
    main()
