# For "promtool test rules", beside the rendered rules of the site "lab". Time starts at zero.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: all is well, whatever a former leader and another site show
    interval: 1m
    input_series:
      - {series: 'metalsync_leader{site="lab", instance="a"}', values: 1+0x90}
      - {series: 'metalsync_leader{site="lab", instance="b"}', values: 0+0x90}
      - {series: 'metalsync_leader{site="other", instance="c"}', values: 1+0x90}
      - {series: 'metalsync_last_good_pass_timestamp_seconds{site="lab", instance="a"}', values: 0+60x90}
      - {series: 'metalsync_last_good_pass_timestamp_seconds{site="lab", instance="b"}', values: 0+0x90}
      - {series: 'metalsync_hosts{site="lab", instance="a", verdict="in-sync"}', values: 9+0x90}
      - {series: 'metalsync_hosts{site="lab", instance="a", verdict="stuck", reason="overdue"}', values: 0+0x90}
      - {series: 'metalsync_hosts{site="lab", instance="b", verdict="stuck", reason="overdue"}', values: 2+0x90}
      - {series: 'metalsync_hosts{site="lab", instance="b", verdict="blocked", reason="wipe-not-granted"}', values: 2+0x90}
      - {series: 'metalsync_hosts{site="other", instance="c", verdict="stuck", reason="overdue"}', values: 2+0x90}
    alert_rule_test:
      - {eval_time: 90m, alertname: MetalsyncHostStuck}
      - {eval_time: 90m, alertname: MetalsyncHostsNeedAttention}
      - {eval_time: 90m, alertname: MetalsyncAgentQuiet}
      - {eval_time: 90m, alertname: MetalsyncNoSingleLeader}

  - name: hosts are stuck and blocked, and a failover does not restart the clock
    interval: 1m
    input_series:
      - {series: 'metalsync_leader{site="lab", instance="a"}', values: 1 1 1 0+0x90}
      - {series: 'metalsync_leader{site="lab", instance="b"}', values: 0 0 0 1+0x90}
      - {series: 'metalsync_hosts{site="lab", instance="a", verdict="stuck", reason="overdue"}', values: 2+0x90}
      - {series: 'metalsync_hosts{site="lab", instance="b", verdict="stuck", reason="overdue"}', values: _ _ _ 2+0x90}
      - {series: 'metalsync_hosts{site="lab", instance="b", verdict="blocked", reason="wipe-not-granted"}', values: _ _ _ 3+0x90}
    alert_rule_test:
      - {eval_time: 4m, alertname: MetalsyncHostStuck}
      - eval_time: 5m
        alertname: MetalsyncHostStuck
        exp_alerts:
          - exp_labels: {severity: critical, site: lab, reason: overdue}
            exp_annotations:
              summary: "2 stuck at lab: overdue"
              description: The status branch names the hosts. Run "metalsync explain" on each.
      - {eval_time: 60m, alertname: MetalsyncHostsNeedAttention}
      - eval_time: 65m
        alertname: MetalsyncHostsNeedAttention
        exp_alerts:
          - exp_labels: {severity: warning, site: lab, verdict: blocked, reason: wipe-not-granted}
            exp_annotations:
              summary: "3 blocked at lab: wipe-not-granted"
              description: The status branch names the hosts, each with its remedy.

  - name: nobody leads, so passes stop
    interval: 1m
    input_series:
      - {series: 'metalsync_leader{site="lab", instance="a"}', values: 0+0x30}
      - {series: 'metalsync_last_good_pass_timestamp_seconds{site="lab", instance="a"}', values: 60+0x30}
    alert_rule_test:
      - {eval_time: 20m, alertname: MetalsyncAgentQuiet}
      - eval_time: 21m
        alertname: MetalsyncAgentQuiet
        exp_alerts: &quiet
          - exp_labels: {severity: critical, site: lab}
            exp_annotations:
              summary: No agent at lab has finished a pass in 900 seconds
              description: Stuck hosts would go unnoticed. Check the pods, and that they reach Git and Ironic.
      - eval_time: 5m
        alertname: MetalsyncNoSingleLeader
        exp_alerts:
          - exp_labels: {severity: warning, site: lab}
            exp_annotations:
              summary: 0 leaders at lab
              description: Check that the pods reach the Kubernetes API, and that no other release runs this site.

  - name: every agent of the site is gone
    interval: 1m
    input_series:
      - {series: 'metalsync_last_good_pass_timestamp_seconds{site="other", instance="c"}', values: 0+60x10}
    alert_rule_test:
      - {eval_time: 5m, alertname: MetalsyncAgentQuiet, exp_alerts: *quiet}

  - name: the Git server refuses the report
    interval: 1m
    input_series:
      - {series: 'metalsync_report_unpushed{site="lab", instance="a"}', values: 0 1+0x10 0}
    alert_rule_test:
      - {eval_time: 4m, alertname: MetalsyncReportNotPushed}
      - eval_time: 7m
        alertname: MetalsyncReportNotPushed
        exp_alerts:
          - exp_labels: {severity: critical, site: lab}
            exp_annotations:
              summary: The agent at lab cannot push its report
              description: The status branch shows an old state, and no disruptive step can start. The agent's log has the Git server's answer.
      - {eval_time: 13m, alertname: MetalsyncReportNotPushed}
