//go:build e2e

package e2e

import "fmt"

// start begins a command with the site's configuration. Neither it nor run commits anything.
func (s *site) start(command string, args ...string) *process {
	s.t.Helper()
	return startBinary(s.t, append([]string{command, "-c", s.configFile()}, args...)...)
}

func (s *site) run(command string, args ...string) result {
	s.t.Helper()
	return s.start(command, args...).wait()
}

// plan commits, and plans.
func (s *site) plan() report {
	s.t.Helper()
	s.commit()
	return s.run("plan", "-o", "json").exits(0, 2).report()
}

// apply commits, and applies until nothing more can be done.
func (s *site) apply() report {
	s.t.Helper()
	s.commit()
	return s.run("apply", "-o", "json", "--timeout", patience.String()).exits(0, 2).report()
}

// converge applies, and fails the test unless every host is then in sync.
func (s *site) converge() report {
	s.t.Helper()
	r := s.apply().expect("in-sync", s.hosts...)
	if r.code != 0 {
		s.t.Fatalf("every host is in sync, yet the exit code is %d: %+v", r.code, r.Report)
	}
	return r
}

// grant adds to the site's files a grant for these hosts as they are now declared, or with none
// for all that wait for one. It returns the document, which the next commit holds.
func (s *site) grant(hosts ...*host) string {
	s.t.Helper()
	args := []string{"--dir", s.writeInventory()}
	for _, h := range hosts {
		args = append(args, h.name)
	}
	if len(hosts) == 0 {
		args = append(args, "--all")
	}
	document := s.run("grant", args...).exits(0).stdout
	if document == "" {
		s.t.Fatal("no host waits for a grant")
	}
	s.files[fmt.Sprintf("hosts/grant-%d.yaml", len(s.files))] = document
	return document
}

// writesNothing fails the test if, during a call, the agent writes to Ironic or Git.
func (s *site) writesNothing(call func()) {
	s.t.Helper()
	writes, refs := len(s.proxy.writes()), s.repository.refs()
	call()
	if extra := s.proxy.writes()[writes:]; len(extra) > 0 {
		s.t.Fatalf("Ironic was sent %q, the first being %s", extra, extra[0].body)
	}
	if s.repository.refs() != refs {
		s.t.Fatalf("Git was written to:\n%s", s.repository.git("show", s.repository.fetchStatus()))
	}
}

// quiet ends a story: one more apply must write nothing.
func (s *site) quiet() report {
	s.t.Helper()
	s.commit()
	var last report
	s.writesNothing(func() { last = s.apply() })
	return last
}
