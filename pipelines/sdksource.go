package pipelines

import "embed"

// SDKSource holds the folder sdk, for copying into a pipeline's own module. It is embedded here to keep it out of that package's API.
//
//go:embed sdk/*.go
var SDKSource embed.FS
