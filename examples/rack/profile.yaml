# yaml-language-server: $schema=../../schemas/inventory.json
apiVersion: metalsync/v1
kind: Profile
metadata: {name: r7}
spec:
  online: true
  bmc: {credentialsName: bmc}
  image:
    url: https://images.example.com/debian-13.qcow2
    checksum: https://images.example.com/SHA256SUMS
    format: qcow2
  rootDeviceHints: {rotational: false, minSizeGigabytes: 200}
  userData: {template: server}
  vars: {domain: r7.example.com}
  network:
    ethernets:
      eth0: {switch: r7-leaf-a}
      eth1: {switch: r7-leaf-b}
    bonds:
      bond0: {interfaces: [eth0, eth1], mode: 802.3ad, transmitHashPolicy: layer3+4, mtu: 9000}
    vlans:
      prod: {link: bond0, id: 100, mtu: 1500, gateway: 192.0.2.1, gateway6: "2001:db8:7::1"}
    nameservers: [192.0.2.53, "2001:db8:7::53"]
---
apiVersion: metalsync/v1
kind: Template
metadata: {name: server}
spec:
  text: |
    #cloud-config
    fqdn: {{ .Name }}.{{ .Vars.domain }}
    users:
      - name: ops
        sudo: "ALL=(ALL) NOPASSWD:ALL"
        ssh_authorized_keys: ["ssh-ed25519 AAAA... ops@example.com"]
    write_files:
      - path: /etc/cluster/join.yaml
        permissions: "0600"
        content: |
          address: {{ .Network.VLANs.prod.IP }}
          token: {{ secret "cluster" "token" }}
