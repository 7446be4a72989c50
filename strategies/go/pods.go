package reseat

import (
	"iter"
	"slices"
	"time"

	hostMetrics "reseat.dev/reseat/internal/bindings/reseat_plugin_metrics"
	hostPods "reseat.dev/reseat/internal/bindings/reseat_plugin_pods"
	hostSurvey "reseat.dev/reseat/internal/bindings/reseat_plugin_survey"
	hostViews "reseat.dev/reseat/internal/bindings/reseat_plugin_views"
	wit "reseat.dev/reseat/internal/types"
)

// So many pods are read at a time, so that a large cluster's are never all in memory.
const batch = 2048

// Pods is a list of pods. Narrow it before you read them one by one. A method that returns a
// slice answers for each, in their order.
type Pods struct{ ids []uint32 }

// PodsOf makes a list.
func PodsOf(pods ...Pod) Pods { return Pods{each(pods, func(pod Pod) uint32 { return pod.id })} }

// Len is how many there are.
func (all Pods) Len() int { return len(all.ids) }

// All goes through them.
func (all Pods) All() iter.Seq[Pod] {
	return func(yield func(Pod) bool) {
		for ids := range slices.Chunk(all.ids, batch) {
			c := hostSurvey.Columns(ids)
			for i, id := range ids {
				pod := Pod{
					id, c.Namespaces[i], c.Nodes[i], c.Groups[i], c.Families[i],
					c.Created[i], c.Priorities[i], QoS(c.Qos[i]), c.States[i],
				}
				if !yield(pod) {
					return
				}
			}
		}
	}
}

// Slice reads them all.
func (all Pods) Slice() []Pod { return slices.Collect(all.All()) }

// having goes through the pods for which ask has a value.
func having[T any](all Pods, ask func(ids []uint32) []wit.Option[T]) iter.Seq2[Pod, T] {
	return func(yield func(Pod, T) bool) {
		for ids := range slices.Chunk(all.ids, batch) {
			var found Pods
			var values []T
			for i, maybe := range ask(ids) {
				if value, ok := maybe.Get(); ok {
					found.ids, values = append(found.ids, ids[i]), append(values, value)
				}
			}
			for i, pod := range found.Slice() {
				if !yield(pod, values[i]) {
					return
				}
			}
		}
	}
}

// Labelled goes through those that have the label, each with its value.
func (all Pods) Labelled(key string) iter.Seq2[Pod, string] {
	return having(all, func(ids []uint32) []wit.Option[string] { return hostPods.Label(ids, key) })
}

// Annotated is the same for an annotation that was asked for.
func (all Pods) Annotated(key string) iter.Seq2[Pod, string] {
	return having(all, func(ids []uint32) []wit.Option[string] { return hostPods.Annotation(ids, key) })
}

// InPhase are those in one of these phases.
func (all Pods) InPhase(phases ...string) Pods { return Pods{hostPods.InPhase(all.ids, phases)} }

// CreatedBefore are those that were created before this time.
func (all Pods) CreatedBefore(limit time.Time) Pods {
	return Pods{hostSurvey.CreatedBefore(all.ids, limit.Unix())}
}

// Terminating are those whose deletion has begun.
func (all Pods) Terminating() Pods { return Pods{hostSurvey.Terminating(all.ids)} }

// WithReason are those with one of these in status.reason or in a container's state.
func (all Pods) WithReason(reasons ...string) Pods {
	return Pods{hostPods.WithReason(all.ids, reasons)}
}

// Request is each one's effective request, or zero.
func (all Pods) Request(resource string) []int64 { return orZero(hostPods.Request(all.ids, resource)) }

// Restarts adds up those of each one's containers in these roles.
func (all Pods) Restarts(roles ...Role) []uint32 {
	return hostPods.Restarts(all.ids, each(roles, func(role Role) uint8 { return uint8(role) }))
}

// Usage is what metrics.k8s.io has measured, or nil.
func (all Pods) Usage(resource string) ([]*int64, error) {
	return measured(hostMetrics.PodUsage(all.ids, resource))
}

// PodField decodes a field that was asked for. A pod without it has the zero value.
func PodField[T any](all Pods, pointer string) ([]T, error) {
	return decode[T](orZero(hostPods.Field(all.ids, pointer)))
}

// PodView decodes each pod, cut down to the pointers of one [Setup.NeedPodView].
func PodView[T any](all Pods, pointers ...string) ([]T, error) {
	return decodeView[T](hostViews.OfPods(all.ids, pointers))
}
