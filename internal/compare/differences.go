package compare

import "podchurn/internal/result"

// Difference is a setting or a part of the environment that the runs do not share.
type Difference struct {
	What string `json:"what"`
	Base string `json:"base"`
	New  string `json:"new"`
	// Unfair says that it changes the load itself. The rest is what a comparison is for.
	Unfair bool `json:"unfair"`
}

func differences(base, next *result.Summary) []Difference {
	found := []Difference{}
	before, after := base.Facts(), next.Facts()
	for i, fact := range before {
		if fact.Value != after[i].Value {
			found = append(found, Difference{What: fact.Name, Base: fact.Value, New: after[i].Value, Unfair: fact.ShapesLoad})
		}
	}
	return found
}
