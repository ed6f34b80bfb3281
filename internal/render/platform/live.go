package platform

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Live is a Backend that passes calls on to a cluster, as the user. Every write is a dry run.
type Live struct {
	cluster client.Client
	sender  *http.Client
	server  *url.URL
}

// NewLive makes no request.
func NewLive(config *rest.Config, cluster client.Client) (*Live, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(config)
	sender := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return &Live{cluster: cluster, sender: sender, server: server}, err
}

// Serve implements Backend.
func (l *Live) Serve(w http.ResponseWriter, call Call) {
	target, query, body := l.server.JoinPath(call.URL.EscapedPath()), call.URL.Query(), io.Reader(call.Body)
	if call.Method != http.MethodGet {
		query.Set("dryRun", metav1.DryRunAll)
	}
	// The server takes a deletion's options from its body in place of the query, if it has one.
	if call.Method == http.MethodGet || call.Method == http.MethodDelete {
		body = nil
	}
	target.RawQuery = query.Encode()
	passed, err := http.NewRequestWithContext(call.Context(), call.Method, target.String(), body)
	if err != nil {
		refuse(w, err)
		return
	}
	for _, name := range []string{"Accept", "Content-Type"} {
		passed.Header[name] = call.Header[name]
	}
	answer, err := l.sender.Do(passed)
	if err != nil {
		refuse(w, apierrors.NewInternalError(errors.New("the platform cannot be reached")))
		return
	}
	defer answer.Body.Close()
	w.Header()["Content-Type"] = answer.Header["Content-Type"]
	w.WriteHeader(answer.StatusCode)
	_, _ = io.Copy(w, answer.Body) // The caller sees an answer that is cut short.
}

// Grants implements Backend.
func (l *Live) Grants(account types.NamespacedName, call Call) (bool, error) {
	info := call.Info
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: serviceaccount.MakeUsername(account.Namespace, account.Name), Groups: append(serviceaccount.MakeGroupNames(account.Namespace), user.AllAuthenticated),
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: info.Verb, Group: info.APIGroup, Resource: info.Resource, Subresource: info.Subresource, Namespace: info.Namespace, Name: info.Name,
		},
	}}
	err := l.cluster.Create(call.Context(), review)
	if apierrors.IsForbidden(err) {
		err = errors.New("you may not create SubjectAccessReviews; ask for that right, or preview as someone who has it")
	}
	return review.Status.Allowed, err
}

// Secret implements Backend.
func (l *Live) Secret(ctx context.Context, key types.NamespacedName) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	return secret, l.cluster.Get(ctx, key, secret)
}
