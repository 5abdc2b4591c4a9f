package drift

// Refusal says why a BMC did not give what it was asked for. It is empty where the BMC does not say.
type Refusal string

// The refusals.
const (
	RefusalLicence    Refusal = "licence"
	RefusalNotOffered Refusal = "not-offered"
	// RefusalPoweredOff is for a resource that can be read only while the machine is on.
	RefusalPoweredOff Refusal = "powered-off"
	RefusalPrivilege  Refusal = "privilege"
	// RefusalMissingMember is for a collection that lists something which the BMC cannot find.
	RefusalMissingMember Refusal = "missing-member"

	RefusalPasswordChange Refusal = "password-change"
	RefusalSecondFactor   Refusal = "second-factor"
	RefusalLocked         Refusal = "account-locked"
	RefusalSessionLimit   Refusal = "session-limit"
	RefusalBusy           Refusal = "busy"
	RefusalFault          Refusal = "fault"
	RefusalSlow           Refusal = "slow"
)

var refusals = map[Refusal]struct {
	lasts, absent bool
	remedy        string
}{
	RefusalLicence:       {true, true, "Install the licence that the BMC asks for, or change the host so that it does not need that resource."},
	RefusalNotOffered:    {true, true, "Enable that service on the BMC or update its firmware, or change the host so that it does not need it."},
	RefusalPoweredOff:    {true, true, "Switch the machine on: the BMC shows that resource only then."},
	RefusalPrivilege:     {true, false, "Give the BMC account a role with the privilege to read that resource. If it has one, check the BMC's licence."},
	RefusalMissingMember: {true, false, "Restart the BMC, which lists something that it cannot find, or update its firmware."},

	RefusalPasswordChange: {remedy: "The BMC demands a new password for this account. Change the password at the BMC, and then in the secret."},
	RefusalSecondFactor:   {remedy: "Use a BMC account that needs no second factor."},
	RefusalLocked:         {remedy: "Check the secret, stop whatever tries a wrong password, and unlock the account at the BMC or wait for its lockout to end."},
	RefusalSessionLimit:   {remedy: "Close the BMC's idle sessions or wait for them to expire, and find the tool that leaves them open."},
	RefusalBusy:           {remedy: "The BMC is busy or starting. Wait: it is read again unaided. If that lasts, restart the BMC."},
	RefusalFault:          {remedy: "Restart the BMC. If the fault comes back, update its firmware."},
	RefusalSlow:           {remedy: "Check the BMC's network and address. If it is only slow, raise bmc.timeout; if it hangs, restart it."},
}

// Lasts reports whether asking again would get the same answer.
func (r Refusal) Lasts() bool { return refusals[r].lasts }

// Absent reports whether the BMC says that it does not offer the resource, to any account.
func (r Refusal) Absent() bool { return refusals[r].absent }

// Remedy returns what a person does about a refusal, or "".
func (r Refusal) Remedy() string { return refusals[r].remedy }
