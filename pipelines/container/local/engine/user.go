package engine

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
)

const maxAccountsBytes = 10 << 20

// The fields of /etc/passwd. /etc/group shares the first two.
const (
	nameField = 0
	idField   = 2
	gidField  = 3
	homeField = 5
)

type account struct{ uid, gid, home string }

// lookUpUser resolves USER or USER:GROUP in the image at root. A number needs no entry there.
func lookUpUser(root, spec string) (account, error) {
	user, group, _ := strings.Cut(spec, ":")
	found := account{uid: cmp.Or(user, "0"), gid: "0", home: "/"}
	if entry := findEntry(root, "/etc/passwd", found.uid); len(entry) > homeField {
		found = account{uid: entry[idField], gid: entry[gidField], home: cmp.Or(entry[homeField], "/")}
	}
	found.gid = cmp.Or(group, found.gid)
	if !isNumber(found.gid) {
		if entry := findEntry(root, "/etc/group", found.gid); entry != nil {
			found.gid = entry[idField]
		}
	}
	if !isNumber(found.uid) || !isNumber(found.gid) {
		return account{}, fmt.Errorf("the image's /etc/passwd and /etc/group do not define its user %q; give the image a numeric user, or set securityContext.runAsUser", spec)
	}
	return found, nil
}

func findEntry(root, file, key string) []string {
	path, err := securejoin.SecureJoin(root, file)
	if err != nil {
		return nil
	}
	if info, err := os.Stat(path); err != nil || info.Size() > maxAccountsBytes {
		return nil
	}
	content, _ := os.ReadFile(path)
	field := nameField
	if isNumber(key) {
		field = idField
	}
	for line := range strings.Lines(string(content)) {
		if entry := strings.Split(strings.TrimSpace(line), ":"); len(entry) > idField && entry[field] == key {
			return entry
		}
	}
	return nil
}

func isNumber(id string) bool {
	_, err := strconv.ParseUint(id, 10, 32)
	return err == nil
}
