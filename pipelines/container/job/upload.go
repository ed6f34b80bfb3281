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

// ErrNotARun refuses a token.
var ErrNotARun = errors.New("the token is not that of a pipeline's pod")

// Uploads serves the route to which runners send their results. Until leading
// is closed it answers 503, and the runner tries again.
func (e *Executor) Uploads(leading <-chan struct{}) http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("POST "+runner.UploadPath, func(reply http.ResponseWriter, request *http.Request) {
		select {
		case <-leading:
		default:
			http.Error(reply, "this replica is not the leader", http.StatusServiceUnavailable)
			return
		}
		if code, err := e.receive(reply, request); err != nil {
			http.Error(reply, err.Error(), code)
			return
		}
		reply.WriteHeader(http.StatusNoContent)
	})
	return routes
}

func (e *Executor) receive(reply http.ResponseWriter, request *http.Request) (int, error) {
	ctx, cancel := context.WithTimeout(request.Context(), storeTimeout)
	defer cancel()
	ref, err := e.identify(ctx, strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "))
	if errors.Is(err, ErrNotARun) || apierrors.IsNotFound(err) {
		return http.StatusUnauthorized, ErrNotARun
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
	grow, leave, err := e.gate.enter(turn, e.tenantOf(ref))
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

// Admit gives a result that arrives in another way a place among the uploads. Call grow before it takes up more memory, and leave once it takes none.
func (e *Executor) Admit(ctx context.Context, tenant string) (grow func(size int64) error, leave func(), err error) {
	return e.gate.enter(ctx, tenant)
}

// PodOf gives the pod to which a token for audience is bound, and the name of its service account.
func (e *Executor) PodOf(ctx context.Context, token, audience string) (_ *corev1.Pod, account string, _ error) {
	if token == "" {
		return nil, "", ErrNotARun
	}
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{audience}}}
	if err := e.clients.Create(ctx, review); err != nil {
		return nil, "", err
	}
	user := review.Status.User
	account, isAccount := strings.CutPrefix(user.Username, "system:serviceaccount:")
	namespace, account, _ := strings.Cut(account, ":")
	if !review.Status.Authenticated || !slices.Contains(review.Status.Audiences, audience) || !isAccount || len(user.Extra[podNameExtra]) != 1 {
		return nil, "", ErrNotARun
	}
	var pod corev1.Pod
	if err := e.clients.Find(ctx, client.ObjectKey{Namespace: namespace, Name: user.Extra[podNameExtra][0]}, &pod); err != nil {
		return nil, "", err
	}
	if !slices.Contains(user.Extra[podUIDExtra], string(pod.UID)) {
		return nil, "", ErrNotARun
	}
	return &pod, account, nil
}

// identify follows a token to its pod, and the pod to its Job, so that a run speaks only for itself.
func (e *Executor) identify(ctx context.Context, token string) (pipelines.Ref, error) {
	pod, _, err := e.PodOf(ctx, token, uploadAudience)
	if err != nil {
		return pipelines.Ref{}, err
	}
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return pipelines.Ref{}, ErrNotARun
	}
	var job batchv1.Job
	if err := e.clients.Find(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: owner.Name}, &job); err != nil {
		return pipelines.Ref{}, err
	}
	ref, ours := refOf(&job)
	if !ours || job.UID != owner.UID {
		return pipelines.Ref{}, ErrNotARun
	}
	return ref, nil
}
