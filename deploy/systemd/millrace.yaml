# /etc/millrace/millrace.yaml. Any flag of `millrace serve` is a key here.
bind: 0.0.0.0
auth: true
log-format: json

# The name or address by which clients and other nodes reach this machine.
# advertise: node1.example.com

# For a cluster: the same list on every node, and the zone of this one.
# cluster: [node1.example.com, node2.example.com, node3.example.com]
# zone: a

# Without these, passwords and messages can be read on the network.
# tls-cert: /etc/millrace/tls.crt
# tls-key: /etc/millrace/tls.key
