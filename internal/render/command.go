package render

import (
	"fmt"
	"strconv"
	"strings"
)

// CommandHelp is the answer to "/metalsync help".
const CommandHelp = "Write one command on a line of its own.\n\n" +
	"| Command | Does |\n|---|---|\n" +
	"| `/metalsync grant [HOST...]` | Commits the grant that this pull request's plan asks for. |\n" +
	"| `/metalsync retry HOST... [REASON]` | Starts a stuck host's attempts afresh. |\n" +
	"| `/metalsync reboot HOST... [REASON]` | Reboots it once. |\n" +
	"| `/metalsync hold HOST... [REASON]` | Takes no step on it. |\n" +
	"| `/metalsync unhold HOST... [REASON]` | Ends the hold. |\n" +
	"| `/metalsync rescue HOST... [REASON]` | Boots it into the rescue ramdisk, with its disks kept. |\n" +
	"| `/metalsync abandon HOST... [REASON]` | Gives up a dead machine, without erasing it. |\n" +
	"| `/metalsync promote` | Lets a rollout go on from its canaries. |\n" +
	"| `/metalsync pause [REASON]` | Starts no step at this site, from now on. |\n" +
	"| `/metalsync resume` | Ends the pause. |\n\n" +
	"All but the last two make a commit, which does nothing until it is merged. " +
	"On the drift pull request or a closed one, they open a new pull request for it."

// Quoting makes Markdown of a format of ours, with outside text as a code span for each %s.
func Quoting(format string, outside ...string) string {
	spans := make([]any, len(outside))
	for i, text := range outside {
		spans[i] = code(text)
	}
	return fmt.Sprintf(format, spans...)
}

// Names lists hosts in Markdown.
func Names(hosts []string) string { return some(hosts, namesInView, code) }

// PullLink links to a pull request.
func PullLink(number int, url string) string {
	label := "pull request " + strconv.Itoa(number)
	if linked := link(label, url); linked != "" {
		return linked
	}
	return label
}

// Paste shows YAML that holds outside text, to be copied.
func Paste(text []byte) string {
	var b strings.Builder
	for line := range strings.Lines(string(text)) {
		content := strings.TrimLeft(line, " ")
		b.WriteString(line[:len(line)-len(content)] + inert(content) + "\n")
	}
	return "```yaml\n" + b.String() + "```"
}

// Answer is the reply to someone's command, around Markdown of ours.
func Answer(site, login, markdown string) string {
	return markdown + "\n\n---\n\n" + Quoting("From metalsync for site %s, in answer to %s.", site, login)
}

// CommandSubject is the subject of the commit that a command makes, and the title of its pull request.
func CommandSubject(action string, hosts []string) string {
	if len(hosts) > 3 {
		return action + " " + count(len(hosts), "host")
	}
	return join(" ", action, some(hosts, len(hosts), commitText))
}

// CommandReason is the paragraph of a commit message that gives a commenter's reason. Its first words
// keep the reason from reading as a trailer.
func CommandReason(reason string) string {
	if reason == "" {
		return ""
	}
	return "The reason given: " + commitText(reason) + "\n\n"
}
