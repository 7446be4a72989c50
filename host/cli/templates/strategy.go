// A strategy for the reseat descheduler.
package main

import (
	"fmt"
	"time"

	"reseat.dev/reseat"
)

// Args are the plugin's `args` in a policy.
type Args struct {
	Label       string `json:"label" description:"Only pods with this label are renewed."`
	MaxAgeHours int    `json:"maxAgeHours" description:"How old they may get."`
}

// Configure checks the arguments beyond their types.
func (args Args) Configure(setup *reseat.Setup) {
	if args.MaxAgeHours < 1 {
		setup.Refuse("maxAgeHours", "every pod would be too old", "use 1 or more")
	}
}

// Run proposes evictions, once a cycle.
func (args Args) Run(cluster reseat.Cluster, plan *reseat.Plan) error {
	limit := time.Duration(args.MaxAgeHours) * time.Hour
	for pod := range cluster.Pods().Labelled(args.Label) {
		if pod.Age() > limit {
			plan.Renew(pod, fmt.Sprintf("up for %dh, limit %dh", int(pod.Age().Hours()), args.MaxAgeHours))
		}
	}
	return nil
}

func init() {
	reseat.RegisterStrategy(Args{}, reseat.About{
		Name:    "PLUGIN_NAME",
		Summary: "Renews labelled pods that have been up too long",
	})
}

// The host calls the plugin, and never this.
func main() {}
