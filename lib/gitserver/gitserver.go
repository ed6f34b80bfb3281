// Package gitserver serves one bare repository over Git's smart HTTP protocol,
// using the git program. The user's own Git configuration plays no part.
package gitserver

import (
	"bytes"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/http/cgi" //nolint:gosec // Go has refused the Proxy header that this warns of since 1.6.3.
	"os"
	"os/exec"
	"path/filepath"
)

// isolation keeps hooks, templates and defaults of the user and the system away from the repository.
func isolation() []string {
	return []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
}

// Init makes a bare repository whose HEAD is branch. It leaves an existing repository alone.
func Init(ctx context.Context, gitPath, repoDir, branch string) error {
	if exists(filepath.Join(repoDir, "HEAD")) && exists(filepath.Join(repoDir, "objects")) {
		return nil
	}
	cmd := exec.CommandContext(ctx, gitPath, "init", "--quiet", "--bare", "--template=", "--initial-branch="+branch, "--", repoDir)
	cmd.Env = isolation()
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("create the Git repository %s: %w: %s", repoDir, err, bytes.TrimSpace(output))
	}
	config, err := os.OpenFile(filepath.Join(repoDir, "config"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	// These let a client fetch part of a commit.
	_, err = config.WriteString("[uploadpack]\n\tallowFilter = true\n\tallowAnySHA1InWant = true\n")
	return errors.Join(err, config.Close())
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Handler lets one user fetch from and push to the repository, at /<base name of repoDir>.
func Handler(gitPath, repoDir, username, password string) http.Handler {
	// The program runs in another folder, where relative paths mean something else.
	gitPath, gitErr := exec.LookPath(gitPath)
	if gitErr == nil {
		gitPath, gitErr = filepath.Abs(gitPath)
	}
	repoDir, dirErr := filepath.Abs(repoDir)
	root := "/" + filepath.Base(repoDir)
	backend := &cgi.Handler{
		Path: gitPath,
		Args: []string{"http-backend"},
		Root: root,
		Dir:  repoDir,
		// Git accepts pushes only when it is told of a user.
		Env: append(isolation(), "GIT_PROJECT_ROOT="+repoDir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER="+username),
	}

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		gotUser, gotPassword, _ := r.BasicAuth()
		if subtle.ConstantTimeCompare([]byte(gotUser+":"+gotPassword), []byte(username+":"+password)) != 1 {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			http.Error(w, "wrong username or password", http.StatusUnauthorized)
			return
		}
		switch r.URL.Path {
		case root + "/info/refs", root + "/git-upload-pack", root + "/git-receive-pack":
		default:
			http.NotFound(w, r)
			return
		}
		if err := errors.Join(gitErr, dirErr); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		// Git starts its answer before it has read a push. HTTP/2 needs no leave for that, and refuses to give it.
		_ = http.NewResponseController(w).EnableFullDuplex()
		// Large pushes are chunked, which cgi refuses although git reads a body of unknown length to its end.
		r = r.Clone(r.Context())
		r.TransferEncoding = nil
		r.Header.Del("Authorization")
		backend.ServeHTTP(w, r)
	})
}
