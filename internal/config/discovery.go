package config

import (
	"cmp"
	"errors"
	"time"

	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/inventory"
)

// Discovery is where the daemon looks for machines that no host declares.
type Discovery struct {
	// Networks is accepted by redfish.Allow.Addresses. Without any, the daemon does not look.
	Networks        []string `json:"networks"`
	CredentialsName string   `json:"credentialsName"`
	// OtherCredentials are tried where a BMC refuses those.
	OtherCredentials []string `json:"otherCredentials"`
	Profile          string   `json:"profile"`
	Schedule         Schedule `json:"schedule"`
	// Port is zero for that of HTTPS or HTTP.
	Port int  `json:"port"`
	HTTP bool `json:"http"`
	// Scheme is accepted by CheckScheme.
	Scheme                         string `json:"scheme"`
	DisableCertificateVerification bool   `json:"disableCertificateVerification"`
}

// Enabled reports whether the daemon looks for machines.
func (d Discovery) Enabled() bool { return len(d.Networks) > 0 }

// Credentials names the secrets, in the order in which they are tried.
func (d Discovery) Credentials() []string {
	if d.CredentialsName == "" {
		return d.OtherCredentials
	}
	return append([]string{d.CredentialsName}, d.OtherCredentials...)
}

// CheckScheme accepts the scheme of a Redfish address without its transport, and the empty one.
func CheckScheme(scheme string) error {
	if address, _ := inventory.ParseAddress(scheme + "://bmc"); scheme != "" && (!address.Redfish() || address.Scheme != scheme) {
		return errors.New("expected the scheme of a Redfish address, such as redfish or idrac-virtualmedia, without +http")
	}
	return nil
}

func (c *checker) discovery(d *Discovery, bmc BMC) {
	if !d.Enabled() && (d.CredentialsName != "" || d.Schedule.text != "") {
		c.fail("discovery.networks", "required: where to look, such as [10.20.3.0/24]")
	}
	d.Schedule.text = cmp.Or(d.Schedule.text, "@hourly")
	if err := d.Schedule.compile(time.UTC); err != nil {
		c.fail("discovery.schedule", "%v", err)
	}
	if d.Port < 0 || d.Port > 65535 {
		c.fail("discovery.port", "must be between 1 and 65535")
	}
	if err := CheckScheme(d.Scheme); err != nil {
		c.fail("discovery.scheme", "%v", err)
	}
	if !d.Enabled() {
		return
	}
	c.require("discovery.credentialsName", d.CredentialsName, "the secret that a new BMC takes, such as factory")
	// A bad bmc.allow has its own problem.
	if allow, err := redfish.ParseAllow(bmc.Allow); err == nil && len(bmc.Allow) > 0 {
		if _, _, err := allow.Addresses(d.Networks); err != nil {
			c.fail("discovery.networks", "%v", err)
		}
	}
}
