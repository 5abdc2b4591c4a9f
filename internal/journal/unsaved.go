package journal

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"reflect"
)

// Records is keyed by host name. A record that no name belongs to has a key that starts with "@".
// Journals, rounds and snapshots share the records, so one is replaced and never changed.
type Records map[string]*Record

var blank Record

// Of returns a blank record for a key that has none.
func (r Records) Of(key string) *Record { return cmp.Or(r[key], &blank) }

// Put stores a record. A journal that has been saved must be changed only by Put and Drop, since a
// push then looks at no other record.
func (j *Journal) Put(key string, record Record) {
	j.Records[key] = &record
	j.touch(key)
}

// Share replaces a record with an equal one that is held anyway, here and in the copy from the last
// push, which may be nil.
func (j *Journal) Share(key string, equal *Record, pushed *Journal) {
	if pushed != nil && pushed.Records[key] == j.Records[key] {
		pushed.Records[key] = equal
	}
	j.Records[key] = equal
}

// Drop removes a record.
func (j *Journal) Drop(key string) {
	delete(j.Records, key)
	j.touch(key)
}

func (j *Journal) touch(key string) {
	if j.unsaved != nil {
		j.unsaved[key] = true
	}
}

// Saved returns a copy of a journal that has just been pushed. It takes over the copy from the last
// push, which may be nil.
func (j *Journal) Saved(last *Journal) *Journal {
	defer func() { j.unsaved = map[string]bool{} }()
	if last == nil || j.unsaved == nil {
		return j.Clone()
	}
	for key := range j.unsaved {
		if record, kept := j.Records[key]; kept {
			last.Records[key] = record
		} else {
			delete(last.Records, key)
		}
	}
	return &Journal{Site: j.Site, Records: last.Records, Logins: maps.Clone(j.Logins), Incomplete: j.Incomplete, sums: j.sums}
}

// mayDiffer yields at least the keys whose records differ from those that were last pushed.
func (j *Journal) mayDiffer(pushed *Journal) iter.Seq[string] {
	if j.unsaved != nil {
		return maps.Keys(j.unsaved)
	}
	return j.everyKey(pushed)
}

func (j *Journal) everyKey(other *Journal) iter.Seq[string] {
	return func(yield func(string) bool) {
		for key := range j.Records {
			if !yield(key) {
				return
			}
		}
		for key := range other.Records {
			if _, both := j.Records[key]; !both && !yield(key) {
				return
			}
		}
	}
}

func (j *Journal) sameRecord(other *Journal, key string) bool {
	return reflect.DeepEqual(j.Records[key], other.Records[key])
}

// Audit names a record that differs from the one which was last pushed, and that the next push would miss.
func (j *Journal) Audit(pushed *Journal) error {
	if j.unsaved == nil {
		return nil
	}
	for key := range j.everyKey(pushed) {
		if !j.unsaved[key] && !j.sameRecord(pushed, key) {
			return fmt.Errorf("the record of %s has changed, and would not be pushed", key)
		}
	}
	return nil
}
