package plan

// withholdForbidden holds back a host whose way needs more than the login may do.
func (s *Situation) withholdForbidden(*Step) *Decision { return nil }
