package journal

import (
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/disks"
)

// stored is a Record as the files hold it. The names and their order are the format, and the
// journal's checksum covers them.
type stored struct {
	File           string            `json:"file,omitempty"`
	Labels         map[string]string `json:"labels,omitempty"`
	BMC            BMC               `json:"bmc,omitzero"`
	Identity       Identity          `json:"identity,omitzero"`
	MACs           []string          `json:"macs,omitempty"`
	Parts          *Parts            `json:"parts,omitempty"`
	BootMAC        string            `json:"bootMAC,omitempty"`
	Node           string            `json:"node,omitempty"`
	Owned          bool              `json:"owned,omitempty"`
	Lost           bool              `json:"lost,omitempty"`
	WasActive      bool              `json:"wasActive,omitempty"`
	Provided       bool              `json:"provided,omitempty"`
	Ports          []drift.Port      `json:"ports,omitempty"`
	Properties     map[string]string `json:"properties,omitempty"`
	Replaced       map[string]string `json:"replaced,omitempty"`
	Cabling        *Cabling          `json:"cabling,omitempty"`
	Clock          Clock             `json:"clock,omitzero"`
	Disks          disks.State       `json:"disks,omitzero"`
	Approval       *drift.Approval   `json:"approval,omitempty"`
	Pin            string            `json:"pin,omitempty"`
	BadPin         string            `json:"badPin,omitempty"`
	Rewound        bool              `json:"rewound,omitempty"`
	SeenOffInUse   bool              `json:"seenOffInUse,omitempty"`
	Nameless       bool              `json:"nameless,omitempty"`
	LeftOff        bool              `json:"leftOff,omitempty"`
	PowerUnsynced  bool              `json:"powerUnsynced,omitempty"`
	Rival          string            `json:"rival,omitempty"`
	BlindSince     time.Time         `json:"blindSince,omitzero"`
	StopNeedsGrant bool              `json:"stopNeedsGrant,omitempty"`
	Rescued        bool              `json:"rescued,omitempty"`
	Recovery       *Recovery         `json:"recovery,omitempty"`
	Outage         *storedOutage     `json:"outage,omitempty"`
	Drained        bool              `json:"drained,omitempty"`
	Completed      string            `json:"completed,omitempty"`
	Turns          Turns             `json:"turns,omitempty"`
	Pending        *Pending          `json:"pending,omitempty"`
	Did            string            `json:"did,omitempty"`
	DidWork        string            `json:"didWork,omitempty"`
	Staged         string            `json:"staged,omitempty"`
	SoftFailed     bool              `json:"softFailed,omitempty"`
	Trouble        Trouble           `json:"trouble,omitzero"`
	Counted        Counted           `json:"counted,omitempty"`
	Busy           *Busy             `json:"busy,omitempty"`
	Repairs        Repairs           `json:"repairs,omitzero"`
	Confirmed      string            `json:"confirmed,omitempty"`
	Relogin        bool              `json:"relogin,omitempty"`
	Faulted        bool              `json:"faulted,omitempty"`
	Inspection     storedInspection  `json:"inspection,omitzero"`
	Primed         bool              `json:"primed,omitempty"`
	Reboot         string            `json:"reboot,omitempty"`
	Served         []string          `json:"served,omitempty"`
	RAID           string            `json:"raid,omitempty"`
	Flashed        map[string]string `json:"flashed,omitempty"`
	BurnIn         BurnIn            `json:"burnIn,omitzero"`
	ErasureCheck   *ErasureCheck     `json:"erasureCheck,omitempty"`
	Received       time.Time         `json:"received,omitzero"`
	FormerNode     string            `json:"formerNode,omitempty"`
	Inherited      bool              `json:"inherited,omitempty"`
	Instance       string            `json:"instance,omitempty"`
	Fingerprint    string            `json:"fingerprint,omitempty"`
	Intrusion      *Intrusion        `json:"intrusion,omitempty"`
	Tenant         bool              `json:"tenant,omitempty"`
	Recalled       bool              `json:"recalled,omitempty"`
	Ended          *drift.Ending     `json:"ended,omitempty"`
	Past           []drift.Ending    `json:"past,omitempty"`
}

type storedOutage struct {
	Change  string    `json:"change"`
	Since   time.Time `json:"since"`
	Drained bool      `json:"drained,omitempty"`
	Acted   bool      `json:"acted,omitempty"`
	Healthy bool      `json:"healthy,omitempty"`
	Failed  bool      `json:"failed,omitempty"`
}

type storedInspection struct {
	Owed  bool      `json:"owed,omitempty"`
	Asked bool      `json:"asked,omitempty"`
	Token string    `json:"token,omitempty"`
	After time.Time `json:"after,omitzero"`
}

func toStored(r *Record) *stored {
	s := &stored{
		File: r.File, BMC: r.BMC, Identity: r.Identity, MACs: r.MACs, Clock: r.Clock, Disks: r.Disks, Pin: r.Pin, BadPin: r.BadPin,
		RAID: r.RAID, Flashed: r.Flashed, BurnIn: r.BurnIn, Pending: r.Pending, Trouble: r.Trouble, Counted: r.Counted, Busy: r.Busy, Repairs: r.Repairs,
		Ended: r.Ended, Past: r.Past, Approval: r.Approval, Parts: r.Parts, ErasureCheck: r.ErasureCheck,

		Node: r.Node.UUID, Owned: r.Node.Owned, Lost: r.Node.Lost(), WasActive: r.Node.Presence == LostRunning, Provided: r.Node.Provided,
		BootMAC: r.Node.BootMAC, Ports: r.Node.Ports, Properties: r.Node.Properties, Received: r.Node.Received, FormerNode: r.Node.Former,
		Replaced: r.Node.Replaced, Cabling: r.Node.Cabling,
		Inherited: r.Node.Inherited, Instance: r.Node.Instance, Fingerprint: r.Node.Fingerprint, Intrusion: r.Node.Intrusion,
		Tenant: r.Node.Tenant, Recalled: r.Node.Recalled,
		Rewound: r.Watch.Rewound, LeftOff: r.Watch.ExpectOff, SeenOffInUse: r.Watch.SeenOffInUse, BlindSince: r.Watch.UnreadSince, Nameless: r.Watch.Nameless,
		PowerUnsynced: r.Watch.PowerUnsynced, Rival: r.Watch.Rival,
		Labels: r.Service.Labels, Drained: r.Service.Drained, Completed: r.Service.Completed, Turns: r.Service.Turns, StopNeedsGrant: r.Service.StopNeedsGrant,
		Rescued: r.Service.Rescued, Recovery: r.Recovery,
		Did: r.Succeeded.Write, DidWork: r.Succeeded.Work, Staged: r.Restart.SecureBoot, SoftFailed: r.Restart.Shutdown == Hard,
		Confirmed: r.Login.Confirmed, Relogin: r.Login.Refused, Faulted: r.Login.Faulted,
		Inspection: storedInspection{r.Inspection.Owed(), r.Inspection.Requested(), r.Inspection.Token, r.Inspection.After},
		Primed:     r.Requests.Seeded, Reboot: r.Requests.Reboot, Served: r.Requests.Served,
	}
	if o := r.Service.Outage; o != nil {
		s.Outage = &storedOutage{Change: o.Change, Since: o.Since, Drained: o.Hooks != NotDrained, Acted: o.Acted, Healthy: o.Hooks == Healthy, Failed: o.Failed}
	}
	return s
}

func (s *stored) record() Record {
	r := Record{
		File: s.File, BMC: s.BMC, Identity: s.Identity, MACs: s.MACs, Clock: s.Clock, Disks: s.Disks, Pin: s.Pin, BadPin: s.BadPin,
		RAID: s.RAID, Flashed: s.Flashed, BurnIn: s.BurnIn, Pending: s.Pending, Trouble: s.Trouble, Counted: s.Counted, Busy: s.Busy, Repairs: s.Repairs,
		Ended: s.Ended, Past: s.Past, Approval: s.Approval, Parts: s.Parts, ErasureCheck: s.ErasureCheck,

		Node: Node{
			UUID: s.Node, Owned: s.Owned, Provided: s.Provided, Tenant: s.Tenant, Recalled: s.Recalled,
			BootMAC: s.BootMAC, Ports: s.Ports, Properties: s.Properties, Received: s.Received, Former: s.FormerNode,
			Replaced: s.Replaced, Cabling: s.Cabling,
			Inherited: s.Inherited, Instance: s.Instance, Fingerprint: s.Fingerprint, Intrusion: s.Intrusion,
		},
		Watch: Watch{
			Rewound: s.Rewound, ExpectOff: s.LeftOff, SeenOffInUse: s.SeenOffInUse, PowerUnsynced: s.PowerUnsynced, Rival: s.Rival, UnreadSince: s.BlindSince,
			Nameless: s.Nameless,
		},
		Service:    Service{Labels: s.Labels, Drained: s.Drained, Completed: s.Completed, Turns: s.Turns, StopNeedsGrant: s.StopNeedsGrant},
		Succeeded:  Succeeded{Write: s.Did, Work: s.DidWork},
		Restart:    Restart{SecureBoot: s.Staged},
		Login:      Login{Confirmed: s.Confirmed, Refused: s.Relogin, Faulted: s.Faulted},
		Inspection: Inspection{inspectionState(s.Inspection.Owed, s.Inspection.Asked), s.Inspection.Token, s.Inspection.After},
		Requests:   Requests{Seeded: s.Primed, Reboot: s.Reboot, Served: s.Served},
	}
	r.Service.Rescued, r.Recovery = s.Rescued, s.Recovery
	if s.WasActive {
		r.Node.Presence = LostRunning
	} else if s.Lost {
		r.Node.Presence = LostIdle
	}
	if s.SoftFailed {
		r.Restart.Shutdown = Hard
	}
	if o := s.Outage; o != nil {
		r.Service.Outage = &Outage{Change: o.Change, Since: o.Since, Acted: o.Acted, Failed: o.Failed}
		if o.Healthy {
			r.Service.Outage.Hooks = Healthy
		} else if o.Drained {
			r.Service.Outage.Hooks = Drained
		}
	}
	return r
}
