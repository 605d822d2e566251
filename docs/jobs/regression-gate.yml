# Fails a pull request that makes a kernel slower or wrong.
# Copy this file to .github/workflows/ and edit the values under `env`.
name: regression gate

on: pull_request

permissions:
  contents: read

env:
  # Replace URL with wdsl's repository. Add @COMMIT to pin a version.
  WDSL: git+URL
  # Builds one version. It runs once in each checkout.
  BUILD: cc -O3 -march=native -shared -fPIC gemm.c -o libgemm.so
  # How wdsl loads one version. {dir} stands for that checkout.
  BACKEND: python(call = "{dir}/bench.py:prepare")
  # The cases to time, as a path in the repository. The pull request's copy is used for both versions.
  WORKLOAD: gate.wl
  # The largest change of speed that counts as no change.
  TOLERANCE: 10%
  # When to stop adding rounds, for all the cases together.
  BUDGET: 5min
  # Whether a case that is still inconclusive after BUDGET fails the job.
  STRICT: "false"

defaults:
  run:
    shell: bash

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      # This checks out the pull request merged into its base, so the first parent is the base.
      - uses: actions/checkout@v4
        with:
          path: new
          fetch-depth: 2
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      - name: Install wdsl
        run: python -m pip install --quiet "$WDSL"

      - name: Build both versions
        run: |
          rm -rf old ab.json
          git -C new worktree add --force --detach ../old HEAD^1
          for dir in old new; do
            (cd "$dir" && bash -eo pipefail -c "$BUILD")
          done

      - name: Compare them
        run: |
          status=0
          wdsl ab "new/$WORKLOAD" --old "${BACKEND//'{dir}'/old}" --new "${BACKEND//'{dir}'/new}" \
            --tolerance "$TOLERANCE" --budget "$BUDGET" --allow-code -o ab.json --format md |
            tee -a "$GITHUB_STEP_SUMMARY" || status=$?
          if [ "$status" != 0 ] && [ "$status" != 125 ]; then
            exit "$status"
          fi

          # 125 means that a case has no verdict. Noise may pass, but a crash or a skip may not.
          python - <<'PYTHON'
          import sys, wdsl
          results = wdsl.read_record("ab.json").results
          if any(result.status != "ok" and not result.is_baseline for result in results):
              print("::error::The pull request's version did not run every case. See the job summary.")
              sys.exit(1)
          PYTHON
          if [ "$status" = 125 ]; then
            echo "::warning::Some cases have no verdict. See the job summary."
            [ "$STRICT" != true ]
          fi

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: wdsl-record
          path: ab.json
          if-no-files-found: ignore
