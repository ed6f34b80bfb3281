package bucket

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/troth-platform/troth/lib/store/internal/remote"
)

// renewalRetry is the wait after a renewal has failed, while the last credentials are still valid.
const renewalRetry = time.Minute

// ambient is the process's own AWS identity, from the first source that its environment names.
// It never falls back on another, or on anonymous access, which would hide the cause.
func ambient(transport *http.Transport) (*credentials.Credentials, error) {
	if os.Getenv("AWS_ACCESS_KEY_ID") != "" {
		if os.Getenv("AWS_SECRET_ACCESS_KEY") == "" {
			return nil, errors.New("authMethod IAM found AWS_ACCESS_KEY_ID without AWS_SECRET_ACCESS_KEY in the environment; set both, or neither")
		}
		return credentials.NewEnvAWS(), nil
	}
	source, err := newRole(transport)
	if err != nil {
		return nil, err
	}
	return credentials.New(source), nil
}

// role renews itself when four fifths of its time have passed. The Credentials around it serialise its calls.
type role struct {
	credentials.IAM
	name string
	last credentials.Value
}

func newRole(transport *http.Transport) (*role, error) {
	source := &role{}
	source.CurrentTime = time.Now
	// A proxy would ask for its own machine's identity.
	direct := transport.Clone()
	direct.Proxy = nil
	switch {
	case os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "":
		source.name, source.Endpoint, direct = "the service account's web identity", cmp.Or(os.Getenv("AWS_ENDPOINT_URL_STS"), os.Getenv("AWS_ENDPOINT_URL")), transport
	case os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")+os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != "":
		source.name = "the pod's identity"
	case strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true"):
		return nil, errors.New("authMethod IAM found no identity, and AWS_EC2_METADATA_DISABLED rules out the node's; give the service account a role")
	default:
		source.name, source.Endpoint = "the node's role", strings.TrimRight(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/")
	}
	// A redirect would send the pod's token on, in a header or in the body.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	source.Client = &http.Client{Transport: direct, Timeout: remote.AnswerTimeout, CheckRedirect: stay}
	return source, nil
}

// RetrieveWithCredContext rides out a failed renewal for as long as the last credentials are valid.
func (r *role) RetrieveWithCredContext(call *credentials.CredContext) (credentials.Value, error) {
	value, err := r.IAM.RetrieveWithCredContext(call)
	if err == nil && (value.AccessKeyID == "" || value.SecretAccessKey == "") {
		// They would be sent as no credentials at all.
		err = errNoKeys
	}
	if err == nil {
		r.last = value
		return value, nil
	}
	now := r.CurrentTime()
	left := r.last.Expiration.Sub(now)
	r.SetExpiration(now.Add(max(min(left, renewalRetry), -time.Second)), 0)
	if left > 0 {
		return r.last, nil
	}
	return credentials.Value{}, fmt.Errorf("authMethod IAM got no credentials from %s: %s", r.name, causeOf(err))
}

var errNoKeys = errors.New("the answer holds no keys; check the address in the environment")

// causeOf leaves out the service's own words, which may quote the token.
func causeOf(err error) string {
	if file, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return fmt.Sprintf("its token %s cannot be read (%v); check the pod's volumes", file.Path, file.Err)
	}
	if _, unreachable := errors.AsType[net.Error](err); unreachable || errors.Is(err, errNoKeys) {
		return remote.Explain(err).Error()
	}
	if answer, answered := errors.AsType[credentials.ErrorResponse](err); answered && answer.STSError.Code != "" {
		return fmt.Sprintf("STS answered %.64s; check the role and its trust policy", answer.STSError.Code)
	}
	return "it was refused; check the role and its trust policy"
}
