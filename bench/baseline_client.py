"""Does what `baremetal create` and then `baremetal node manage` do, in one process, and waits."""
import sys
import time

from ironicclient import client
from ironicclient.v1 import create_resources
from keystoneauth1 import noauth, session

url, nodes_file = sys.argv[1:]
ironic = client.get_client(
    1, session=session.Session(auth=noauth.NoAuth(endpoint=url)), endpoint=url, os_ironic_api_version="latest")

create_resources.create_resources(ironic, [nodes_file])
for node in ironic.node.list(fields=["uuid"], limit=0):
    ironic.node.set_provision_state(node.uuid, "manage")
while any(node.provision_state == "verifying" for node in ironic.node.list(fields=["provision_state"], limit=0)):
    time.sleep(0.2)
