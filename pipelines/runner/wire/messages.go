// Package wire is what the manager, a warm pod's conductor and its steps say to each other.
//
// The conductor dials the manager and keeps the connection, so a run is handed over in one write. It holds each run until it
// is told to drop it, and after it has dialled again says nothing of one until the manager has given it that run once more.
package wire

import "time"

// How a conductor reaches the manager.
const (
	// Path is the manager's route.
	Path = "/v1/warm"
	// Protocol is what the connection is upgraded to.
	Protocol = "troth-warm/1"
)

// What a warm pod's containers share.
const (
	// Dir holds Program and Socket. Only Troth's own containers can write there.
	Dir = "/.troth"
	// Program is troth-runner's copy.
	Program = Dir + "/troth-runner"
	// Socket is where steps dial the conductor. It goes before the first run.
	Socket = Dir + "/conductor"
)

// The variables through which the kubelet tells a step what only it knows. No run sees them.
const (
	// VariablePrefix starts them all.
	VariablePrefix = "TROTH_WARM_"
	// ValuePrefix and a number hold the value of a valueFrom.
	ValuePrefix = VariablePrefix + "VALUE_"
	// ReferencePrefix and NAME hold $(NAME) as the kubelet expands it, which is from envFrom and Services but not from the image.
	ReferencePrefix = VariablePrefix + "REFERENCE_"
)

// MaxHeld is how many runs a pod holds at once: one that it runs, and those whose results are being stored.
const MaxHeld = 32

// Order is from the manager to a conductor. One field is set.
type Order struct {
	// Run answers a Report of Free. The body is object.yaml.
	Run *Run `json:"run,omitempty"`
	// Resume gives the pod a run that it holds. It sends the outcome, if there is one.
	Resume string `json:"resume,omitempty"`
	// Retry starts a run's failed container again, on the folders as they are.
	Retry string `json:"retry,omitempty"`
	// Drop ends a run and forgets it.
	Drop string `json:"drop,omitempty"`
	// Quit ends the pod.
	Quit bool `json:"quit,omitempty"`
}

// Name tells a run from all others.
type Name struct {
	ID string `json:"id"`
	// Subject is the request's namespace/name, or the Promise's name.
	Subject string `json:"subject"`
}

// LogPrefix starts each line that the run's containers log.
func (n Name) LogPrefix() string { return "[" + n.Subject + " " + n.ID + "] " }

// Run is a run as a pod gets it.
type Run struct {
	Name
	// Commands has one for each step.
	Commands []Command `json:"commands"`
	// SkipOutput is true in a delete workflow.
	SkipOutput bool `json:"skipOutput,omitempty"`
	// Timeout bounds each try.
	Timeout time.Duration `json:"timeout"`
	// Failures counts the tries that have failed before.
	Failures int `json:"failures,omitempty"`
}

// Command is what one container runs.
type Command struct {
	// Image is the part of the command line that comes from the image. Words follow it, and are expanded.
	Image []string   `json:"image,omitempty"`
	Words []string   `json:"words,omitempty"`
	Env   []Variable `json:"env,omitempty"`
}

// Variable is an entry of a container's env.
type Variable struct {
	Name string `json:"name"`
	// Value is expanded.
	Value string `json:"value,omitempty"`
	// From, if set, names the step's own variable that holds the value. An optional one may be missing.
	From string `json:"from,omitempty"`
}

// Report is from a conductor to the manager.
type Report struct {
	// Held, in the first of a connection, lists the runs that the pod holds.
	Held []Name `json:"held,omitempty"`
	// Free asks for one run.
	Free bool `json:"free,omitempty"`
	// Spent says that the pod takes no more runs.
	Spent bool `json:"spent,omitempty"`
	// Outcome is that of a try. If it has no Failure, the body is the packed bundle.
	Outcome *Outcome `json:"outcome,omitempty"`
}

// Outcome is how a try ended.
type Outcome struct {
	ID      string        `json:"id"`
	Took    time.Duration `json:"took"`
	Failure *Failure      `json:"failure,omitempty"`
}

// Failure is that of one container.
type Failure struct {
	Step     int    `json:"step"`
	Code     int    `json:"code"`
	Log      string `json:"log,omitempty"`
	TimedOut bool   `json:"timedOut,omitempty"`
	// Count includes this one. The pod keeps it, so that it outlasts a manager.
	Count int `json:"count"`
}

// Task is from a conductor to a step, which answers Command and Clean with Done.
type Task struct {
	Command   *Command `json:"command,omitempty"`
	LogPrefix string   `json:"logPrefix,omitempty"`
	// Stop ends the command, if it still runs.
	Stop bool `json:"stop,omitempty"`
	// Clean puts the step's folders back as they were.
	Clean bool `json:"clean,omitempty"`
}

// Done is from a step to its conductor.
type Done struct {
	// Step, in the first of a connection, is its place in the pipeline.
	Step int `json:"step,omitempty"`
	Code int `json:"code,omitempty"`
	// Log is a command's termination message or the end of its log, or why cleaning failed.
	Log string `json:"log,omitempty"`
	// Logged is how many bytes the step has logged in all.
	Logged int64 `json:"logged,omitempty"`
}
