#!/usr/bin/env bash
# Starts a Jaeger with a UI on loopback, loads the demo's recordings and prints a link to each.
# Ctrl-C stops it. The variables are for running it beside another Jaeger.
set -euo pipefail
cd "$(dirname "$0")/../.."

recordings=${RECORDINGS:-rtrace-demo}
ui=${JAEGER_UI:-127.0.0.1:16686}
thrift=${JAEGER_THRIFT:-127.0.0.1:14268}
grpc=${JAEGER_GRPC:-127.0.0.1:16685} # Its /api/v3 calls this port, so it cannot be left to chance.

if curl --silent --output /dev/null --noproxy '*' "http://$ui/"; then
  echo "Something listens on $ui already. Stop it, or load the recordings there with rtrace push." >&2
  exit 1
fi
if [[ ! -s $recordings/before.jsonl || ! -s $recordings/after.jsonl ]]; then
  bin/rtrace demo --out "$recordings"
fi

log=$(mktemp)
if [[ -z ${JAEGER_UI:-} ]] && docker compose version >/dev/null 2>&1 && docker info >/dev/null 2>&1; then
  intake=http://127.0.0.1:4318
  docker compose --file deploy/compose.yaml pull --policy missing jaeger
  docker compose --file deploy/compose.yaml up --force-recreate jaeger >"$log" 2>&1 &
else
  # conda-forge's is Jaeger 1.31: it has the UI, takes Thrift rather than OTLP, and would listen
  # on every interface. It drops what does not fit its queue, and traces itself unless told not to.
  command -v jaeger-all-in-one >/dev/null || make .tools/conda/.installed
  intake=http://$thrift/api/traces
  any=127.0.0.1:0
  JAEGER_DISABLED=true jaeger-all-in-one \
    --query.http-server.host-port "$ui" --collector.http-server.host-port "$thrift" \
    --query.grpc-server.host-port "$grpc" --collector.grpc-server.host-port $any \
    --admin.http.host-port $any --http-server.host-port $any \
    --processor.jaeger-binary.server-host-port $any --processor.jaeger-compact.server-host-port $any \
    --processor.zipkin-compact.server-host-port $any \
    --collector.queue-size 1000000 >"$log" 2>&1 &
fi
jaeger=$!
trap 'kill "$jaeger" 2>/dev/null || true; wait; rm -f "$log"' EXIT
trap 'exit 0' INT TERM

until curl --silent --fail --output /dev/null --noproxy '*' "http://$ui/api/services"; do
  if ! kill -0 "$jaeger" 2>/dev/null; then
    cat "$log" >&2
    exit 1
  fi
  sleep 0.2
done

for run in before after; do
  bin/rtrace push "$recordings/$run.jsonl" --to "$intake" --as "$run" --ui "http://$ui"
done
echo "Jaeger is at http://$ui until you press Ctrl-C."
wait "$jaeger"
