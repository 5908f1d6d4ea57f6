package report

import (
	"cmp"
	"strings"

	"podchurn/internal/model"
	"podchurn/internal/result"
)

func slowestSections(s *result.Summary) (sections []Section) {
	for _, by := range []model.Latency{model.StartLatency, model.TerminateLatency} {
		columns := []model.Latency{by}
		table := &Table{Head: []string{"pod", "node"}}
		if by == model.StartLatency && s.Stages.Timed > 0 {
			columns = append(columns, model.StartStages...)
		}
		if len(s.Classes) > 0 {
			table.Head = append(table.Head, "class")
		}
		for _, column := range columns {
			table.Head = append(table.Head, string(column))
		}
		for _, pod := range s.Slowest[by] {
			row := []string{pod.Name, pod.Node}
			if len(s.Classes) > 0 {
				row = append(row, pod.RuntimeClass)
			}
			for _, column := range columns {
				if ms, ok := pod.LatencyMs[column]; ok {
					row = append(row, millis(ms))
				} else {
					row = append(row, "-")
				}
			}
			table.add(row...)
		}
		sections = append(sections, Section{Title: "Slowest pods to " + string(by), Table: table, HTMLOnly: by != model.StartLatency})
	}
	return sections
}

// PrintTraces shows the histories of single pods.
func (t *Terminal) PrintTraces(traces []model.Trace, simulated bool) {
	mark := ""
	if simulated {
		mark = " (SIMULATED)"
	}
	t.write(false, func(p *page) {
		for i := range traces {
			pod := &traces[i]
			var took []string
			for _, latency := range model.PodLatencies {
				if ms, ok := pod.LatencyMs[latency]; ok {
					took = append(took, string(latency)+" "+millis(ms))
				}
			}
			e := exampleOf(&model.Finding{
				Pod: pod.Name, RuntimeClass: pod.RuntimeClass, Node: pod.Node, Timeline: pod.Timeline,
				Detail: "it tripped " + cmp.Or(strings.Join(pod.Rules, ", "), "no rule") + mark,
			})
			for _, line := range e.lines() {
				p.line(normal, line)
			}
			if len(took) > 0 {
				p.wrap(normal, "  took ", strings.Join(took, ", "))
			}
		}
	})
}
