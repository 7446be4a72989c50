# Set the variable IMAGE_REPOSITORY and the secret REGISTRY_CREDENTIALS (user:password) to push the image too.
name: release
on:
  push:
    tags: ["v*"]
jobs:
  # Each on a machine of its own kind, so that the built-ins' machine code is run before it is released.
  build:
    strategy:
      matrix:
        include:
          # Debian's C library is the oldest that the archives run on.
          - {platform: linux-amd64, runner: ubuntu-24.04, container: "rust:1.96-bookworm"}
          - {platform: linux-arm64, runner: ubuntu-24.04-arm, container: "rust:1.96-bookworm"}
          - {platform: darwin-amd64, runner: macos-15-intel, container: ""}
          - {platform: darwin-arm64, runner: macos-15, container: ""}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.96.0 && rustup target add wasm32-unknown-unknown
      - run: make build
      - name: Check the tag against the version
        run: test "v$(target/release/reseat version | cut -d' ' -f2)" = "$GITHUB_REF_NAME"
      - run: target/release/reseat test tests/cases
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: target/release/reseat
  release:
    needs: build
    runs-on: ubuntu-24.04
    # The tests take tools from Debian, and the images take its C libraries.
    container: rust:1.96-bookworm
    permissions:
      contents: write
    steps:
      - run: apt-get update && apt-get install -y gh gcc-aarch64-linux-gnu libc6-dev-arm64-cross npm python3-venv skopeo
      - run: rustup component add clippy rustfmt
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: make test
      - uses: actions/download-artifact@v4
        with:
          path: target/built
      - name: Run the suite on the binary, and pack them all
        shell: bash
        env:
          RELEASE_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}
        run: |
          . scripts/env
          chmod +x target/built/*/reseat
          RESEAT_BINARY=$PWD/target/built/linux-amd64/reseat cargo test --locked --workspace --test suite
          binaries=()
          for folder in target/built/*; do binaries+=("$(basename "$folder")=$folder/reseat"); done
          scripts/release dist "${binaries[@]}"
      - name: Push the image
        if: vars.IMAGE_REPOSITORY != ''
        env:
          CREDENTIALS: ${{ secrets.REGISTRY_CREDENTIALS }}
          REPOSITORY: ${{ vars.IMAGE_REPOSITORY }}
        run: skopeo copy --all --dest-creds "$CREDENTIALS" "oci-archive:$(echo dist/*.oci.tar)" "docker://$REPOSITORY:${GITHUB_REF_NAME#v}"
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes dist/*
