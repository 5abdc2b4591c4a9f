package config

import (
	"fmt"
	"strconv"
	"strings"
)

const template = `# metalsync's configuration. Relative paths start at this file's directory.
# Every key is described in docs/configuration.md.
site: %s

# "observe" reports to Git and never writes to Ironic.
# Change it to "apply" once "metalsync plan" shows what you expect.
mode: observe

git:
  url: %s
  branch: main
  # path: hosts                  # the inventory's directory; by default the whole repository
  # tokenFile: secrets/git-token # for HTTPS; the agent pushes its status branch
  # sshKeyFile: secrets/git-key  # for SSH

ironic:
  url: %s
  # username: metalsync
  # passwordFile: secrets/ironic-password
  # driverInfo: {deploy_iso: URL} # the ramdisk, unless Ironic has a default

secrets:
  dir: secrets                   # <credentialsName>/username and <credentialsName>/password

bmc:
  allow: [%s] # the only places that BMC credentials may go
  # tls: {caFile: bmc-ca.pem}

limits:
  stopsPerChange: 10             # running hosts that may be switched off or abandoned without a grant
  # atOnce: 10                   # hosts in disruptive or destructive work
  # wipesPerHour: 10

# forge:                         # plans as comments on pull requests
#   kind: gitea                  # gitea (also Forgejo), github or gitlab
#   url: https://git.example.com
#   repo: infra/fleet
#   tokenFile: secrets/forge-token
#   webhookSecretFile: secrets/webhook
`

// Template returns a commented first configuration, in observe mode. It checks nothing: Parse the
// result to learn whether the arguments are good. A relative gitURL starts at the file's directory.
func Template(site, gitURL, ironicURL string, allow []string) []byte {
	// Go's escapes are all YAML's too.
	quoted := make([]string, len(allow))
	for i, entry := range allow {
		quoted[i] = strconv.Quote(entry)
	}
	return fmt.Appendf(nil, template, strconv.Quote(site), strconv.Quote(gitURL), strconv.Quote(ironicURL), strings.Join(quoted, ", "))
}
