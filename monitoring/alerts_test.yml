# For 'promtool test rules'. Key "fine" is the control: no rule may fire for it.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a key that cannot sign, but not one that a single node cannot see
    interval: 1m
    input_series:
      - {series: 'hermes_key_signing_spare{job="hermes",instance="a",key="www"}', values: 0 0 -1x5}
      - {series: 'hermes_key_signing_spare{job="hermes",instance="a",key="fine"}', values: -1x7}
      - {series: 'hermes_key_signing_spare{job="hermes",instance="b",key="fine"}', values: 0x7}
    alert_rule_test:
      - {eval_time: 2m, alertname: HermesKeyCannotSign, exp_alerts: []}
      - eval_time: 4m
        alertname: HermesKeyCannotSign
        exp_alerts:
          - exp_labels: {job: hermes, key: www, severity: critical}
            exp_annotations: {summary: Key www has too few nodes to sign.}

  - name: a stock that runs out, and one that is too short for a reboot
    interval: 1m
    input_series:
      - {series: 'hermes_key_signing_spare{job="hermes",instance="a",key="www"}', values: 0x20 -1x3}
      - {series: 'hermes_key_stock_seconds{job="hermes",instance="a",key="www"}', values: 40x21 9x2}
      - {series: 'hermes_key_signing_spare{job="hermes",instance="a",key="fine"}', values: 0x20 -1x3}
      - {series: 'hermes_key_stock_seconds{job="hermes",instance="a",key="fine"}', values: 80x24}
      - {series: 'hermes_key_stock_seconds{job="hermes",instance="b",key="fine"}', values: 80x20 0x3}
    alert_rule_test:
      - eval_time: 20m
        alertname: HermesStockShort
        exp_alerts:
          - exp_labels: {job: hermes, key: www, severity: warning}
            exp_annotations:
              summary: Key www would not sign through a one-minute reboot of a node.
      - {eval_time: 21m, alertname: HermesStockRunningOut, exp_alerts: []}
      - eval_time: 23m
        alertname: HermesStockRunningOut
        exp_alerts:
          - exp_labels: {job: hermes, key: www, severity: critical}
            exp_annotations:
              summary: Key www signs from stock, and has less than 30 seconds left.

  - name: all nodes down, but not just one
    interval: 1m
    input_series:
      - {series: 'up{job="hermes",instance="a"}', values: 0x8}
      - {series: 'up{job="hermes",instance="b"}', values: 1x4 0x3}
    alert_rule_test:
      - {eval_time: 4m, alertname: HermesAllNodesDown, exp_alerts: []}
      - eval_time: 7m
        alertname: HermesAllNodesDown
        exp_alerts:
          - exp_labels: {job: hermes, severity: critical}
            exp_annotations: {summary: No node can be scraped.}

  - name: a lost spare, but not a restart
    interval: 1m
    input_series:
      - {series: 'hermes_key_nodes{job="hermes",instance="a",key="www"}', values: 3x10}
      - {series: 'hermes_key_holders{job="hermes",instance="a",key="www"}', values: 3 2x9}
      - {series: 'hermes_key_nodes{job="hermes",instance="a",key="fine"}', values: 3x10}
      - {series: 'hermes_key_holders{job="hermes",instance="a",key="fine"}', values: 3x5 2 2 3x2}
    alert_rule_test:
      - eval_time: 7m
        alertname: HermesSpareNodeLost
        exp_alerts:
          - exp_labels: {job: hermes, key: www, severity: warning}
            exp_annotations: {summary: Key www is held by only 2 of its nodes.}

  - name: a stale epoch
    interval: 1m
    input_series:
      - {series: 'hermes_key_epoch_age_seconds{job="hermes",key="www"}', values: 0+60x40}
      - {series: 'hermes_key_epoch_age_seconds{job="hermes",key="fine"}', values: 300x40}
    alert_rule_test:
      - {eval_time: 30m, alertname: HermesEpochStale, exp_alerts: []}
      - eval_time: 40m
        alertname: HermesEpochStale
        exp_alerts:
          - exp_labels: {job: hermes, key: www, severity: warning}
            exp_annotations: {summary: Key www has not been reshared for over 30 minutes.}

  - name: a suspect and a failing disk
    interval: 1m
    input_series:
      - {series: 'hermes_peer_suspect{job="hermes",instance="a",peer="b"}', values: 0x8}
      - {series: 'hermes_peer_suspect{job="hermes",instance="a",peer="c"}', values: 1x8}
      - {series: 'hermes_state_writable{job="hermes",instance="a"}', values: 0x8}
      - {series: 'hermes_state_writable{job="hermes",instance="b"}', values: 1x8}
    alert_rule_test:
      - eval_time: 6m
        alertname: HermesNodeSuspect
        exp_alerts:
          - exp_labels: {job: hermes, peer: c, severity: warning}
            exp_annotations: {summary: Node c seems to have cheated.}
      - eval_time: 6m
        alertname: HermesStateNotWritable
        exp_alerts:
          - exp_labels: {job: hermes, instance: a, severity: warning}
            exp_annotations: {summary: The node at a cannot write its state directory.}

  - name: one heal is one alert, which outlasts a restart of its donors and then ends
    interval: 1m
    input_series:
      - {series: 'hermes_donations_total{job="hermes",instance="a",peer="c"}', values: 0x4 1 0x30}
      - {series: 'hermes_donations_total{job="hermes",instance="b",peer="c"}', values: 0x4 1 0x30}
      - {series: 'hermes_donations_total{job="hermes",instance="a",peer="fine"}', values: 7x4 0x30}
    alert_rule_test:
      - {eval_time: 4m, alertname: HermesNodeHealed, exp_alerts: []}
      - eval_time: 12m
        alertname: HermesNodeHealed
        exp_alerts:
          - exp_labels: {job: hermes, peer: c, severity: warning}
            exp_annotations:
              summary: Node c was given shares by a heal. Make sure that you know why.
      - {eval_time: 25m, alertname: HermesNodeHealed, exp_alerts: []}

  - name: a heal before the first scrape, but not an old one
    interval: 1m
    input_series:
      - {series: 'hermes_donations_total{job="hermes",instance="a",peer="d"}', values: 1x20}
      - {series: 'hermes_donation_age_seconds{job="hermes",instance="a",peer="d"}', values: 5+60x20}
      - {series: 'hermes_donations_total{job="hermes",instance="a",peer="fine"}', values: 1x20}
      - series: 'hermes_donation_age_seconds{job="hermes",instance="a",peer="fine"}'
        values: 3600+60x20
    alert_rule_test:
      - eval_time: 1m
        alertname: HermesNodeHealed
        exp_alerts:
          - exp_labels: {job: hermes, peer: d, severity: warning}
            exp_annotations:
              summary: Node d was given shares by a heal. Make sure that you know why.
      - {eval_time: 16m, alertname: HermesNodeHealed, exp_alerts: []}

  - name: a link alarm fires at once, and outlasts a single scrape
    interval: 1m
    input_series:
      - {series: 'hermes_peer_link_alarm{job="hermes",instance="a",peer="c"}', values: 0 0 1 0x20}
      - {series: 'hermes_peer_link_alarm{job="hermes",instance="a",peer="fine"}', values: 0x23}
    alert_rule_test:
      - {eval_time: 1m, alertname: HermesLinkAlarm, exp_alerts: []}
      - eval_time: 2m
        alertname: HermesLinkAlarm
        exp_alerts: &link_alarm
          - exp_labels: {job: hermes, instance: a, peer: c, severity: critical}
            exp_annotations:
              summary: >-
                A link key failed between a and node c. One of them was copied, or lost its disk.
      - {eval_time: 15m, alertname: HermesLinkAlarm, exp_alerts: *link_alarm}
      - {eval_time: 20m, alertname: HermesLinkAlarm, exp_alerts: []}

  - name: a policy fork, until it is cured
    interval: 1m
    input_series:
      - {series: 'hermes_peer_policy_fork{job="hermes",instance="a",peer="c"}', values: 0 1 1 0}
      - {series: 'hermes_peer_policy_fork{job="hermes",instance="a",peer="fine"}', values: 0x3}
    alert_rule_test:
      - eval_time: 1m
        alertname: HermesPolicyFork
        exp_alerts:
          - exp_labels: {job: hermes, instance: a, peer: c, severity: critical}
            exp_annotations: {summary: a and node c hold different policies of one version.}
      - {eval_time: 3m, alertname: HermesPolicyFork, exp_alerts: []}

  - name: a policy that stays behind, but not one that is late or in another cluster
    interval: 1m
    input_series:
      - {series: 'hermes_policy_version{job="hermes",instance="a"}', values: 1 2x8}
      - {series: 'hermes_policy_version{job="hermes",instance="fine"}', values: 1x3 2x5}
      - {series: 'hermes_policy_version{job="hermes",instance="c"}', values: 1x9}
      - {series: 'hermes_policy_version{job="other",instance="fine"}', values: 0x9}
    alert_rule_test:
      - {eval_time: 3m, alertname: HermesPolicyBehind, exp_alerts: []}
      - eval_time: 7m
        alertname: HermesPolicyBehind
        exp_alerts:
          - exp_labels: {job: hermes, instance: c, severity: warning}
            exp_annotations: {summary: The node at c still obeys policy 1.}

  - name: memory protection that falls at run time or across a restart, until it is back
    interval: 1m
    input_series:
      - series: 'hermes_node_info{job="hermes",instance="a",protection="secret+pkey",version="1"}'
        values: 1x4 stale _x24 1x5
      - series: 'hermes_node_info{job="hermes",instance="a",protection="locked+pkey",version="1"}'
        values: _x5 1x24 stale
      - series: 'hermes_node_info{job="hermes",instance="b",protection="locked",version="1"}'
        values: 1x4 stale
      - series: 'hermes_node_info{job="hermes",instance="b",protection="unlocked",version="2"}'
        values: _x20 1x15
      - series: 'hermes_node_info{job="hermes",instance="c",protection="secret+pkey",version="1"}'
        values: 1x4 stale
      - series: 'hermes_node_info{job="hermes",instance="c",protection="secret",version="1"}'
        values: _x20 1x15
      - series: 'hermes_node_info{job="hermes",instance="fine",protection="unlocked",version="1"}'
        values: 1x4 stale
      - series: 'hermes_node_info{job="hermes",instance="fine",protection="locked",version="1"}'
        values: _x5 1x4 stale
      - series: 'hermes_node_info{job="hermes",instance="fine",protection="locked",version="2"}'
        values: _x10 1x25
    alert_rule_test:
      - {eval_time: 4m, alertname: HermesMemoryProtectionFell, exp_alerts: []}
      - eval_time: 6m
        alertname: HermesMemoryProtectionFell
        exp_alerts:
          - exp_labels: {job: hermes, instance: a, protection: locked+pkey, severity: warning}
            exp_annotations: {summary: Memory protection at a fell to locked+pkey.}
      - eval_time: 33m
        alertname: HermesMemoryProtectionFell
        exp_alerts:
          - exp_labels: {job: hermes, instance: b, protection: unlocked, severity: warning}
            exp_annotations: {summary: Memory protection at b fell to unlocked.}
          - exp_labels: {job: hermes, instance: c, protection: secret, severity: warning}
            exp_annotations: {summary: Memory protection at c fell to secret.}
