// Package export_reseat_plugin_strategy is what the bindings call. The SDK fills it in.
package export_reseat_plugin_strategy

import "reseat.dev/reseat/internal/types"

// Run is the function of the interface.
var Run func(args string) types.Result[types.Unit, string]
