# Save as .github/workflows/plan.yaml. See "The comment and the status" in docs/review.md.
name: plan

on:
  pull_request:
    paths: [hosts/**]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  plan:
    # The runner holds BMC credentials, so it is not for forks.
    if: github.event.pull_request.head.repo.full_name == github.repository
    # It has metalsync, gh and /etc/metalsync, and reaches Git, Ironic and the BMCs.
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Plan
        # Exit code 2 means that there is something to do.
        run: |
          metalsync validate hosts
          metalsync plan -c /etc/metalsync/metalsync.yaml --dir hosts -o markdown > "$RUNNER_TEMP/plan.md" || test $? -eq 2

      - uses: actions/upload-artifact@v4
        with:
          name: plan
          path: ${{ runner.temp }}/plan.md

      - name: Comment
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        # A comment holds 65,536 characters. Half a grant must not pass for a whole one, so a
        # longer plan is linked to, not cut.
        run: |
          cd "$RUNNER_TEMP"
          if [ "$(wc -c < plan.md)" -gt 65000 ]; then
            summary=$(head -n 1 plan.md)
            echo "$summary The plan is an artifact of $GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID" > plan.md
          fi
          gh pr comment "$NUMBER" --repo "$GITHUB_REPOSITORY" --body-file plan.md --edit-last --create-if-none
