# Set the variable IMAGE_REPOSITORY and the secret REGISTRY_CREDENTIALS (user:password) to push the image too.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
jobs:
  release:
    runs-on: ubuntu-latest
    # The tests take tools from Debian, and its C library is the oldest that the archive runs on.
    container: rust:1.96-bookworm
    steps:
      - run: apt-get update && apt-get install -y gh python3-venv skopeo && rustup component add clippy rustfmt
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: make test release
      - name: Check the tag against the version
        run: test "v$(target/release/reseat version | cut -d' ' -f2)" = "$GITHUB_REF_NAME"
      - name: Push the image
        if: vars.IMAGE_REPOSITORY != ''
        env:
          CREDENTIALS: ${{ secrets.REGISTRY_CREDENTIALS }}
          REPOSITORY: ${{ vars.IMAGE_REPOSITORY }}
        run: skopeo copy --dest-creds "$CREDENTIALS" "oci-archive:$(echo dist/*.oci.tar)" "docker://$REPOSITORY:${GITHUB_REF_NAME#v}"
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes dist/*
