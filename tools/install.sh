#!/usr/bin/env bash
# Installs the programs that `make e2e`, `make bench` and `make lint` need beyond Go.
set -euo pipefail
cd "$(dirname "$0")/.."

case ${1:-} in
conda)
	if ! command -v micromamba >/dev/null; then
		echo "micromamba is not on PATH. Install it, or put the programs in tools/conda.txt on PATH and pass INSTALL=no to make." >&2
		exit 1
	fi
	micromamba create --quiet --yes --prefix "$PWD/.tools/conda" --channel conda-forge --file tools/conda.txt
	;;
debian)
	missing=()
	for program in chromium nutcracker prometheus; do
		command -v "$program" >/dev/null || missing+=("$program")
	done
	((${#missing[@]})) || exit 0
	if ((EUID)) || ! command -v apt-get >/dev/null; then
		echo "Not on PATH: ${missing[*]}. On Debian: sudo apt-get install ${missing[*]}" >&2
		exit 1
	fi
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
	;;
*)
	echo "usage: $0 conda|debian" >&2
	exit 2
	;;
esac
