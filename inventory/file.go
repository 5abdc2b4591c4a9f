package inventory

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/metalsync/metalsync/internal/standin"
	"github.com/metalsync/metalsync/internal/textfile"
	"github.com/metalsync/metalsync/internal/yamldoc"
)

// declarations is what some files say, before documents are put together. It holds no YAML tree,
// and nothing changes it once its file is read, so it can be cached.
type declarations struct {
	hosts    []*layer
	profiles []*layer
	// firmware holds Metal3's companion documents, each named after its host.
	firmware []*layer
	grants   []Grant
	secrets  []declaredSecret
	appliers []*applier
	problems []Problem
	unparsed []UnparsedFile

	promotions []Promotion
	templates  []*declaredTemplate
	// readFailed marks a result that the next attempt may not repeat.
	readFailed bool
}

func (d *declarations) add(other *declarations) {
	d.hosts = append(d.hosts, other.hosts...)
	d.profiles = append(d.profiles, other.profiles...)
	d.firmware = append(d.firmware, other.firmware...)
	d.grants = append(d.grants, other.grants...)
	d.promotions = append(d.promotions, other.promotions...)
	d.templates = append(d.templates, other.templates...)
	d.secrets = append(d.secrets, other.secrets...)
	d.appliers = append(d.appliers, other.appliers...)
	d.problems = append(d.problems, other.problems...)
	d.unparsed = append(d.unparsed, other.unparsed...)
}

func parseFile(name string, data []byte) *declarations {
	if what := standin.Sealed(data); what != "" {
		return unparsed(UnparsedFile{Path: name}, 1, "this file "+what)
	}
	declared := &declarations{}
	if len(data) >= largeFile && declaresNothing(name, data) {
		return declared
	}
	r := reader{declared: declared, file: name}
	if problem := yamldoc.Each(data, r.document); problem != nil {
		declared = unparsed(UnparsedFile{Path: name, Ours: namesOurKinds(data)}, problem.Line, problem.Message)
		// A typing mistake in Flux's document must not turn its variables into honest text.
		if at := bytes.Index(data, []byte("postBuild")); at >= 0 && bytes.Contains(data, []byte(fluxGroup)) {
			declared.appliers = []*applier{postBuildAnywhere(name, textfile.LineAt(data, at))}
		}
		return declared
	}
	if at := bytes.Index(data, []byte(argoSkips)); at >= 0 && slices.ContainsFunc(declared.hosts, (*layer).isMetal3Host) {
		declared.problems = append(declared.problems, Problem{name, textfile.LineAt(data, at), Warning, argoSkips + " hides this file from Argo CD" + stillRead})
	}
	return declared
}

const argoSkips = "+argocd:skip-file-rendering"

var ourKinds = regexp.MustCompile(`BareMetalHost|HostFirmware(Settings|Components)|metalsync/v\d|\bkind\W{1,8}(Host|Profile|Grant)\b`)

func namesOurKinds(data []byte) bool {
	// Without its zero bytes, even broken UTF-16 can be searched.
	return ourKinds.Match(bytes.ReplaceAll(data, []byte{0}, nil))
}

func unparsed(file UnparsedFile, line int, message string) *declarations {
	problem := Problem{file.Path, line, Error, message}
	if !file.Ours {
		problem.Severity, problem.Message = Warning, "skipped: "+message
	}
	return &declarations{problems: []Problem{problem}, unparsed: []UnparsedFile{file}}
}

func unreadable(name string, err error) *declarations {
	declared := unparsed(UnparsedFile{Path: name, Ours: true}, 1, "the file cannot be read: "+cause(err))
	declared.readFailed = true
	return declared
}
