package v1alpha1

// IncompatibleReason is that of AgentConnected while the agent shares no protocol with the manager.
const IncompatibleReason = "Incompatible"
