package pipelines

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

// Evaluator is a step that the manager works out itself: a composition or a hook. It is asked again whenever
// its owner, its Work or an answer may have changed, so equal input must give equal output.
type Evaluator interface {
	// Evaluate changes nothing in its input. After an error, what is published and the status stay as they are.
	Evaluate(ctx context.Context, input *Input) (*Evaluation, error)
}

// Input is what an Evaluator is given.
type Input struct {
	Owner Owner
	// Object is the request or Promise. A request's status has none of what the platform keeps there: only the fields
	// that steps have set, and the message and conditions that this step has.
	Object *unstructured.Unstructured
	// OwnFields are those top-level keys of the status that this step has set.
	OwnFields []string
	// Plural is the resource name of Object's kind.
	Plural string
	// Run changes each time that the workflow starts again, and is the same for all evaluations in between.
	Run string
	// Deleting is true once Object is being deleted. The step is then asked until it says Finalized.
	Deleting bool
	// DryRun is true when the output goes only to a dry-run Destination, which never answers.
	DryRun bool
	// Published is the step's last output, or nil if there is none.
	Published *Output
	Worker    Worker
	// Fresh fails if Object, which comes from a cache, is behind. It costs a call to the API server. Return its error as it is.
	Fresh func(context.Context) error
}

// Output is what an evaluated step publishes. All of it goes to one Destination, which is chosen
// even if there are only Observations.
type Output struct {
	Files map[string][]byte
	// MatchLabels and MatchExpressions are the step's own selector, if it has one.
	MatchLabels      map[string]string
	MatchExpressions []metav1.LabelSelectorRequirement
	Observations     []api.Observation
	// State is whatever the step needs to remember of these files. It is stored with them, in the clear, and not delivered.
	State string
}

// Worker is what is known of the worker that has a step's published output.
type Worker struct {
	// Destination is empty until one is chosen.
	Destination string
	// Answers has an entry for each published Observation, by its ID, as things stand since the agent acted on exactly
	// the published files. It is nil whenever that is not known: the files are on their way, or the agent is silent.
	Answers map[string]Answer
	// NoAgent is true when the Destination has none, so that no answer will come.
	NoAgent bool
	// Hopeless is true when a deletion should not wait for answers: there is no agent, no Destination, or it is abandoned.
	Hopeless bool
}

// Answer is an agent's reply to one Observation.
type Answer struct {
	// Kind is empty if the worker does not serve the type. There are then no objects.
	Kind       string
	Namespaced bool
	// Objects are those that exist, in order of namespace and name.
	Objects []Observed
	// Problem, if set, says why the objects are not known: they cannot be read, or are over the size limit.
	Problem string
}

// Observed is an object on a worker.
type Observed struct {
	// Object has the fields that were asked for. A Secret's data has only the SecretKeys, in base64.
	Object *unstructured.Unstructured
	// Healthy is the agent's verdict. One of the placement's own is healthy only once its published content is applied.
	Healthy bool
	// Applied is true of an object of the placement's own once its published content is applied, and of any other.
	Applied bool
}

// Evaluation is what an Evaluator returns. Its messages hold no time, counter or Secret value.
type Evaluation struct {
	// Output replaces what is published. nil leaves that as it is.
	Output *Output
	// Status replaces all that the step has set before. nil leaves that as it is.
	Status *StatusUpdate
	// Connection replaces the step's Secret; one with no Name removes it. nil leaves it as it is.
	Connection *Connection
	// Waiting says what keeps some of the output from being published or brought up to date.
	Waiting string
	// Unready says what is published and, by the step's own rules, not known to be ready.
	Unready string
	// Failure says what is wrong with a part of the step. Unlike an error, it lets the rest of this Evaluation count.
	Failure string
	// Removing says what has yet to be withdrawn, or to leave the worker. It holds up no later step.
	Removing string
	// Finalized lets a deletion go on to remove whatever is still published.
	Finalized bool
	// Again, if set, asks for another evaluation after this long.
	Again time.Duration
	// Stored, if set, is called once the output and the status are both saved.
	Stored func()
}

// Connection is a Secret to keep beside a request.
type Connection struct {
	Name string
	Data map[string][]byte
}

// TransientError is a failure that may pass unaided, such as a hook that is down.
type TransientError struct {
	Err error
	// After is when to evaluate again.
	After time.Duration
}

func (e *TransientError) Error() string { return e.Err.Error() }
func (e *TransientError) Unwrap() error { return e.Err }
