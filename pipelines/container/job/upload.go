package job

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/pipelines/runner"
)

const (
	podNameExtra = "authentication.kubernetes.io/pod-name"
	podUIDExtra  = "authentication.kubernetes.io/pod-uid"

	// turnTimeout bounds the wait for the gate, after which the runner sends its result again.
	turnTimeout = 30 * time.Second
	// storeTimeout bounds an upload from its first byte until it is stored.
	storeTimeout = 2 * time.Minute
)

var errNotARun = errors.New("the token is not that of a pipeline's pod")

// Uploads serves the route to which runners send their results. Until leading
// is closed it answers 503, and the runner tries again.
func (e *Executor) Uploads(leading <-chan struct{}) http.Handler {
	routes, gate := http.NewServeMux(), newGate()
	routes.HandleFunc("POST "+runner.UploadPath, func(reply http.ResponseWriter, request *http.Request) {
		select {
		case <-leading:
		default:
			http.Error(reply, "this replica is not the leader", http.StatusServiceUnavailable)
			return
		}
		if code, err := e.receive(reply, request, gate); err != nil {
			http.Error(reply, err.Error(), code)
			return
		}
		reply.WriteHeader(http.StatusNoContent)
	})
	return routes
}

func (e *Executor) receive(reply http.ResponseWriter, request *http.Request, gate gate) (int, error) {
	ctx, cancel := context.WithTimeout(request.Context(), storeTimeout)
	defer cancel()
	ref, err := e.identify(ctx, strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "))
	if errors.Is(err, errNotARun) || apierrors.IsNotFound(err) {
		return http.StatusUnauthorized, errNotARun
	}
	if err != nil {
		return http.StatusServiceUnavailable, fmt.Errorf("checking the token: %w", err)
	}
	// A sender that stalls must not keep its place.
	deadline, _ := ctx.Deadline()
	_ = http.NewResponseController(reply).SetReadDeadline(deadline)
	e.uploading.Set(ref, deadline, storeTimeout+uploadPatience)
	turn, endTurn := context.WithTimeout(ctx, turnTimeout)
	defer endTurn()
	grow, leave, err := gate.enter(turn, e.tenantOf(ref))
	if err != nil {
		return http.StatusServiceUnavailable, err
	}
	defer leave()
	result, err := bundle.ReadAdmitted(request.Body, grow)
	if errors.Is(err, errBusy) {
		return http.StatusServiceUnavailable, err
	}
	if err != nil {
		return http.StatusBadRequest, fmt.Errorf("reading the result: %w", err)
	}
	return http.StatusServiceUnavailable, e.sink.Deliver(ctx, ref, result)
}

// tenantOf gives the request's namespace, since many may share the one that their pipelines run in. But anyone's Job can name any request.
func (e *Executor) tenantOf(ref pipelines.Ref) string {
	if _, genuine := e.followed.Get(ref); genuine {
		return ref.Owner.Namespace
	}
	return ref.Namespace
}

// identify follows a token to its pod, and the pod to its Job, so that a run speaks only for itself.
func (e *Executor) identify(ctx context.Context, token string) (pipelines.Ref, error) {
	if token == "" {
		return pipelines.Ref{}, errNotARun
	}
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{audience}}}
	if err := e.clients.Create(ctx, review); err != nil {
		return pipelines.Ref{}, err
	}
	user := review.Status.User
	account, isAccount := strings.CutPrefix(user.Username, "system:serviceaccount:")
	namespace, _, _ := strings.Cut(account, ":")
	if !review.Status.Authenticated || !slices.Contains(review.Status.Audiences, audience) || !isAccount || len(user.Extra[podNameExtra]) != 1 {
		return pipelines.Ref{}, errNotARun
	}

	var pod corev1.Pod
	if err := e.clients.Find(ctx, client.ObjectKey{Namespace: namespace, Name: user.Extra[podNameExtra][0]}, &pod); err != nil {
		return pipelines.Ref{}, err
	}
	owner := metav1.GetControllerOf(&pod)
	if owner == nil || !slices.Contains(user.Extra[podUIDExtra], string(pod.UID)) {
		return pipelines.Ref{}, errNotARun
	}
	var job batchv1.Job
	if err := e.clients.Find(ctx, client.ObjectKey{Namespace: namespace, Name: owner.Name}, &job); err != nil {
		return pipelines.Ref{}, err
	}
	ref, ours := refOf(&job)
	if !ours || job.UID != owner.UID {
		return pipelines.Ref{}, errNotARun
	}
	return ref, nil
}
