package result

// migrateIdleAgents sets Idle in a summary of an earlier release, which marks such a node only by these words.
func (s *Summary) migrateIdleAgents() {
	for i := range s.NodeAgents {
		if s.NodeAgents[i].NotChecked == "its agent never saw the sandbox of one of the run's pods" {
			s.NodeAgents[i].Idle = true
		}
	}
}
