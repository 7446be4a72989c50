package reseat

import (
	"sync"
	"time"

	hostCosts "reseat.dev/reseat/internal/bindings/reseat_plugin_costs"
	hostDevices "reseat.dev/reseat/internal/bindings/reseat_plugin_devices"
	hostMetrics "reseat.dev/reseat/internal/bindings/reseat_plugin_metrics"
	hostNodes "reseat.dev/reseat/internal/bindings/reseat_plugin_nodes"
	hostPods "reseat.dev/reseat/internal/bindings/reseat_plugin_pods"
	hostSurvey "reseat.dev/reseat/internal/bindings/reseat_plugin_survey"
	hostViews "reseat.dev/reseat/internal/bindings/reseat_plugin_views"
	wit "reseat.dev/reseat/internal/types"
)

var nodeRows = sync.OnceValue(hostNodes.All)

// Node is one node. It can be a map's key.
type Node struct{ id uint32 }

// Index is its position in [Cluster.AllNodes].
func (n Node) Index() int { return int(n.id) }

// Name is its name.
func (n Node) Name() string { return hostNodes.Name(n.id) }

// Created is when it was made.
func (n Node) Created() time.Time { return time.Unix(nodeRows()[n.id].Created, 0) }

// IsReady is its condition Ready.
func (n Node) IsReady() bool { return nodeRows()[n.id].Ready }

// IsCordoned says whether it is unschedulable.
func (n Node) IsCordoned() bool { return nodeRows()[n.id].Unschedulable }

// IsInScope says whether it is Ready and matches the policy's `nodeSelector`.
func (n Node) IsInScope() bool { return nodeRows()[n.id].InScope }

// Labels are its labels.
func (n Node) Labels() map[string]string { return toMap(hostNodes.Labels(n.id)) }

// Taints are its taints, without reseat's own.
func (n Node) Taints() []Taint { return hostNodes.Taints(n.id) }

// Conditions are its conditions.
func (n Node) Conditions() []Condition { return conditions(hostNodes.Conditions(n.id)) }

// Pods are those bound to it that are not planned.
func (n Node) Pods() Pods { return Pods{hostPods.OnNode(n.id)} }

// Holders are those that keep it in use. DaemonSet, static, finished and terminating pods do not.
func (n Node) Holders() Pods { return Pods{hostSurvey.Holders(n.id)} }

// ReportPin tells the plan why it was not emptied. The pod that is the cause may be nil.
func (n Node) ReportPin(cause *Pod, why string) {
	pod := wit.None[uint32]()
	if cause != nil {
		pod = wit.Some(cause.id)
	}
	hostCosts.ReportPin(n.id, pod, why)
}

// Nodes is a list of nodes. A method that returns a slice answers for each, in their order.
type Nodes []Node

func toNodes(ids []uint32) Nodes { return each(ids, func(id uint32) Node { return Node{id} }) }

func (all Nodes) ids() []uint32 { return each(all, func(node Node) uint32 { return node.id }) }

// Matching are those that the selector matches.
func (all Nodes) Matching(selector Selector) Nodes {
	return toNodes(hostNodes.Matching(all.ids(), selector))
}

// Open are those that are not being emptied, not held for a Pending pod, and not too new for a steered one.
func (all Nodes) Open() Nodes { return toNodes(hostSurvey.OpenNodes(all.ids())) }

// Emptied are those that reseat has emptied, and that still have its taint.
func (all Nodes) Emptied() Nodes { return toNodes(hostSurvey.EmptiedNodes(all.ids())) }

// Label is each one's value, or nil.
func (all Nodes) Label(key string) []*string { return each(hostNodes.Label(all.ids(), key), pointer) }

// Allocatable is zero for a node that lists none.
func (all Nodes) Allocatable(resource string) []int64 {
	return orZero(hostNodes.Allocatable(all.ids(), resource))
}

// Requested is what each one's pods ask for, as the plan so far leaves it.
func (all Nodes) Requested(resource string) []int64 { return hostNodes.Requested(all.ids(), resource) }

// Usage is what metrics.k8s.io has measured, or nil.
func (all Nodes) Usage(resource string) ([]*int64, error) {
	return measured(hostMetrics.NodeUsage(all.ids(), resource))
}

// Devices counts those of one driver of Dynamic Resource Allocation.
func (all Nodes) Devices(driver string) []Count { return hostDevices.OnNodes(all.ids(), driver) }

// GPUs counts them as extended resources or as devices.
func (all Nodes) GPUs() []Count { return hostDevices.Gpus(all.ids()) }

// WhyKept says why no autoscaler would remove each once it is empty, or is empty.
func (all Nodes) WhyKept() []string { return orZero(hostSurvey.WhyKept(all.ids())) }

// Prices has the hourly price of each node to which `reseat.prices` gives one.
func (all Nodes) Prices() (map[Node]float64, error) {
	found, err := unpack(hostCosts.Prices(all.ids()))
	prices := map[Node]float64{}
	for i, maybe := range found.Some() {
		if price, ok := maybe.Get(); ok {
			prices[all[i]] = price
		}
	}
	return prices, err
}

// NodeField decodes a field that was asked for. A node without it has the zero value.
func NodeField[T any](all Nodes, pointer string) ([]T, error) {
	return decode[T](orZero(hostNodes.Field(all.ids(), pointer)))
}

// NodeView decodes each node, cut down to the pointers of one [Setup.NeedNodeView].
func NodeView[T any](all Nodes, pointers ...string) ([]T, error) {
	return decodeView[T](hostViews.OfNodes(all.ids(), pointers))
}
