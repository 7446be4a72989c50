// Package export_reseat_plugin_plugin is what the bindings call. The SDK fills it in.
package export_reseat_plugin_plugin

import plugin "reseat.dev/reseat/internal/bindings/reseat_plugin_plugin"

// The functions of the interface.
var (
	Describe  = func() plugin.Description { panic("call RegisterStrategy or RegisterFilter from init") }
	Configure func(args string) []plugin.Problem
)
