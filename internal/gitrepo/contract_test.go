package gitrepo

import (
	"errors"
	"fmt"
	"sync"
	"testing"
)

// newRemoteFunc makes an empty remote, and returns a way to open clients of it.
type newRemoteFunc func(t *testing.T) func() *Repo

func TestMemoryRemote(t *testing.T) {
	runContract(t, func(*testing.T) func() *Repo { return NewMemoryRemote().Open })
}

func TestLocalRemote(t *testing.T) {
	t.Setenv("PATH", "")
	runContract(t, func(t *testing.T) func() *Repo {
		dir := bareDir(t)
		return func() *Repo { return open(t, Options{URL: dir}) }
	})
}

// runContract holds every kind of remote to the same behaviour.
func runContract(t *testing.T, newRemote newRemoteFunc) {
	for name, test := range map[string]func(*testing.T, func() *Repo){
		"empty, then pushed to":  testFirstPush,
		"compare and swap":       testCompareAndSwap,
		"force push":             testForcePush,
		"one winner":             testOneWinner,
		"a branch that moves on": testBusyBranch,
		"shallow":                testShallow,
	} {
		t.Run(name, func(t *testing.T) { test(t, newRemote(t)) })
	}
}

func testFirstPush(t *testing.T, client func() *Repo) {
	writer, reader := client(), client()
	wantRefs(t, reader, nil)
	hosts := fleet(150)
	hosts["empty"], hosts["hosts.d/a b/é.yaml"] = "", "x"
	first := advance(t, writer, mainRef, "", hosts)
	wantRefs(t, reader, map[string]string{mainRef: first})

	requests := countRequests(reader)
	check(t, reader.Fetch(t.Context(), first, first))
	check(t, reader.Fetch(t.Context(), first))
	check(t, reader.FetchTip(t.Context(), first))
	if *requests != 1 {
		t.Errorf("%d requests for one commit", *requests)
	}
	wantFiles(t, reader, first, hosts)

	hosts["hosts/h000007.yaml"] += "  retry: again\n"
	second := advance(t, writer, mainRef, first, hosts)
	check(t, reader.Fetch(t.Context(), second))
	wantFiles(t, reader, second, hosts)
}

func testCompareAndSwap(t *testing.T, client func() *Repo) {
	r, ctx := client(), t.Context()
	first := advance(t, r, mainRef, "", files{"a": "1"})
	second := commit(t, r, first, files{"a": "2"})
	third := commit(t, r, second, files{"a": "3"})
	for _, ref := range []string{statusRef, "refs/tags/metalsync/first-use"} {
		wantIs(t, r.Push(ctx, ref, first, second), ErrRejected) // absent
		check(t, r.Push(ctx, ref, "", second))
		wantIs(t, r.Push(ctx, ref, "", second), ErrRejected) // there already
		check(t, r.Push(ctx, ref, second, first))
		wantIs(t, r.Push(ctx, ref, second, third), ErrRejected) // rewound, though it would fast-forward
		wantIs(t, r.Push(ctx, ref, second, ""), ErrRejected)
		wantRefs(t, r, map[string]string{mainRef: first, ref: first})
		check(t, r.Push(ctx, ref, first, ""))
	}
	wantRefs(t, r, map[string]string{mainRef: first})
	check(t, r.Push(ctx, "refs/heads/metalsync", "", first))
	wantText(t, r.Push(ctx, statusRef, "", first), "while refs/heads/metalsync exists")
}

func testForcePush(t *testing.T, client func() *Repo) {
	writer, reader, ctx := client(), client(), t.Context()
	first := advance(t, writer, mainRef, "", files{"a": "1"})
	check(t, reader.Fetch(ctx, first))
	missed := advance(t, writer, mainRef, first, files{"a": "2"})
	unrelated := commit(t, writer, "", files{"b": "1"})
	check(t, writer.Push(ctx, mainRef, missed, unrelated))

	wantIs(t, reader.Fetch(ctx, missed), ErrMoved)
	check(t, reader.Fetch(ctx, unrelated))
	wantFiles(t, reader, unrelated, files{"b": "1"})
	wantContains(t, reader, unrelated, first, false)
}

func testBusyBranch(t *testing.T, client func() *Repo) {
	writer, reader, ctx := client(), client(), t.Context()
	listed := advance(t, writer, mainRef, "", files{"a": "1"})
	second := advance(t, writer, mainRef, listed, files{"a": "2"})
	fetched, err := reader.FetchBranch(ctx, mainRef, listed)
	if check(t, err); fetched != second {
		t.Fatalf("fetched %s, and the branch is at %s", fetched, second)
	}
	wantFiles(t, reader, second, files{"a": "2"})

	third := advance(t, writer, mainRef, second, files{"a": "3"})
	check(t, reader.Fetch(ctx, second))
	wantFiles(t, reader, listed, files{"a": "1"})

	other := client()
	_, err = other.FetchBranch(ctx, mainRef, third)
	check(t, err)
	check(t, writer.Push(ctx, mainRef, third, commit(t, writer, "", files{"b": "1"})))
	wantIs(t, other.Fetch(ctx, third), ErrMoved)
}

func testOneWinner(t *testing.T, client func() *Repo) {
	shared, tip := client(), ""
	for round := range 2 { // to make the ref, then to move it
		commits, errs := make([]string, 4), make([]error, 4)
		var pushes []func()
		for i := range commits {
			r := shared
			if i >= 2 {
				r = client()
			}
			if tip != "" {
				check(t, r.FetchTip(t.Context(), tip))
			}
			commits[i] = commit(t, r, tip, files{"winner": fmt.Sprint(round, i)})
			pushes = append(pushes, func() { errs[i] = r.Push(t.Context(), statusRef, tip, commits[i]) })
		}
		var wg sync.WaitGroup
		for _, push := range pushes {
			wg.Go(push)
		}
		wg.Wait()

		var winners []string
		for i, err := range errs {
			if err == nil {
				winners = append(winners, commits[i])
			} else if !errors.Is(err, ErrRejected) {
				t.Errorf("a loser got %v", err)
			}
		}
		if len(winners) != 1 {
			t.Fatalf("%d winners", len(winners))
		}
		tip = winners[0]
		wantRefs(t, shared, map[string]string{statusRef: tip})
	}
}

func testShallow(t *testing.T, client func() *Repo) {
	writer, r, ctx := client(), client(), t.Context()
	first := commit(t, writer, "", files{"a": "1", "dir/kept": "k"})
	second := commit(t, writer, first, files{"a": "2"})
	check(t, writer.Push(ctx, statusRef, "", second))

	check(t, r.FetchTip(ctx, second))
	_, err := r.Tree(first)
	wantIs(t, err, ErrNotFetched)
	third := advance(t, r, statusRef, second, files{"a": "3"})
	_, err = r.Contains(third, commit(t, r, "", files{"unrelated": ""}))
	wantIs(t, err, ErrNotFetched)

	check(t, writer.Fetch(ctx, third))
	fifth := commit(t, writer, commit(t, writer, third, files{"a": "4"}), files{"a": "5"})
	check(t, writer.Push(ctx, statusRef, third, fifth))
	check(t, r.FetchTip(ctx, fifth))
	wantFiles(t, r, fifth, files{"a": "5", "dir/kept": "k"})

	// An ancestor of what a shallow client has must still be sent.
	other := client()
	check(t, other.FetchTip(ctx, fifth))
	check(t, writer.Push(ctx, mainRef, "", first))
	check(t, other.FetchTip(ctx, first))
	wantFiles(t, other, first, files{"a": "1", "dir/kept": "k"})

	check(t, r.Fetch(ctx, fifth))
	wantContains(t, r, fifth, first, true)
	wantFiles(t, r, first, files{"a": "1", "dir/kept": "k"})
}

func TestMemoryHookFailsBeforeOrAfter(t *testing.T) {
	outage := errors.New("outage")
	for _, done := range []bool{false, true} {
		m := NewMemoryRemote()
		r := m.Open()
		m.SetHook(func(e Event) error {
			if e == (Event{r, "push", mainRef, done}) {
				return outage
			}
			return nil
		})
		made := commit(t, r, "", files{"a": "1"})
		wantIs(t, r.Push(t.Context(), mainRef, "", made), outage)
		refs, err := r.Refs(t.Context())
		check(t, err)
		if moved := refs[mainRef] == made; moved != done {
			t.Errorf("failed with Done %v, and the ref moved: %v", done, moved)
		}
	}
}
