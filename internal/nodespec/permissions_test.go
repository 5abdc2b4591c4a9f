package nodespec

import "testing"

func TestWhoCleansManually(t *testing.T) {
	admin, member, reader := []string{"admin", "manager", "member", "reader"}, []string{"member", "reader"}, []string{"reader"}
	for name, c := range map[string]struct {
		access Access
		want   bool
	}{
		"no Keystone":         {Access{}, false},
		"system admin":        {Access{Keystone: true, Roles: admin}, false},
		"system reader":       {Access{Keystone: true, Roles: reader}, false},
		"system member":       {Access{Keystone: true, Roles: member}, true},
		"project admin":       {Access{Keystone: true, Roles: admin, Project: "p", Partial: true}, true},
		"project reader":      {Access{Keystone: true, Roles: reader, Project: "p", Partial: true}, true},
		"the site's word":     {Access{Keystone: true, Roles: member, Permitted: []string{string(DisableCleaning)}}, false},
		"a policy of its own": {Access{Keystone: true, Roles: admin, Project: "p", OwnPolicy: true}, false},
	} {
		if got := (Capabilities{Access: c.access.ForPlanning()}).CleansManually(); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestPlanningGivesAReaderNoPermission(t *testing.T) {
	access := Access{Keystone: true, Roles: []string{"reader"}}.ForPlanning()
	if !access.Hypothetical || access.May(ValidateNode, nil) || !access.May(ReadHistory, nil) {
		t.Errorf("%+v lacks %v", access, access.Missing())
	}
}
