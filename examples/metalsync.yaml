# yaml-language-server: $schema=../schemas/config.json
# The agent's configuration for the inventory in fleet/. docs/configuration.md has every key.
site: lab
mode: observe # reports to Git and never writes to Ironic; "apply" does
pauseFile: paused # while this file exists, no step starts

git:
  url: https://git.example.com/infra/fleet.git
  path: fleet
  tokenFile: secrets/git-token

ironic:
  url: http://127.0.0.1:6385

secrets:
  dir: secrets # <credentialsName>/username and <credentialsName>/password

bmc:
  allow: [10.20.0.0/16] # the only places that BMC credentials may go

limits:
  atOnce: 4
  wipesPerHour: 10

rollout:
  perLabel:
    - {label: rack, atOnce: 1}
