package hostfield

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/inventory"
)

func TestEveryFieldOfASpecHasOneRow(t *testing.T) {
	var fields, rows []string
	for field := range reflect.TypeFor[inventory.Spec]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		fields = append(fields, name)
	}
	for _, row := range table {
		rows = append(rows, row.name)
	}
	slices.Sort(fields)
	slices.Sort(rows)
	if !slices.Equal(fields, rows) {
		t.Errorf("a Spec has\n%v\nand the table has\n%v", fields, rows)
	}
}

func TestNoStoredDigestDependsOnASecretAttribute(t *testing.T) {
	with := func(password string) inventory.Spec {
		return inventory.Spec{BIOS: map[string]string{"AdminPassword": password}}
	}
	if Declaration(&inventory.Host{Spec: with("a")}) != Declaration(&inventory.Host{Spec: with("b")}) || !reflect.DeepEqual(Attempt(with("a")), Attempt(with("b"))) {
		t.Error("a guess at the password could be tested against the journal")
	}
	if Declaration(&inventory.Host{Spec: with("a")}) == Declaration(&inventory.Host{}) {
		t.Error("removing the attribute is no edit")
	}
}

func TestOfTheBMCOnlyItsSchemeCanCallARepairOff(t *testing.T) {
	at := func(scheme, host string) string {
		return Declaration(&inventory.Host{
			Spec: inventory.Spec{BMC: inventory.BMC{Address: scheme + "://" + host}}, Address: inventory.Address{Scheme: scheme, Host: host},
		})
	}
	if at("redfish", "a") != at("redfish", "b") || at("redfish", "a") == at("redfish-virtualmedia", "a") {
		t.Error("the wrong part of the address counts")
	}
}
