all:
  vars:
    # On the admin's machine. It is worth as much as the key, so put it on an encrypted disk.
    hermes_cluster: "{{ lookup('env', 'HOME') }}/hermes-cluster"
    hermes_key: www
    hermes_threshold: 2
    # Or [keygen, --type, ed25519], [keygen, --type, "rsa:3072"], or [split, /path/to/www.pem].
    hermes_key_command: [keygen, --curve, P-256]
    hermes_etc: /etc/hermes
    hermes_openssl_conf: /etc/ssl/openssl.cnf
    hermes_node_user: _hermes
    hermes_cron_user: _hermes-cron
  children:
    hermes_nodes:
      vars:
        ansible_user: root
      hosts:
        a: {ansible_host: 192.0.2.11, hermes_address: "192.0.2.11:7411"}
        b: {ansible_host: 192.0.2.12, hermes_address: "192.0.2.12:7411"}
        c: {ansible_host: 192.0.2.13, hermes_address: "192.0.2.13:7411"}
        d: {ansible_host: 192.0.2.14, hermes_address: "192.0.2.14:7411"}
    hermes_servers:
      vars:
        ansible_user: root
      hosts:
        web1: {ansible_host: 192.0.2.20}
