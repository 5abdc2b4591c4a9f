package sim

import "fmt"

// Change alters a machine behind everyone's back. Changing On starts or stops it, and a new
// SecureBoot counts for the running system too. Unlike a hook, change must not call into the package.
func (m *Machine) Change(change func(*State)) {
	defer m.fleet.lock()()
	wasOn, wasSecure := m.state.On, m.state.SecureBoot
	m.state = m.state.clone()
	change(&m.state)
	m.state.MachineSpec = m.state.withDiskSerials(m.number)
	if m.state.SecureBoot != wasSecure {
		m.state.BootedSecurely = m.state.SecureBoot
	}
	if m.state.On && !wasOn {
		m.boot()
	} else if wasOn && !m.state.On {
		m.halt()
	}
}

// PowerOn presses the power button of a machine that is off.
func (m *Machine) PowerOn() { m.Change(func(s *State) { s.On = true }) }

// PowerOff pulls the plug.
func (m *Machine) PowerOff() { m.Change(func(s *State) { s.On = false }) }

// SetMedia inserts an ISO, or with an empty URL ejects it.
func (m *Machine) SetMedia(url string) { m.Change(func(s *State) { s.Media = url }) }

// OfferRamdisk makes every boot from the network lead to the ramdisk.
func (m *Machine) OfferRamdisk() {
	defer m.fleet.lock()()
	m.offersRamdisk = true
}

// SetHealth takes "OK", "Warning" or "Critical".
func (m *Machine) SetHealth(health string) { m.Change(func(s *State) { s.Health = health }) }

// LoseDIMM takes 16 GiB away.
func (m *Machine) LoseDIMM() { m.Change(func(s *State) { s.MemoryGiB = max(0, s.MemoryGiB-16) }) }

// LoseDisk takes the last drive away.
func (m *Machine) LoseDisk() {
	m.Change(func(s *State) { s.Disks = s.Disks[:max(0, len(s.Disks)-1)] })
}

// ReplaceDisk puts a drive with a new serial in a bay. If that is the first, Root is blank, else Data.
func (m *Machine) ReplaceDisk(at int) {
	m.Change(func(s *State) {
		m.lastID++
		s.DiskSerials[at] = fmt.Sprintf("SPARE%07d-%d", m.number, m.lastID)
		if at == 0 {
			s.Root = ""
		} else {
			s.Data = ""
		}
	})
}

// SwapBoard gives the machine a new serial and UUID. Its disks, NICs and address stay.
func (m *Machine) SwapBoard() {
	m.Change(func(s *State) {
		m.fleet.boards++
		s.Serial = fmt.Sprintf("NEW%07d", m.fleet.boards)
		s.UUID = numberedUUID(boardUUIDs, m.fleet.boards)
	})
}

// SetPassword changes the BMC's password and ends its sessions.
func (m *Machine) SetPassword(password string) {
	m.Change(func(s *State) {
		s.Password = password
		m.bmc.sessions, s.OpenSessions = nil, 0
	})
}

// Unlock ends a lockout.
func (m *Machine) Unlock() {
	defer m.fleet.lock()()
	m.bmc.lockedOut, m.bmc.failuresInARow = false, 0
}
