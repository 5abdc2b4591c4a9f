// Package journal holds what must outlive a process, and the formats in which the status branch
// and the nodes store it. It is pure. Equal journals give equal bytes, and a newer or damaged
// one is refused rather than read as empty.
package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
)

// Version is the format of the journals that this program writes.
const Version = 2

// Dir is the journal's directory on the status branch.
const Dir = "journal"

const (
	siteFile   = Dir + "/site.json"
	loginsFile = Dir + "/logins.json"
	recordsDir = Dir + "/hosts"
	// shards keeps one host's change to a file of a few kilobytes at 10,000 hosts.
	shards = 1024
)

// ErrAbsent means that a tree holds no journal at all.
var ErrAbsent = errors.New("no journal")

// Journal is one site's memory.
type Journal struct {
	Site    Site
	Records Records
	// Logins is keyed by BMC endpoint and credentials name: hosts on one BMC share an account.
	Logins map[string]Logins

	// Incomplete is set when the records that were read are not those that were written.
	Incomplete bool
	// sums holds a checksum of each file of records, as last read or written.
	sums map[string]uint64
	// unsaved holds the keys that Put and Drop were given since Saved. Until the first it is nil.
	unsaved map[string]bool
}

// Site is what concerns no single host.
type Site struct {
	Version int    `json:"version"`
	Name    string `json:"site"`
	// Epoch counts the journals that the site has had, and so voids the grants of lost ones.
	Epoch int `json:"epoch"`
	// Sequence counts the pushes that it would be harmful to forget. A second branch holds it too.
	Sequence int `json:"sequence,omitempty"`
	// Check sums up the files of records.
	Check uint64 `json:"check,string,omitempty"`
	// Repository is the one that the journal was written in, and Commit an inventory that
	// every host has been decided on.
	Repository string `json:"repository,omitempty"`
	Commit     string `json:"commit,omitempty"`
	// Former lists the repositories that it has moved from.
	Former []string `json:"former,omitempty"`
	// RebuiltAt is the inventory commit at which the epoch began, and Rebuilt says why. The report
	// says so until the next.
	Rebuilt   string `json:"rebuilt,omitempty"`
	RebuiltAt string `json:"rebuiltAt,omitempty"`
	// Ironic is the address at which our nodes were seen.
	Ironic string `json:"ironic,omitempty"`
	// Wipes holds the start of each recent granted operation.
	Wipes []time.Time `json:"wipes,omitempty"`
	// Unclaimed holds when each grant for a host that is not declared was first seen.
	Unclaimed map[string]time.Time `json:"unclaimed,omitempty"`
	// Following lists, by number, the pull requests whose comments are still to be kept up.
	Following map[int]Review `json:"following,omitempty"`
	// Alerted holds the incidents that the outgoing webhook has announced.
	Alerted map[string]Alert `json:"alerted,omitempty"`
	// UnknownSince holds when each unknown host was first reported so, until an alert covers it.
	UnknownSince map[string]time.Time `json:"unknownSince,omitempty"`
	// Commands is nil unless comments can be commands.
	Commands *Commands `json:"commands,omitempty"`
	// Pause is nil unless a comment has paused the site. PauseComment is the last to pause or resume it.
	Pause        *Pause   `json:"pause,omitempty"`
	PauseComment Answered `json:"pauseComment,omitzero"`
}

// Review is a pull request with a comment of ours.
type Review struct {
	// Hosts are those that it touches.
	Hosts []string `json:"hosts"`
}

// Alert is an announced incident.
type Alert struct {
	Reason string   `json:"reason"`
	Hosts  []string `json:"hosts"`
	// Parts has a digest of each part, in an incident of failed parts.
	Parts []string `json:"parts,omitempty"`
}

// Logins counts the refusals of one BMC account in a row.
type Logins struct {
	// For is the short version of the secret, with the retry token. Another one renews the budget.
	For string `json:"for"`
	// Earlier lists, each with a comma after it, the others that have done so with the same secret.
	// Hosts that share a BMC may differ in their tokens, and must not renew it by turns.
	Earlier  string    `json:"earlier,omitempty"`
	Failures int       `json:"failures"`
	Last     time.Time `json:"last"`
	// Said and Refusal are the BMC's last answer, which is reported while it may not be asked again.
	Said    string        `json:"said,omitempty"`
	Refusal drift.Refusal `json:"refusal,omitempty"`
	// Held names a host that was on hold while the account was refused, until it has been tried after that hold.
	Held string `json:"held,omitempty"`
}

// New returns an empty journal.
func New(site string, epoch int) *Journal {
	return &Journal{
		Site:    Site{Version: Version, Name: site, Epoch: epoch},
		Records: Records{},
		Logins:  map[string]Logins{},
	}
}

// Clone returns a journal that can be changed without changing this one.
func (j *Journal) Clone() *Journal {
	return &Journal{Site: j.Site, Records: maps.Clone(j.Records), Logins: maps.Clone(j.Logins), Incomplete: j.Incomplete, sums: j.sums}
}

// Read returns the journal in a tree of the status branch.
func Read(tree fs.FS) (*Journal, error) {
	entries, err := fs.ReadDir(tree, Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrAbsent
	} else if err != nil {
		return nil, err
	}
	j := New("", 0)
	j.Site, j.sums = Site{}, map[string]uint64{}
	err = readJSON(tree, siteFile, &j.Site)
	switch {
	case j.Site.Version > Version:
		return nil, fmt.Errorf("%s has format %d, and this metalsync reads up to %d: upgrade it", siteFile, j.Site.Version, Version)
	case err != nil:
		return nil, err
	case j.Site.Version < 1 || j.Site.Epoch < 1:
		return nil, fmt.Errorf("%s has no version or epoch", siteFile)
	}
	for _, entry := range entries {
		switch path.Join(Dir, entry.Name()) {
		case loginsFile:
			err = readJSON(tree, loginsFile, &j.Logins)
		case recordsDir:
			err = j.readRecords(tree)
		}
		if err != nil {
			return nil, err
		}
	}
	j.Incomplete = j.Site.Version > 1 && j.Site.Check != total(j.sums)
	return j, nil
}

func (j *Journal) readRecords(tree fs.FS) error {
	return fs.WalkDir(tree, recordsDir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		j.sums[name] = checksum(name, data)
		var entries map[string]stored
		if err := decode(name, data, &entries); err != nil {
			return err
		}
		for key, entry := range entries {
			j.Records[key] = new(entry.record())
		}
		if j.Site.Version > 1 {
			return nil
		}
		return j.migrate(name, data)
	})
}

func readJSON(tree fs.FS, name string, into any) error {
	data, err := fs.ReadFile(tree, name)
	if err != nil {
		return err
	}
	return decode(name, data, into)
}

func decode(name string, data []byte, into any) error {
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		return fmt.Errorf("%s is damaged: it holds no JSON object", name)
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s is damaged: %w", name, err)
	}
	return nil
}

// shardOf numbers the file that holds a record.
func shardOf(key string) uint32 {
	hash := fnv.New32a()
	hash.Write([]byte(key))
	return hash.Sum32() % shards
}

func shardFile(shard uint32) string {
	return fmt.Sprintf("%s/%02x/%02x.json", recordsDir, shard/32, shard%32)
}

// Files returns the files that differ from those of an earlier journal, which may be nil.
// A nil value removes a file. It brings the journal's version and check up to those files.
func (j *Journal) Files(before *Journal) (map[string][]byte, error) {
	files := map[string][]byte{}
	if before == nil {
		before = &Journal{}
	}
	var err error
	if !maps.Equal(j.Logins, before.Logins) {
		if files[loginsFile], err = encodeLines(slices.Collect(maps.Keys(j.Logins)), func(key string) any { return j.Logins[key] }); err != nil {
			return nil, err
		}
	}
	sums := map[string]uint64{}
	maps.Copy(sums, before.sums)
	for shard, keys := range j.changedShards(before) {
		name := shardFile(shard)
		if files[name], err = encodeLines(keys, func(key string) any { return toStored(j.Records[key]) }); err != nil {
			return nil, err
		}
		sums[name] = checksum(name, files[name])
	}
	j.sums, j.Site.Check, j.Site.Version = sums, total(sums), Version
	if !reflect.DeepEqual(j.Site, before.Site) {
		if files[siteFile], err = json.MarshalIndent(j.Site, "", " "); err != nil {
			return nil, err
		}
		files[siteFile] = append(files[siteFile], '\n')
	}
	return files, nil
}

// checksum is zero for a file that does not exist.
func checksum(name string, data []byte) uint64 {
	if data == nil {
		return 0
	}
	hash := fnv.New64a()
	hash.Write([]byte(name))
	hash.Write(data)
	return hash.Sum64()
}

func total(sums map[string]uint64) (total uint64) {
	for _, sum := range sums {
		total += sum
	}
	return total
}

// Advances reports whether to go back to an earlier journal would forget something of a machine's
// disks or grants, a step that acted on it, or a write that could pass for a rival controller's.
func (j *Journal) Advances(before *Journal) bool {
	if before == nil || before.Site.Epoch != j.Site.Epoch {
		return true
	}
	for key := range j.mayDiffer(before) {
		record, kept := j.Records.Of(key), j.Records[key] != nil
		old, p := before.Records.Of(key), record.Pending
		begun := p != nil && (p.Risk != drift.Safe || old.Node.Fingerprint != "") && (old.Pending == nil || !old.Pending.At.Equal(p.At))
		if begun || record.Recovery.Open() && !old.Recovery.Open() || kept && !reflect.DeepEqual(&record.Disks, &old.Disks) {
			return true
		}
	}
	return false
}

// changedShards returns the keys of each file in which some record differs.
func (j *Journal) changedShards(before *Journal) map[uint32][]string {
	changed := map[uint32][]string{}
	for key := range j.mayDiffer(before) {
		if before.Site.Version < Version || !j.sameRecord(before, key) {
			changed[shardOf(key)] = nil
		}
	}
	if len(changed) == 0 {
		return nil
	}
	for key := range j.Records {
		shard := shardOf(key)
		if keys, ok := changed[shard]; ok {
			changed[shard] = append(keys, key)
		}
	}
	return changed
}

// encodeLines writes a JSON object with one entry a line, so that a diff shows whose it is.
func encodeLines(keys []string, entry func(key string) any) ([]byte, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	slices.Sort(keys)
	lines := make([]string, len(keys))
	for i, key := range keys {
		line, err := json.Marshal(map[string]any{key: entry(key)})
		if err != nil {
			return nil, fmt.Errorf("encode the journal entry %q: %w", key, err)
		}
		lines[i] = string(line[1 : len(line)-1])
	}
	return []byte("{\n" + strings.Join(lines, ",\n") + "\n}\n"), nil
}
