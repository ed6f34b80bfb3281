package offline_test

// example is a mistake, or something that looks like one, and what is said of it.
// The long suite sends each to an API server too, which must refuse just those with an error.
type example struct {
	name string
	// text is a request's spec, or edits of the Promise.
	text []string
	want []string
}

const (
	inSchema   = "spec.api.spec.versions[0].schema.openAPIV3Schema.properties[spec]"
	inServer   = "spec.workflows.resource.configure[0]"
	inSettings = "spec.workflows.resource.configure[1]"
	image      = "image: example.com/write:v1"
	nextLine   = "\n                "
)

func of(name string, text []string, want ...string) example { return example{name, text, want} }

func spec(text string) []string { return []string{text} }

func edits(oldNew ...string) []string { return oldNew }

var requestExamples = []example{
	of("no spec", spec("")),
	of("an empty spec", spec("spec:\n")),
	of("null for a field", spec("spec: {size: null, region: null}")),
	of("anything where the schema is open", spec("spec: {extra: {any: [1, {thing: 2}]}}")),
	of("a status", spec("status: {anything: 1}")),
	of("a typo", spec("spec:\n  sise: large"), "5 error spec.sise: unknown field; did you mean size?"),
	of("a typo in a list", spec("spec:\n  users:\n    - name: a\n    - name: b\n      amdin: true"), "8 error spec.users[1].amdin: unknown field; did you mean admin?"),
	of("a field that is indented too little", spec("size: large"), "4 error size: unknown field; did you mean spec.size?"),
	of("a field that is indented too much", spec("spec:\n  backup:\n    most: 2"), "6 error spec.backup.most: unknown field; did you mean spec.most?"),
	of("a field like no other", spec("spec: {backup: {colour: red}}"), "4 error spec.backup.colour: unknown field; the fields here are keep"),
	of("a typo of a choice", spec("spec: {size: lage}"), `4 error spec.size: "lage" is not supported; supported values: "small", "large"; did you mean large?`),
	of("a number out of range", spec("spec: {most: 11}"), "4 error spec.most: 11: should be less than or equal to 10"),
	of("a bare no, under a key with dots", spec("spec:\n  labels:\n    a: b\n    example.com/paid: no"), "7 error spec.labels.example.com/paid: must be a string, not a boolean; put it in quotes"),
	of("a mapping for a string", spec("spec: {region: {a: b}}"), "4 error spec.region: must be a string, not a mapping"),
	of("a fraction for a whole number", spec("spec: {backup: {keep: 0.5}}"), "4 error spec.backup.keep: must be a whole number"),
	of("a missing field", spec("spec:\n  users:\n    - admin: true"), "6 error spec.users[0].name: is required"),
	of("a repeated item", spec("spec:\n  users:\n    - name: a\n    - name: a"), "7 error spec.users[1]: repeats an earlier entry"),
	of("a rule that a default breaks", spec("spec:\n  least: 4"), "4 error spec: least must not exceed most"),
	of("a rule that trips over a wrong type", spec("spec: {least: one}"), "4 error spec.least: must be a whole number, not a string"),
	of("several mistakes", spec("spec:\n  least: 4\n  size: huge\n  regoin: x"), "4 error spec: least must", "6 error spec.size:", "7 error spec.regoin:"),
}

var promiseExamples = []example{
	of("nothing wrong", nil),
	of("a namespace, which the server drops", edits("name: database\n", "name: database\n  namespace: default\n")),
	of("a status schema, which is replaced", edits("                spec:\n", "                status: {type: nonsense}\n                spec:\n")),
	of("an unknown key in the API", edits("maximum: 10", "maximun: 10"), "30 warning "+inSchema+".properties[most].maximun: unknown field, which is ignored; did you mean maximum?"),
	of("an unknown key below items", edits("required: [name]", "requires: [name], required: [name]"), "41 warning "+inSchema+".properties[users].items.requires:"),
	of("an unknown field", edits("  workflows:", "  workflow:"), "42 error spec.workflow: unknown field; did you mean workflows?"),
	of("an unknown field of metadata", edits("name: database\n", "name: database\n  label: {}\n"), "5 error metadata.label: unknown field; did you mean labels?"),
	of("a version that is a number", edits("name: database\n", "name: database\n  labels: {kratix.io/promise-version: 1.5}\n"),
		"5 error metadata.labels[kratix.io/promise-version]: must be a string, not a number; put it in quotes"),
	of("a short interval", edits("name: database\n", "name: database\n  annotations:\n    kratix.io/reconciliation-interval: 5s\n"),
		"6 error metadata.annotations[kratix.io/reconciliation-interval]: the annotation"),
	of("a rule of the Promise's CRD", edits("  workflows:\n", "  workflows:\n    config: {reconciliationInterval: 5s}\n"), "43 error spec.workflows.config.reconciliationInterval:"),
	of("a cluster-wide API", edits("Namespaced", "Cluster"), "12 error spec.api.spec.scope: must be Namespaced"),
	of("a CRD's name that is not its plural's", edits("{name: databases.", "{name: dbs."), `9 error spec.api.metadata.name: "dbs.example.com": must be`),
	of("no storage version", edits("storage: true", "storage: false"), "14 error spec.api.spec.versions: must have exactly one version marked as storage"),
	of("a default of the wrong type", edits("default: 3", "default: three"), "30 error "+inSchema+".properties[most].default: must be a whole number"),
	of("required as a boolean", edits("{type: integer}", "{type: integer, required: true}"), "36 error "+inSchema+".properties[backup].properties[keep].required: must be a list, not a boolean"),
	of("a rule that does not compile", edits("== oldSelf", "== old"), "33 error "+inSchema+".properties[region].x-kubernetes-validations[0].rule: compilation failed"),
	of("a typo in a pipeline", edits(image, image+nextLine+"comand: [sh]"), "52 error "+inServer+".spec.containers[0].comand: unknown field; did you mean command?"),
	of("a number for a variable", edits(image, image+nextLine+"env: [{name: A, value: 1}]"), "52 error "+inServer+".spec.containers[0].env[0].value: must be a string"),
	of("a bad quantity", edits(image, image+nextLine+"resources: {limits: {cpu: lots}}"), "52 error "+inServer+`.spec.containers[0].resources.limits[cpu]: "lots"`),
	of("a request above its limit", edits(image, image+nextLine+"resources: {limits: {cpu: 1}, requests: {cpu: 2}}"), "52 error "+inServer+".spec.containers[0].resources.requests[cpu]:"),
	of("a mount of no volume", edits(image, image+nextLine+"volumeMounts: [{name: keys, mountPath: /keys}]"), "52 error "+inServer+".spec.containers[0].volumeMounts[0].name:"),
	of("a mount of the contract's volume", edits(image, image+nextLine+"volumeMounts: [{name: shared-output, mountPath: /out}]")),
	of("a mount on the contract's folder", edits(image, image+nextLine+"volumeMounts: [{name: shared-input, mountPath: /kratix/output}]"), "52 error "+inServer+".spec.containers[0].volumeMounts[0].mountPath:"),
	of("a volume with the contract's name", edits(image, image+"\n            volumes: [{name: shared-output, emptyDir: {}}]"), "52 error "+inServer+".spec.volumes[0].name:"),
	of("a value from two places", edits(image, image+nextLine+"env: [{name: A, value: a, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]"), "52 error "+inServer+".spec.containers[0].env[0].valueFrom:"),
	of("a pull policy in lower case", edits(image, image+nextLine+"imagePullPolicy: always"), "52 error "+inServer+`.spec.containers[0].imagePullPolicy: "always" is not supported`),
	of("two pipelines of one name", edits("{name: settings}", "{name: server}"), "54 error "+inSettings+".metadata.name: repeats an earlier entry"),
	of("a long pipeline name", edits("{name: server}", "{name: a-name-that-leaves-no-room-for-the-rest}"), "45 error "+inServer+`: "database-resource-configure-a-name`),
	of("a typo in an expression", edits("spec.size}", "spec.sise}"), "64 error "+inSettings+".spec.compose.resources[0].template.data[example.com/size]:"),
	of("a mistake in each part", edits("spec.size}", "spec.sise}", image, "image: ''", "  workflows:", "  dependencies:\n    - {a: 1}\n    - {b: 2}\n  workflows:"),
		"43 error spec.dependencies[0]:", "44 error spec.dependencies[1]:", "54 error "+inServer+".spec.containers[0].image: is required", "67 error "+inSettings),
	of("a mistake in the API and one in a pipeline", edits("Namespaced", "Cluster", image, "image: ''"), "12 error spec.api.spec.scope:", "51 error "+inServer),
	of("the API under its name of 2022", edits("  api:", "  xaasCrd:", "{name: databases.", "{name: dbs."), "6 warning spec.xaasCrd: the 2022 Promise format", "9 error spec.xaasCrd.metadata.name:"),
}
