package reseat

import (
	"slices"
	"sync"
	"time"

	hostCluster "reseat.dev/reseat/internal/bindings/reseat_plugin_cluster"
	hostCosts "reseat.dev/reseat/internal/bindings/reseat_plugin_costs"
	hostMetrics "reseat.dev/reseat/internal/bindings/reseat_plugin_metrics"
	hostNodes "reseat.dev/reseat/internal/bindings/reseat_plugin_nodes"
	hostPods "reseat.dev/reseat/internal/bindings/reseat_plugin_pods"
	hostReport "reseat.dev/reseat/internal/bindings/reseat_plugin_report"
	hostStore "reseat.dev/reseat/internal/bindings/reseat_plugin_store"
	hostSurvey "reseat.dev/reseat/internal/bindings/reseat_plugin_survey"
	wit "reseat.dev/reseat/internal/types"
)

// An instance lives for one call, so this never goes stale.
var now = sync.OnceValue(hostCluster.Now)

// Cluster is the cluster at one instant.
type Cluster struct{}

// Now is when the snapshot was taken. time.Now says the same.
func (Cluster) Now() time.Time { return time.Unix(now(), 0) }

// Pods are those to look at: within the plugin's `namespaces` and `labelSelector`, and not yet planned.
func (Cluster) Pods() Pods { return Pods{hostPods.InScope()} }

// AllPods has unscheduled ones too.
func (Cluster) AllPods() Pods { return Pods{hostPods.All()} }

// PendingPods wait for a node, and have no claim on one.
func (Cluster) PendingPods() Pods { return Pods{hostSurvey.Pending()} }

// Select finds pods by an index, planned ones too. Call it once for each workload.
func (Cluster) Select(selector Selector, namespaces ...Namespace) Pods {
	return Pods{hostPods.Select(each(namespaces, func(n Namespace) uint32 { return n.id }), selector)}
}

// Nodes are those that are Ready and match the policy's `nodeSelector`.
func (c Cluster) Nodes() Nodes {
	return slices.DeleteFunc(c.AllNodes(), func(node Node) bool { return !node.IsInScope() })
}

// AllNodes is every node.
func (Cluster) AllNodes() Nodes {
	return each(nodeRows(), func(row hostNodes.Node) Node { return Node{row.Id} })
}

// Objects decodes the parts of another kind that were asked for in Configure.
func Objects[T any](apiVersion, kind string) ([]T, error) {
	texts, err := unpack(hostCluster.Objects(apiVersion, kind))
	if err != nil {
		return nil, err
	}
	return decode[T](texts)
}

// Sample is one value of an instant query.
type Sample struct {
	Labels map[string]string
	Value  float64
}

// Prometheus answers a query that was asked for in Configure.
func (Cluster) Prometheus(query string) ([]Sample, error) {
	samples, err := unpack(hostMetrics.Prometheus(query))
	return each(samples, func(s hostMetrics.Sample) Sample { return Sample{toMap(s.Labels), s.Value} }), err
}

// Stored is what the plugin has stored in this profile.
func (Cluster) Stored() map[string]string { return toMap(hostStore.Entries()) }

// Store sets what the next cycle finds: at most 32 KiB. Only a `run` that may evict keeps it.
func (Cluster) Store(entries map[string]string) {
	pairs := make([]wit.Tuple2[string, string], 0, len(entries))
	for key, value := range entries {
		pairs = append(pairs, wit.Tuple2[string, string]{F0: key, F1: value})
	}
	hostStore.Replace(pairs)
}

// Note adds a sentence to the plan, such as why nothing was proposed.
func (Cluster) Note(text string) { hostReport.Note(text) }

// ReportUtilization says how these nodes were judged. With relative, the marks follow the mean.
func (Cluster) ReportUtilization(nodes Nodes, loads []Load, gauges []Gauge, relative bool) {
	hostReport.Utilization(nodes.ids(), each(loads, func(load Load) uint8 { return uint8(load) }), gauges, relative)
}

// ReportPrices gives the plan hourly prices that the plugin has read itself.
func (c Cluster) ReportPrices(prices map[Node]float64) {
	hostCosts.ReportPrices(each(c.AllNodes(), func(node Node) wit.Option[float64] {
		price, ok := prices[node]
		return option(price, ok)
	}))
}

// Namespace is one of the cluster's.
type Namespace struct{ id uint32 }

// Name is its name.
func (n Namespace) Name() string { return hostCluster.NamespaceNames([]uint32{n.id})[0] }

// Labels are its labels.
func (n Namespace) Labels() map[string]string { return toMap(hostCluster.NamespaceLabels(n.id)) }
