#!/usr/bin/env bash
# Runs the library's tests on the newest controller-runtime that we support. go.mod keeps naming the
# oldest, so that adopters are not forced to upgrade.
set -euo pipefail
cd "$(dirname "$0")/.."

version=v0.25.3
packages=(./trace/... ./middleware/... ./internal/outcome/... ./internal/diff/...)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp go.mod go.sum "$scratch"
flags=(-modfile "$scratch/go.mod" -mod=mod -tags readyourwrites)
go get -modfile "$scratch/go.mod" "sigs.k8s.io/controller-runtime@$version"
go test "${flags[@]}" "$@" "${packages[@]}"
