package shrink

import (
	"math/bits"
	"math/rand/v2"
	"testing"
)

// A pod here is a set of features, and each step drops one.
func dropEach(pod uint) (steps []Step[uint]) {
	for i := range bits.Len(pod) {
		steps = append(steps, func(pod uint) uint { return pod &^ (1 << i) })
	}
	return steps
}

// fakeCluster counts the pods of each form.
type fakeCluster struct {
	shows func(pod uint) bool
	sent  map[uint]int
	loads int
}

func (c *fakeCluster) shrinker(tries int) *Shrinker[uint] {
	c.sent = map[uint]int{}
	return &Shrinker[uint]{Tiers: []Tier[uint]{dropEach}, Tries: tries, Shows: func(forms []uint, tries int) []bool {
		c.loads++
		showed := make([]bool, len(forms))
		for i, form := range forms {
			for range tries {
				c.sent[form]++
				showed[i] = c.shows(form) || showed[i]
			}
		}
		return showed
	}}
}

func TestShrinksToWhatIsNeeded(t *testing.T) {
	const needed = 0b0100_0001_0000
	c := &fakeCluster{shows: func(pod uint) bool { return pod&needed == needed }}
	least, isDone := c.shrinker(2).Shrink(0xfff)
	if least != needed || !isDone || c.loads > 5 {
		t.Errorf("%b, %v, in %d loads", least, isDone, c.loads)
	}
	for form, sent := range c.sent {
		if want := map[bool]int{true: 1, false: 2}[c.shows(form)]; sent != want {
			t.Errorf("%b was sent %d times, want %d", form, sent, want)
		}
	}
}

func TestStepsThatOnlyWorkApartAreNotTakenTogether(t *testing.T) {
	needsEither := func(pod uint) bool { return pod&0b0110 != 0 }
	least, _ := (&fakeCluster{shows: needsEither}).shrinker(1).Shrink(0b1111)
	if bits.OnesCount(least) != 1 || !needsEither(least) {
		t.Errorf("%b", least)
	}
}

func TestFindingThatFewPodsShowIsShrunk(t *testing.T) {
	const needed = 0b100100
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := &fakeCluster{shows: func(pod uint) bool { return pod&needed == needed && random.IntN(4) == 0 }}
		if least, _ := c.shrinker(TriesFor(3, 12, 0.001)).Shrink(0xff); least != needed {
			t.Errorf("seed %d: %b", seed, least)
		}
	}
}

func TestStopKeepsTheLeastPodThatWasSeenToShowIt(t *testing.T) {
	c := &fakeCluster{shows: func(pod uint) bool { return pod&1 == 1 }}
	s := c.shrinker(1)
	shows := s.Shows
	s.Shows = func(forms []uint, tries int) []bool {
		if c.loads == 1 {
			return nil
		}
		return shows(forms, tries)
	}
	if least, isDone := s.Shrink(0b1111); least != 0b1101 || isDone {
		t.Errorf("%b, %v", least, isDone)
	}
}

func TestTriesFor(t *testing.T) {
	for _, test := range []struct{ shown, tried, want int }{{3, 3, 4}, {999, 999, 1}, {1, 9, 44}} {
		if got := TriesFor(test.shown, test.tried, 0.01); got != test.want {
			t.Errorf("%+v: %d", test, got)
		}
	}
}
