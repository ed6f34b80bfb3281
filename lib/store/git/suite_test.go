package git

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/test/storeserver"
)

func TestGit(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Git state stores")
}

func opened(server *storeserver.Git) *Store {
	GinkgoHelper()
	s, err := Open(server.Spec, server.Secret)
	Expect(err).NotTo(HaveOccurred())
	return s
}

func file(path, content string) store.Change {
	return store.Change{Files: map[string][]byte{path: []byte(content)}, Summary: "Update " + path}
}

func write(s *Store, changes ...store.Change) store.Report {
	GinkgoHelper()
	report, err := s.Write(context.Background(), changes)
	Expect(err).NotTo(HaveOccurred())
	return report
}

func read(s *Store) map[string][]byte {
	GinkgoHelper()
	return readFolder(s, "")
}

func readFolder(s *Store, dir string) map[string][]byte {
	GinkgoHelper()
	snapshot, err := s.Snapshot(context.Background(), dir)
	Expect(err).NotTo(HaveOccurred())
	files := map[string][]byte{}
	for path := range snapshot.Files() {
		files[path], err = snapshot.Read(context.Background(), path)
		Expect(err).NotTo(HaveOccurred())
	}
	return files
}

func saying(text string) OmegaMatcher { return MatchError(ContainSubstring(text)) }
