# Add to .gitlab-ci.yml. See "The comment and the status" in docs/review.md.
plan:
  # The runner has metalsync and /etc/metalsync, and reaches Git, Ironic and the BMCs.
  tags: [metalsync]
  rules:
    # It holds BMC credentials, so it is not for forks.
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
      changes: [hosts/**/*]
  interruptible: true
  script:
    - metalsync validate hosts
    # Exit code 2 means that there is something to do.
    - metalsync plan -c /etc/metalsync/metalsync.yaml --dir hosts -o markdown > plan.md || test $? -eq 2
    - cat plan.md
  # The merge request links to the file, which needs no API token.
  artifacts:
    expose_as: metalsync plan
    paths: [plan.md]
