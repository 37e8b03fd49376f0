package page

import (
	"net/url"
	"slices"
	"testing"
	"time"
)

func TestOneTokenPagesThroughTheListsOfSeveralNodes(t *testing.T) {
	at := func(milliseconds int64, id string) Place { return Place{Time: time.UnixMilli(milliseconds), ID: id} }
	nodes := [][]Place{{at(1, "a"), at(2, "c"), at(5, "e")}, {at(2, "b"), at(3, "d")}}
	itself := func(place Place) Place { return place }
	for order, want := range map[string]string{"asc": "ab|cd|e|", "desc": "ed|cb|a|"} {
		got := ""
		for token, isFirst := "", true; token != "" || isFirst; isFirst = false {
			request, err := Parse(url.Values{"limit": {"2"}, "order": {order}, "nextToken": {token}})
			if err != nil {
				t.Fatal(err)
			}
			var merged []Place
			for _, node := range nodes {
				onPage, _ := Cut(slices.Clone(node), request, itself)
				merged = append(merged, onPage...)
			}
			merged, token = Cut(merged, request, itself)
			for _, place := range merged {
				got += place.ID
			}
			got += "|"
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", order, got, want)
		}
	}
}

func TestAMalformedQueryIsRefused(t *testing.T) {
	for _, text := range []string{"limit=0", "limit=101", "limit=x", "order=up", "nextToken=!", "nextToken=eA"} {
		query, _ := url.ParseQuery(text)
		if _, err := Parse(query); err == nil {
			t.Errorf("%s was taken", text)
		}
	}
}
