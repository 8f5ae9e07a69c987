# Sets up a cluster, a key and each server's key file. See docs/automation.md.
- name: Create the cluster
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Write the role files
      ansible.builtin.command:
        argv: "{{ ['hermes-dealer', 'init', '--ensure', '--json', '--out', hermes_cluster] + roster }}"
      vars:
        addresses: "{{ groups.hermes_nodes | map('extract', hostvars, 'hermes_address') }}"
        roster: "{{ groups.hermes_nodes | zip(addresses) | map('join', '=') | list }}"
      register: init
      changed_when: init.rc == 0 and (init.stdout | from_json).changed

- name: Start the nodes
  hosts: hermes_nodes
  gather_facts: false
  tasks:
    - name: Install the node
      ansible.builtin.apt:
        name: hermes-auxd
      tags: system

    - name: Install its role file
      ansible.builtin.copy:
        src: "{{ source }}"
        dest: "{{ hermes_etc }}/node.pem"
        owner: "{{ hermes_node_user }}"
        mode: "0600"
      diff: false
      vars:
        source: "{{ hermes_cluster }}/node-{{ inventory_hostname }}.pem"
      when: source is exists
      register: role_file

    - name: Run it
      ansible.builtin.systemd:
        name: hermes-auxd
        enabled: true
        state: "{{ 'restarted' if role_file.changed else 'started' }}"
      tags: system

- name: Make the key and the servers' key files
  hosts: localhost
  gather_facts: false
  environment:
    HERMES_IDENTITY: "{{ hermes_cluster }}/admin.pem"
  tasks:
    - name: Wait for every node
      ansible.builtin.command: hermes-dealer status --json
      register: status
      changed_when: false
      failed_when: not status.stdout or not (status.stdout | from_json).nodes | map(attribute='up') is all
      until: status is not failed
      retries: 60
      delay: 1

    - name: Make the key
      ansible.builtin.command:
        argv: "{{ ['hermes-dealer'] + hermes_key_command + flags }}"
      vars:
        flags:
          - --ensure
          - --json
          - --name={{ hermes_key }}
          - --threshold={{ hermes_threshold }}
          - --out={{ hermes_cluster }}/{{ hermes_key }}.key
      register: key
      changed_when: key.rc == 0 and (key.stdout | from_json).changed

    - name: Grant each server a key file of its own
      ansible.builtin.command:
        argv:
          - hermes-dealer
          - grant
          - "{{ hermes_key }}"
          - --ensure
          - --json
          - --client={{ item }}
          - --out={{ hermes_cluster }}/{{ hermes_key }}@{{ item }}.key
      loop: "{{ groups.hermes_servers }}"
      register: grant
      changed_when: grant.rc == 0 and (grant.stdout | from_json).changed

- name: Prepare the servers
  hosts: hermes_servers
  gather_facts: false
  tasks:
    - name: Install the provider and the dealer
      ansible.builtin.apt:
        name: [hermes-provider, hermes-dealer]
      tags: system

    - name: Install the key file
      ansible.builtin.copy:
        src: "{{ hermes_cluster }}/{{ hermes_key }}@{{ inventory_hostname }}.key"
        dest: "{{ hermes_etc }}/{{ hermes_key }}.key"
        mode: "0600"
      diff: false

    - name: Activate the provider
      ansible.builtin.command:
        argv: "{{ ['hermes-dealer', 'activate', '--ensure', '--json', '--system-conf', hermes_openssl_conf] + module }}"
      vars:
        module: "{{ ['--module', hermes_module] if hermes_module is defined else [] }}"
      register: activation
      changed_when: activation.rc == 0 and (activation.stdout | from_json).changed

    - name: Test the whole path
      ansible.builtin.command:
        argv: [hermes-dealer, check, --json, "{{ hermes_etc }}/{{ hermes_key }}.key"]
      environment:
        OPENSSL_CONF: "{{ hermes_openssl_conf }}"
      changed_when: false

- name: Reshare every five minutes
  hosts: hermes_servers[0]
  gather_facts: false
  tasks:
    - name: Install the cron identity
      ansible.builtin.copy:
        src: "{{ hermes_cluster }}/cron.pem"
        dest: "{{ hermes_etc }}/cron.pem"
        owner: "{{ hermes_cron_user }}"
        mode: "0600"
      diff: false

    - name: Start the timer
      ansible.builtin.systemd:
        name: hermes-reshare.timer
        enabled: true
        state: started
      tags: system
