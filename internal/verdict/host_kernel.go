package verdict

import (
	"cmp"

	"podchurn/internal/model"
	"podchurn/internal/result"
)

// HostKernel names the Kata classes whose pods did not run in a VM, in a run that needed them to.
func HostKernel(s *result.Summary) []string {
	if !s.Settings.RequireVM {
		return nil
	}
	return ClassesOnHost(&s.Environment, s.Sandbox)
}

// ClassesOnHost has a reason for each Kata class whose canary ran on its node's kernel. sandbox is that of the class under test.
func ClassesOnHost(env *model.Environment, sandbox model.Sandbox) (reasons []string) {
	for _, class := range env.Classes() {
		if class.IsKata() && cmp.Or(class.Sandbox, sandbox) == model.OnHost {
			reasons = append(reasons, "the pods of the RuntimeClass "+class.Name+" ran on the node's own kernel, so no VM was tested; "+
				"correct its handler, or pass --allow-host-kernel")
		}
	}
	return reasons
}
