# CONTRIBUTING.md says what to set up first.
name: release
on:
  push: {tags: ["v*"]}
permissions: {contents: read}

jobs:
  test:
    uses: ./.github/workflows/test.yml

  wheel:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    env:
      IMAGE: ${{ vars.IMAGE }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - run: pipx run build
      - name: The tag is the wheel's version, and the image has a name
        run: |
          ls "dist/shepdog_sidecar-${GITHUB_REF_NAME#v}-py3-none-any.whl"
          : "${IMAGE:?Set the repository variable IMAGE to REGISTRY/OWNER/NAME}"
      - uses: actions/upload-artifact@v5
        with: {name: dist, path: dist}

  # Each is built from the wheel and tried on its own kind of machine. An emulator could not run the pen.
  image:
    needs: [test, wheel]
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    permissions: {packages: write}
    env:
      IMAGE: ${{ vars.IMAGE }}
      ARCHITECTURE: ${{ matrix.architecture }}
    steps:
      - uses: actions/download-artifact@v6
        with: {name: dist, path: dist}
      - run: pipx install dist/*.whl
      - name: Build it, and try it
        run: |
          built=$(shepdog-sidecar build)
          docker run --rm --entrypoint test "$built" -f /opt/encoder/model.safetensors
          shepdog-sidecar demo
          shepdog-sidecar doctor
          docker tag "$built" "$IMAGE:${GITHUB_REF_NAME#v}-$ARCHITECTURE"
      - name: Push it
        env:
          LOGIN: ${{ secrets.REGISTRY_USER || github.actor }}
          TOKEN: ${{ secrets.REGISTRY_TOKEN || github.token }}
        run: |
          docker login "${IMAGE%%/*}" --username "$LOGIN" --password-stdin <<<"$TOKEN"
          docker push "$IMAGE:${GITHUB_REF_NAME#v}-$ARCHITECTURE"

  publish:
    needs: image
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions: {contents: write, packages: write}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v6
        with: {name: dist, path: dist}
      - name: Give both images one name
        env:
          IMAGE: ${{ vars.IMAGE }}
          LOGIN: ${{ secrets.REGISTRY_USER || github.actor }}
          TOKEN: ${{ secrets.REGISTRY_TOKEN || github.token }}
        run: |
          name=$IMAGE:${GITHUB_REF_NAME#v}
          docker login "${IMAGE%%/*}" --username "$LOGIN" --password-stdin <<<"$TOKEN"
          docker buildx imagetools create --tag "$name" "$name-amd64" "$name-arm64"
      - name: Draft the release, with the changelog's first section
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          awk '/^## / {section++; next} section == 1' CHANGELOG.md >"$RUNNER_TEMP/notes.md"
          gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --notes-file "$RUNNER_TEMP/notes.md"

  pypi:
    needs: publish
    if: vars.PUBLISH_TO_PYPI == 'true'
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    environment: pypi
    permissions: {id-token: write}
    steps:
      - uses: actions/download-artifact@v6
        with: {name: dist, path: dist}
      - uses: pypa/gh-action-pypi-publish@release/v1
