"""Log in as openstacksdk does, once for each case on standard input, and print the results.

A case has a working directory and an environment. A result has the token and Ironic's address, or an error.
"""

import importlib
import json
import os
import sys

from openstack.config import loader


def log_in(directory: str, environment: list[str]) -> dict[str, str]:
    os.chdir(directory)
    os.environ.clear()
    for variable in environment:
        name, _, value = variable.partition("=")
        os.environ[name] = value
    importlib.reload(loader)  # it settles where to look as it is imported
    try:
        cloud = loader.OpenStackConfig().get_one()
        token = cloud.get_session().get_token()
        endpoint = cloud.get_endpoint("baremetal") or cloud.get_endpoint_from_catalog("baremetal")
    except Exception as error:  # noqa: BLE001 - a missing password is a bare Exception
        return {"error": repr(error)}
    return {"token": token, "endpoint": endpoint} if endpoint else {"error": "no endpoint"}


json.dump([log_in(case["Dir"], case["Env"]) for case in json.load(sys.stdin)], sys.stdout)
