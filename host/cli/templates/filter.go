// A filter for the reseat descheduler.
package main

import (
	"fmt"

	"reseat.dev/reseat"
)

// Args are the plugin's `args` in a policy.
type Args struct {
	Label string `json:"label" description:"Pods with this label stay."`
}

// Screen names those of pods that must stay.
func (args Args) Screen(_ reseat.Cluster, _ reseat.Stage, pods reseat.Pods) ([]reseat.Objection, error) {
	var objections []reseat.Objection
	for pod, value := range pods.Labelled(args.Label) {
		reason := fmt.Sprintf("it has the label %s=%s", args.Label, value)
		objections = append(objections, reseat.Objection{Pod: pod, Reason: reason})
	}
	return objections, nil
}

func init() {
	reseat.RegisterFilter(Args{}, reseat.About{Name: "PLUGIN_NAME", Summary: "Spares labelled pods"})
}

// The host calls the plugin, and never this.
func main() {}
