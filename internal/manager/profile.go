package manager

import (
	"fmt"
	"net/netip"
)

// ProfileVariable sets the profile address where flags are out of reach: in a sandbox, and across an upgrade.
const ProfileVariable = "TROTH_PROFILE_ADDRESS"

// checkProfileAddress keeps profiles off the network: they are served with no authentication, and taking one costs CPU.
func checkProfileAddress(address string) error {
	if parsed, err := netip.ParseAddrPort(address); address == "" || err == nil && parsed.Addr().IsLoopback() {
		return nil
	}
	return fmt.Errorf("the profile address %q is not a loopback IP address and a port; use one such as 127.0.0.1:6060, with kubectl port-forward", address)
}
