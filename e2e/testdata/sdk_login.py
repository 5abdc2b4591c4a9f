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
    os.environ.update(variable.split("=", 1) for variable in environment)
    importlib.reload(loader)  # it settles where to look as it is imported
    try:
        cloud = loader.OpenStackConfig().get_one()
        token = cloud.get_session().get_token()
        endpoint = cloud.get_endpoint("baremetal") or cloud.get_endpoint_from_catalog(cloud.get_service_type("baremetal"))
    except Exception as error:  # the SDK and its plugins share no base class
        return {"error": repr(error)}
    return {"token": token, "endpoint": endpoint} if endpoint else {"error": "no endpoint"}


json.dump([log_in(case["Dir"], case["Env"]) for case in json.load(sys.stdin)], sys.stdout)
