package inventory

import "strings"

// netplanForms are the ends of the errors that netplan's own forms give, with what to write instead.
var netplanForms = [][2]string{
	{`network: unknown field "version"`, "leave it out"},
	{`network: unknown field "renderer"`, "leave it out, since the system chooses its own"},
	{`unknown field "match"`, "give the NIC a macAddress"},
	{`unknown field "set-name"`, "leave it out, since a NIC gets the name that it is declared by"},
	{`unknown field "parameters"`, "give mode, lacpRate and transmitHashPolicy on the bond itself"},
	{`unknown field "nameservers"`, "give one list for all links, as network.nameservers"},
	{`network.nameservers: expected a list, such as [a, b], found "key: value" fields`, "list the addresses alone, and set search domains in the user data"},
}

// withNetplanAdvice helps those who paste a netplan file, whose links have the same names and not all the same fields.
func withNetplanAdvice(message string) string {
	for _, form := range netplanForms {
		if strings.HasPrefix(message, "spec.network") && !strings.HasPrefix(message, "spec.networkData") && strings.HasSuffix(message, form[0]) {
			return message + "; " + form[1]
		}
	}
	return message
}
