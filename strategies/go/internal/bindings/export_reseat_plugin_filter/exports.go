// Package export_reseat_plugin_filter is what the bindings call. The SDK fills it in.
package export_reseat_plugin_filter

import (
	filter "reseat.dev/reseat/internal/bindings/reseat_plugin_filter"
	"reseat.dev/reseat/internal/types"
)

// Screen is the function of the interface.
var Screen func(args, point string, pods []uint32) types.Result[[]filter.Objection, string]
