package compose

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/pipelines"
)

// state is the order among published files, which outlives the composition that implied it. It is stored with them.
type state struct {
	// Needs has, for each file, the files that it refers to, or did until lately.
	Needs map[string][]string `json:"needs,omitempty"`
	// Leaving has the objects that have left such a file, and may still be on the worker.
	Leaving map[string][]departure `json:"leaving,omitempty"`
}

type departure struct {
	key
	APIVersion string `json:"apiVersion"`
}

// publication is a step's last output.
type publication struct {
	pipelines.Output
	state
	parsed map[string][]object
}

func readPublication(published *pipelines.Output) (*publication, error) {
	p := &publication{parsed: map[string][]object{}}
	if published != nil {
		p.Output = *published
	}
	if p.State != "" {
		if err := json.Unmarshal([]byte(p.State), &p.state); err != nil {
			return nil, fmt.Errorf("spec.stepState of its Work cannot be read: %w; remove that field", err)
		}
	}
	return p, nil
}

func (p *publication) has(file string) bool { return len(p.Files[file]) > 0 }

// recognise spares reading a file that holds just these objects.
func (p *publication) recognise(file string, objects []object) {
	if bytes.Equal(join(objects), p.Files[file]) {
		p.parsed[file] = objects
	}
}

// objects reads a file. One that containers wrote before the pipeline became a composition may hold anything, of which the objects count.
func (p *publication) objects(file string) []object {
	objects, read := p.parsed[file]
	if read {
		return objects
	}
	found, _ := manifest.Parse(map[string][]byte{file: p.Files[file]})
	for _, one := range found {
		if o, err := encode(one.Unstructured); err == nil {
			objects = append(objects, o)
		}
	}
	p.parsed[file] = objects
	return objects
}

func (p *publication) texts(file string) map[key]string {
	texts := map[key]string{}
	for _, o := range p.objects(file) {
		texts[o.key] = string(o.text)
	}
	return texts
}

func (p *publication) question(id string) (api.Observation, bool) {
	at := slices.IndexFunc(p.Observations, func(o api.Observation) bool { return o.ID == id })
	if at < 0 {
		return api.Observation{}, false
	}
	return p.Observations[at], true
}
