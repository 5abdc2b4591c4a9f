//go:build e2e

package main

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/forge/forgetest"
)

// The fake forge holds no Git data, so this file does to the repository what a real one would.

const approver = "approver"

func (s *busySite) openForge() {
	s.forge.SetAccess(approver, forgetest.Write)
	s.forge.Configure(func(f *forgetest.Settings) {
		f.Branch = func(name string) string { return s.site.repo.tip("refs/heads/" + name) }
	})
}

// publishHeads makes each open pull request follow its branch.
func (s *busySite) publishHeads() {
	for _, pull := range s.forge.Pulls() {
		head := s.site.repo.tip("refs/heads/" + pull.HeadBranch)
		if !pull.Open || head == "" || head == s.published[pull.Number] {
			continue
		}
		s.published[pull.Number] = head
		s.site.repo.git("update-ref", pullRef(pull.Number), head)
		if pull.Author == forgetest.Colleague {
			s.forge.Push(pull.Number, head)
		}
		s.send(s.forge.PullDelivery(s.url+"/webhook", webhookSecret, pull.Number))
	}
}

func (s *busySite) open(files map[string]string) (number int) {
	head := s.site.repo.commit("refs/heads/draft", mainRef, files)
	branch := "change-" + head
	s.site.repo.git("branch", "--move", "draft", branch)
	number = s.forge.Open(forgetest.Pull{Title: "Change a host", HeadBranch: branch, HeadCommit: head})
	s.publishHeads()
	return number
}

func (s *busySite) close(number int) {
	s.forge.Close(number)
	s.site.repo.git("update-ref", "-d", "refs/heads/"+s.forge.Pull(number).HeadBranch)
}

func (s *busySite) merge(number int) {
	s.publishHeads()
	repo, head := s.site.repo, s.published[number]
	merged := repo.git("commit-tree", "-m", "Merge a change", "-p", mainRef, "-p", head, repo.git("merge-tree", "--write-tree", mainRef, head))
	s.forge.SetMergeBase(number, repo.git("merge-base", mainRef, head))
	repo.git("update-ref", mainRef, merged)
	s.forge.Merge(number, merged)
	repo.git("update-ref", "-d", "refs/heads/"+s.forge.Pull(number).HeadBranch)
	s.send(s.forge.PushDelivery(s.url+"/webhook", webhookSecret, mainRef))
}

// ownPull returns the daemon's open pull request of a kind, such as "drift", if it has some words.
func (s *busySite) ownPull(kind, words string) (number int) {
	pulls := s.forge.Pulls()
	return 1 + slices.IndexFunc(pulls, func(p forgetest.Pull) bool {
		return p.Open && strings.HasSuffix(p.HeadBranch, "-"+kind) && strings.Contains(p.Body, words)
	})
}

// said returns the daemon's first comment after an ID that has some words.
func (s *busySite) said(number int, after int64, words string) string {
	for _, comment := range s.forge.Comments(number) {
		if comment.ID > after && comment.Author == forgetest.User && strings.Contains(comment.Body, words) {
			return comment.Body
		}
	}
	return ""
}

func (s *busySite) comment(number int, text string) (id int64) {
	s.forge.AddComment(number, forgetest.Colleague, text)
	comments := slices.DeleteFunc(s.forge.Comments(number), func(c forgetest.Comment) bool { return c.Author == forgetest.User })
	s.send(s.forge.CommentDelivery(s.url+"/webhook", webhookSecret, comments[len(comments)-1], true))
	return comments[len(comments)-1].ID
}
