package sim

const conductorName = "sim"

// Ironic's provision states.
const (
	enroll        = "enroll"
	verifying     = "verifying"
	manageable    = "manageable"
	inspecting    = "inspecting"
	inspectWait   = "inspect wait"
	inspectFailed = "inspect failed"
	cleaning      = "cleaning"
	cleanWait     = "clean wait"
	cleanHold     = "clean hold"
	cleanFailed   = "clean failed"
	available     = "available"
	deploying     = "deploying"
	deployWait    = "wait call-back"
	deployHold    = "deploy hold"
	deployFailed  = "deploy failed"
	active        = "active"
	deleting      = "deleting"
	errorState    = "error"
	adopting      = "adopting"
	adoptFailed   = "adopt failed"
	servicing     = "servicing"
	serviceWait   = "service wait"
	serviceHold   = "service hold"
	serviceFailed = "service failed"

	rescuing       = "rescuing"
	unrescuing     = "unrescuing"
	rescue         = "rescue"
	rescueWait     = "rescue wait"
	rescueFailed   = "rescue failed"
	unrescueFailed = "unrescue failed"
)

// verbs lists what a client may ask for in each state.
var verbs = map[string][]string{
	enroll:         {"manage"},
	manageable:     {"provide", "clean", "inspect", "adopt"},
	inspectWait:    {"abort"},
	inspectFailed:  {"manage", "inspect"},
	cleanWait:      {"abort"},
	cleanHold:      {"abort", "unhold"},
	cleanFailed:    {"manage"},
	available:      {"active", "manage"},
	deployWait:     {"deleted", "abort"},
	deployHold:     {"abort", "unhold"},
	deployFailed:   {"active", "rebuild", "deleted"},
	active:         {"rebuild", "deleted", "service", "rescue"},
	errorState:     {"rebuild", "deleted"},
	adoptFailed:    {"adopt", "manage"},
	serviceWait:    {"abort", "deleted"},
	serviceHold:    {"abort", "unhold", "service"},
	serviceFailed:  {"abort", "service", "deleted", "rescue"},
	rescue:         {"deleted", "rescue", "unrescue"},
	rescueWait:     {"deleted", "abort"},
	rescueFailed:   {"deleted", "rescue", "unrescue"},
	unrescueFailed: {"deleted", "rescue", "unrescue"},
}

// failureOf has the states in which the conductor holds the lock, and where each goes on failure.
var failureOf = map[string]string{
	verifying: enroll, inspecting: inspectFailed, cleaning: cleanFailed, deploying: deployFailed,
	deleting: errorState, adopting: adoptFailed, servicing: serviceFailed, rescuing: rescueFailed, unrescuing: unrescueFailed,
}

// afterHold gives the state to which the unhold verb leads.
var afterHold = map[string]string{cleanHold: cleanWait, deployHold: deployWait, serviceHold: serviceWait}

// targetOf gives target_provision_state, which the failed states keep. Stable states have none.
var targetOf = map[string]string{
	verifying: manageable, inspecting: manageable, inspectWait: manageable, inspectFailed: manageable,
	cleaning: available, cleanWait: available, cleanHold: available, cleanFailed: available, deleting: available,
	deploying: active, deployWait: active, deployHold: active, deployFailed: active, adopting: active, adoptFailed: active,
	servicing: active, serviceWait: active, serviceHold: active, serviceFailed: active,
	rescuing: rescue, rescueWait: rescue, rescueFailed: rescue, unrescuing: active, unrescueFailed: active,
}

func (db *store) setState(n *node, state string) {
	manualClean := targetOf[n.ProvisionState] == available && n.TargetProvisionState == manageable
	n.ProvisionState, n.TargetProvisionState = state, targetOf[state]
	if manualClean && n.TargetProvisionState == available {
		n.TargetProvisionState = manageable
	}
	n.ProvisionUpdatedAt = db.stamp(n.ProvisionUpdatedAt)
	db.touch(n)
}

func powerState(on bool) string {
	if on {
		return "power on"
	}
	return "power off"
}
