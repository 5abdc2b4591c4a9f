package identity

import (
	"cmp"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/facts"
)

// among reports whether a serial or a tag is one of some others, however each is written.
func among(value string, others ...string) bool {
	return slices.ContainsFunc(others, func(other string) bool {
		return journal.Identity{Serial: value}.Matches(journal.Identity{Serial: other})
	})
}

// isOwnTag reports whether a value is the tag of a machine whose maker gives each one its own.
func isOwnTag(value string, m *drift.Machine) bool {
	return m.ServiceTag != "" && among(value, m.ServiceTag, m.SKU)
}

// expected is the serial and UUID that the host asks for. People take a Dell's service tag for its
// serial. Such a value says nothing of the board, since a new board is given the old tag.
func expected(f *facts.Facts) journal.Identity {
	expect := f.Spec().Expect
	if isOwnTag(expect.Serial, f.Machine) && !among(expect.Serial, f.Machine.Serial) {
		expect.Serial = ""
	}
	return journal.Identity{Serial: expect.Serial, UUID: expect.UUID}
}

// hasTag also takes the serial, which is what the label says on a machine of most makers.
func hasTag(m *drift.Machine, tag string) bool { return among(tag, m.ServiceTag, m.SKU, m.Serial) }

// contradictsTag reports whether the BMC shows another service tag than the host expects.
func contradictsTag(f *facts.Facts) bool {
	tag, m := f.Spec().Expect.ServiceTag, f.Machine
	return tag != "" && cmp.Or(m.ServiceTag, m.SKU) != "" && !hasTag(m, tag)
}

// shownTag is the value that best tells a machine from others of its model.
func shownTag(m *drift.Machine) string { return cmp.Or(m.ServiceTag, m.Serial, m.SKU) }

func otherTag(f *facts.Facts) *Mismatch {
	want, m := f.Spec().Expect.ServiceTag, f.Machine
	wrong := otherBoard(f, journal.Identity{}, "")
	if !expected(f).Contradicts(Of(m)) && Likeness(m, &f.Record) != journal.OtherBoard {
		delete(wrong.Edit.Set, "expect.serial")
		delete(wrong.Edit.Set, "expect.uuid")
	}
	shown := "service tag " + m.ServiceTag
	if m.ServiceTag == "" {
		shown = "SKU " + m.SKU + ", " + Describe(serialOnly(Of(m)))
	}
	wrong.Message = "the BMC shows " + shown + ", but the host expects service tag " + want
	wrong.Finding = drift.Finding{Code: drift.FindingIdentity, Field: "serviceTag", Git: want, BMC: shownTag(m)}
	return wrong
}

// Unconfirmed words what the host expects of a machine whose BMC gives nothing to compare that with, or is "".
func Unconfirmed(f *facts.Facts) string {
	expect, want := f.Spec().Expect, expected(f)
	switch {
	case want.Matches(Of(f.Machine)) || SerialVouches(f):
	case want != journal.Identity{}:
		return Describe(want)
	case expect.ServiceTag != "" && !hasTag(f.Machine, expect.ServiceTag):
		return "service tag " + expect.ServiceTag
	}
	return ""
}

// SerialVouches reports whether expect.serial or expect.serviceTag names the machine. An SKU alone
// does not: most makers give it to every machine of a model.
func SerialVouches(f *facts.Facts) bool {
	names := func(value string) bool {
		return value != "" && f.Machine != nil && (among(value, f.Machine.Serial) || isOwnTag(value, f.Machine))
	}
	return names(f.Spec().Expect.Serial) || names(f.Spec().Expect.ServiceTag)
}
