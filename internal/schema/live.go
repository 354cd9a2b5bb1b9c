package schema

import "net/netip"

// LiveType is the media type of a running operator's answer, by which a reader tells it from Jaeger's.
const LiveType = "application/vnd.reconciletrace.spans+jsonl"

// IsLoopback reports whether a host is one that such an operator may be asked on.
func IsLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}
