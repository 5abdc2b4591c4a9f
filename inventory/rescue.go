package inventory

import "fmt"

// RescueLogin names the secret whose key "password" opens the rescue ramdisk.
type RescueLogin struct {
	CredentialsName string `json:"credentialsName,omitempty"`
}

func checkRescue(c *checker) {
	const field = "rescue.credentialsName"
	name := c.Spec.Rescue.CredentialsName
	if c.Spec.State == Rescue && name == "" {
		c.missing(Error, "state", "rescue needs "+field+", the secret with the password of the rescue ramdisk")
	}
	if s := c.secret(field, c.Namespace, name); s != nil && !s.unreadable() && len(s.Data["password"]) == 0 {
		c.warn(field, fmt.Sprintf("the Secret at %s:%d has no password", s.File, s.Line))
	}
	if name != "" && name == c.Spec.BMC.CredentialsName {
		c.warn(field, "is the BMC's secret, so whoever may log in to the ramdisk may log in to the BMC too")
	}
}
