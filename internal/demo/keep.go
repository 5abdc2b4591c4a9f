package demo

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/metalsync/metalsync/internal/gitrepo"
)

// exercise takes the clone, the program and the configuration file.
const exercise = `cd %[1]s
sed -i.bak 's/online: true/online: false/' hosts/web-1.yaml && rm hosts/*.bak
%[2]s plan -c ../%[3]s --dir .
git commit -am 'Switch web-1 off' && git push
%[2]s apply -c ../%[3]s
%[2]s explain -c ../%[3]s web-1
git fetch && git show origin/metalsync/demo:README.md`

// handOver gives the reader a clone, and commands to run in it.
func (s *story) handOver(program string) error {
	clone := s.path("fleet")
	if err := gitrepo.InitWorkTree(clone, s.path(remoteDir), mainBranch); err != nil {
		return err
	}
	s.heading("Your turn")
	s.say("The simulator runs until you press Ctrl-C, and then its files are removed. In another terminal:")
	s.quote(fmt.Sprintf(exercise, shellWord(clone), shellWord(program), configFile))
	s.say("Ironic is at " + s.ironic.URL())
	return nil
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
