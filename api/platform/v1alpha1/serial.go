package v1alpha1

// SerialAnnotation is on a Work and its WorkPlacements. It holds a number that rises with each change of the output,
// then a dash and a hash of that output. Indexes repeat the number, so an agent can tell an older one.
const SerialAnnotation = "troth.dev/serial"
