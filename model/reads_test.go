package model

import (
	"slices"
	"testing"
)

func TestReadsRoundTrip(t *testing.T) {
	want := []Read{
		{Verb: Get, Kind: "Pod", Namespace: "default", Name: "db-0", Version: "412"},
		{Verb: Get, Kind: "ClusterRole", Name: "a b%20/c\n"},
		{Verb: List, Kind: "Pod", Namespace: "default", Count: 3, Selector: "app in (db,cache),!old"},
		{Verb: List, Kind: "Node"},
		{Verb: "more", Count: 17},
	}
	var text []byte
	for _, read := range want {
		text = read.Append(text)
	}
	if got := slices.Collect(Reads(text).All()); !slices.Equal(got, want) {
		t.Errorf("got %+v from\n%s", got, text)
	}
}
