"""Replaces the one node and port in Ironic's SQLite file with the simulated nodes on standard input."""
import json
import sqlite3
import sys
import uuid

db = sqlite3.connect(sys.argv[1])
db.row_factory = sqlite3.Row
node_pattern = dict(db.execute("select * from nodes").fetchone(), id=None)
port_pattern = dict(db.execute("select * from ports").fetchone(), id=None)
db.execute("delete from ports")
db.execute("delete from nodes")


def insert(table: str, row: dict[str, object]) -> int | None:
    columns, places = ", ".join(row), ", ".join("?" * len(row))
    return db.execute(f"insert into {table} ({columns}) values ({places})", list(row.values())).lastrowid


def stamp(text: str) -> str | None:
    if text.startswith("0001"):
        return None
    whole, _, fraction = text.rstrip("Z").replace("T", " ").partition(".")
    return f"{whole}.{fraction[:6]:0<6}"


for node in json.load(sys.stdin):
    row = dict(
        node_pattern, uuid=node["UUID"], name=node["Name"], instance_uuid=node["InstanceUUID"] or None,
        provision_state=node["ProvisionState"], power_state=node["PowerState"],
        protected=node["Protected"], automated_clean=node["AutomatedClean"],
        updated_at=stamp(node["UpdatedAt"]), provision_updated_at=stamp(node["ProvisionUpdatedAt"]),
        driver_info=json.dumps(node["DriverInfo"]), instance_info=json.dumps(node["InstanceInfo"]),
        properties=json.dumps(node["Properties"]), extra=json.dumps(node["Extra"]))
    node_id = insert("nodes", row)
    for mac in node["MACs"]:
        insert("ports", dict(port_pattern, uuid=str(uuid.uuid4()), node_id=node_id, address=mac))
db.commit()
