package facts

import (
	"time"

	"podchurn/internal/model"
)

type podWatchHealth struct {
	// aliveAt is when the pod watch last proved to work.
	aliveAt time.Time
	// lag is how far behind the API server it last was.
	lag    time.Duration
	isLost bool
}

// podWatchAlive notes that the pod watch works. After an outage every timeout restarts, so that the outage counts towards none.
func (r *Run) podWatchAlive() {
	r.podWatch.aliveAt = r.Now
	if !r.podWatch.isLost {
		return
	}
	r.podWatch.isLost = false
	r.Each(func(p *Pod) { p.timeoutsResetAt = r.Now })
	for _, n := range r.nodes {
		for _, stats := range n.stats {
			stats.Stall = Stall{}
		}
	}
}

func (r *Run) podWatchLost() {
	r.podWatch.isLost = true
	r.Each(func(p *Pod) { p.SawOutage = true })
}

func (r *Run) podWatchGap() {
	r.Each(func(p *Pod) {
		p.AwaitsRelist = true
		p.SawGap = true
		p.timeoutsResetAt = r.Now
	})
}

// relisted removes the pods that existed before the list was requested, and are not in it.
func (r *Run) relisted(askedAt time.Time) {
	r.podWatchAlive()
	r.Each(func(p *Pod) {
		if p.AwaitsRelist && p.UID != "" && !p.existedAt.After(askedAt) {
			p.goneUnseen()
		}
	})
}

func (p *Pod) goneUnseen() {
	p.PartlyObserved = true
	p.GoneUnseen = true
	p.addStep("gone during a gap in the watch")
	p.Run.remove(p, model.Gone)
}
