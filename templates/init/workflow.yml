# Proves the policy and tries it on a real server. To see what a pull request grants, add the workflow in
# docs/review.md of nats-provision.
# Set the repository variable NATS_PROVISION to where pip finds nats-provision: git+https://HOST/PATH.git@TAG
name: access
on: [push, pull_request]
permissions:
  contents: read

jobs:
  policy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: {python-version: "3.13"}
      - uses: actions/setup-go@v6
        with: {go-version: stable, cache: false}
      - name: Install
        env:
          SOURCE: ${{ vars.NATS_PROVISION }}
        run: |
          pip install "${SOURCE:?set the repository variable NATS_PROVISION}" pytest
          go install github.com/nats-io/nats-server/v2@v2.15.3
      - run: provision check policies/shop.yaml
      - run: provision verify policies/shop.yaml
      - run: pytest tests/test_access.py
