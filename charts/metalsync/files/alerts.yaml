# The chart fills in the words in capitals, once for each site.
groups:
  - name: metalsync-SITE
    rules:
      # A former leader may still show the counts of its last pass, so only the leader's are taken.
      - alert: MetalsyncHostStuck
        expr: max by (site, reason) (metalsync_hosts{site="SITE", verdict="stuck"} and on (instance) metalsync_leader{site="SITE"} == 1) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} stuck at {{ $labels.site }}: {{ $labels.reason }}"
          description: The status branch names the hosts. Run "metalsync explain" on each.

      - alert: MetalsyncHostsNeedAttention
        expr: max by (site, verdict, reason) (metalsync_hosts{site="SITE", verdict=~"blocked|unknown"} and on (instance) metalsync_leader{site="SITE"} == 1) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} {{ $labels.verdict }} at {{ $labels.site }}: {{ $labels.reason }}"
          description: The status branch names the hosts, each with its remedy.

      # With absent, this also fires when there is no agent left to scrape.
      - alert: MetalsyncAgentQuiet
        expr: absent(metalsync_last_good_pass_timestamp_seconds{site="SITE"} > time() - QUIET_SECONDS)
        for: 5m
        labels: {severity: critical, site: "SITE"}
        annotations:
          summary: No agent at SITE has finished a pass in QUIET_SECONDS seconds
          description: Stuck hosts would go unnoticed. Check the pods, and that they reach Git and Ironic.

      - alert: MetalsyncReportNotPushed
        expr: max by (site) (metalsync_report_unpushed{site="SITE"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The agent at {{ $labels.site }} cannot push its report
          description: The status branch shows an old state, and no disruptive step can start. The agent's log has the Git server's answer.

      - alert: MetalsyncNoSingleLeader
        expr: sum by (site) (metalsync_leader{site="SITE"}) != 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} leaders at {{ $labels.site }}"
          description: Check that the pods reach the Kubernetes API, and that no other release runs this site.
