# Prometheus alert rules for Hermes. They expect one job named "hermes" for each cluster's nodes.
groups:
  - name: hermes
    rules:
      # The node with the best view counts, so one node that is cut off does not page anyone.
      - alert: HermesKeyCannotSign
        expr: max by (job, key) (hermes_key_signing_spare) < 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Key {{ $labels.key }} has too few nodes to sign.

      # Only the leaders whose signers are all up have a stock left, so the largest counts.
      - alert: HermesStockRunningOut
        expr: >-
          max by (job, key) (hermes_key_stock_seconds) < 30
          and max by (job, key) (hermes_key_signing_spare) < 0
        labels:
          severity: critical
        annotations:
          summary: Key {{ $labels.key }} signs from stock, and has less than 30 seconds left.

      - alert: HermesStockShort
        expr: >-
          min by (job, key) (hermes_key_stock_seconds) < 60
          and min by (job, key) (hermes_key_signing_spare) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Key {{ $labels.key }} would not sign through a one-minute reboot of a node.

      - alert: HermesAllNodesDown
        expr: max by (job) (up{job="hermes"}) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: No node can be scraped.

      - alert: HermesSpareNodeLost
        expr: max by (job, key) (hermes_key_holders) < max by (job, key) (hermes_key_nodes)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Key {{ $labels.key }} is held by only {{ $value }} of its nodes.

      # Six times the packaged timer's period. Change it with the timer.
      - alert: HermesEpochStale
        expr: max by (job, key) (hermes_key_epoch_age_seconds) > 1800
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Key {{ $labels.key }} has not been reshared for over 30 minutes.

      - alert: HermesNodeSuspect
        expr: max by (job, peer) (hermes_peer_suspect) > 0
        labels:
          severity: warning
        annotations:
          summary: Node {{ $labels.peer }} seems to have cheated.

      # A thief and the real node may take turns, so the alert outlasts the alarm.
      - alert: HermesLinkAlarm
        expr: max by (job, instance, peer) (max_over_time(hermes_peer_link_alarm[15m])) > 0
        labels:
          severity: critical
        annotations:
          summary: >-
            A link key failed between {{ $labels.instance }} and node {{ $labels.peer }}.
            One of them was copied, or lost its disk.

      - alert: HermesPolicyFork
        expr: max by (job, instance, peer) (hermes_peer_policy_fork) > 0
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.instance }} and node {{ $labels.peer }} hold different policies of one
            version.

      - alert: HermesPolicyBehind
        expr: hermes_policy_version < on (job) group_left max by (job) (hermes_policy_version)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The node at {{ $labels.instance }} still obeys policy {{ $value }}.

      # The age catches what the counter cannot: a heal before the first scrape of its series.
      - alert: HermesNodeHealed
        expr: >-
          max by (job, peer) (
            increase(hermes_donations_total[15m]) > 0 or hermes_donation_age_seconds < 900
          )
        labels:
          severity: warning
        annotations:
          summary: Node {{ $labels.peer }} was given shares by a heal. Make sure that you know why.

      - alert: HermesStateNotWritable
        expr: hermes_state_writable == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The node at {{ $labels.instance }} cannot write its state directory.

      # One clause for each protection that the node has had within a week and lacks. The level is
      # a label, so a fall starts another series, with or without a restart.
      - alert: HermesMemoryProtectionFell
        expr: >-
          max by (job, instance, protection) (
            hermes_node_info{protection!~"secret.*"} and on (job, instance)
              max_over_time(hermes_node_info{protection=~"secret.*"}[7d])
            or hermes_node_info{protection="unlocked"} and on (job, instance)
              max_over_time(hermes_node_info{protection=~"locked.*"}[7d])
            or hermes_node_info{protection!~".*pkey"} and on (job, instance)
              max_over_time(hermes_node_info{protection=~".*pkey"}[7d])
          )
        labels:
          severity: warning
        annotations:
          summary: Memory protection at {{ $labels.instance }} fell to {{ $labels.protection }}.
