package demo

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/metalsync/metalsync/internal/gitrepo"
)

// handOver gives the reader a clone, and commands to run in it.
func (s *story) handOver(program string) error {
	clone := s.path("fleet")
	if err := gitrepo.InitWorkTree(clone, s.path(remoteDir), "main"); err != nil {
		return err
	}
	s.heading("Your turn")
	s.say("The simulator runs until you press Ctrl-C, and then its files are removed. In another terminal:")
	s.quote(strings.NewReplacer("metalsync ", shellWord(program)+" ", "CLONE", shellWord(clone)).Replace(fmt.Sprintf(`cd CLONE
sed -i.bak 's/online: true/online: false/' hosts/web-1.yaml && rm hosts/*.bak
metalsync plan -c ../%[1]s --dir .
git commit -am 'Switch web-1 off' && git push
metalsync apply -c ../%[1]s
metalsync explain -c ../%[1]s web-1
git fetch && git show origin/metalsync/demo:README.md`, configFile)))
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
