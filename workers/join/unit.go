package join

import (
	"fmt"
	"strings"

	"github.com/troth-platform/troth/lib/phrase"
)

// unitTemplate has no sandboxing, which would bind the operator's commands too.
const unitTemplate = `[Unit]
Description=Troth agent for the Destination %s
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
ExecStart=%s
Restart=always
RestartSec=5

[Install]
WantedBy=multi-user.target
`

func (m Machine) unit(destination string) []byte {
	home := "/etc/" + unitName(destination) + "/"
	lines := []string{programPath + " agent --mode directory"}
	for _, flag := range [][2]string{
		{"--dir", m.Dir}, {"--on-change", m.OnChange}, {"--health", m.Health},
		{"--config", home + configFile}, {"--platform-kubeconfig", home + kubeconfigFile},
	} {
		if flag[1] != "" {
			lines = append(lines, flag[0]+" "+unitWord(flag[1]))
		}
	}
	return fmt.Appendf(nil, unitTemplate, destination, strings.Join(lines, " \\\n  "))
}

// unitWord makes one argument of a command line, in which systemd expands nothing.
func unitWord(word string) string {
	if phrase.IsPlain(word) {
		return word
	}
	var quoted strings.Builder
	for _, b := range []byte(word) {
		switch {
		case b == '%' || b == '$':
			quoted.Write([]byte{b, b})
		case b == '"' || b == '\\':
			quoted.Write([]byte{'\\', b})
		case b == '\n':
			quoted.WriteString(`\n`)
		case b < ' ' || b > '~':
			fmt.Fprintf(&quoted, `\x%02x`, b)
		default:
			quoted.WriteByte(b)
		}
	}
	return `"` + quoted.String() + `"`
}
