package reseat

import (
	hostHistory "reseat.dev/reseat/internal/bindings/reseat_plugin_history"
	hostNeeds "reseat.dev/reseat/internal/bindings/reseat_plugin_needs"
	hostPlugin "reseat.dev/reseat/internal/bindings/reseat_plugin_plugin"
	hostStore "reseat.dev/reseat/internal/bindings/reseat_plugin_store"
	hostTraits "reseat.dev/reseat/internal/bindings/reseat_plugin_traits"
	hostUsage "reseat.dev/reseat/internal/bindings/reseat_plugin_usage"
	hostViews "reseat.dev/reseat/internal/bindings/reseat_plugin_views"
)

// Trait is one thing that the host may assume of a plugin. wit/plugin.wit says what follows from each.
type Trait string

// The traits.
const (
	Packs                   Trait = "packs"
	Spreads                 Trait = "spreads"
	ProposesGroups          Trait = "proposes-groups"
	FillsIdleNodes          Trait = "fills-idle-nodes"
	RelievesHotNodes        Trait = "relieves-hot-nodes"
	MakesRoom               Trait = "makes-room"
	JudgesEachWorkloadAlone Trait = "judges-each-workload-alone"
	NeedsFit                Trait = "needs-fit"
	IgnoresFit              Trait = "ignores-fit"
	HoldsMigrations         Trait = "holds-migrations"
)

// Unit is what `reseat simulate` counts as one violation.
type Unit string

// The units.
const (
	ByPod      Unit = "pod"
	ByWorkload Unit = "workload"
	ByNode     Unit = "node"
	ByGroup    Unit = "group"
)

// Setup collects faults in the arguments, and requests that the policy must grant.
type Setup struct{ problems []hostPlugin.Problem }

// Refuse refuses the policy. The path leads from `args` to the field, and fix says what to write.
func (s *Setup) Refuse(path, cause, fix string) {
	s.problems = append(s.problems, hostPlugin.Problem{Path: path, Cause: cause, Mend: fix})
}

// Declare is for traits that depend on the arguments. The others go in [About].
func (*Setup) Declare(traits ...Trait) {
	for _, trait := range traits {
		hostTraits.Declare(string(trait))
	}
}

// CountViolations sets the unit. Without it, the host goes by what the strategy does.
func (*Setup) CountViolations(unit Unit) { hostTraits.ViolationUnit(string(unit)) }

// NeedPodField is for [PodField]. It takes a JSON Pointer, in which * is every element.
func (*Setup) NeedPodField(pointer string) { hostNeeds.PodField(pointer) }

// NeedNodeField is for [NodeField].
func (*Setup) NeedNodeField(pointer string) { hostNeeds.NodeField(pointer) }

// NeedPodView is for [PodView].
func (*Setup) NeedPodView(pointers ...string) { hostViews.NeedPods(pointers) }

// NeedNodeView is for [NodeView].
func (*Setup) NeedNodeView(pointers ...string) { hostViews.NeedNodes(pointers) }

// NeedPodAnnotation is for [Pods.Annotated].
func (*Setup) NeedPodAnnotation(key string) { hostNeeds.PodAnnotation(key) }

// NeedObjects is for [Objects].
func (*Setup) NeedObjects(apiVersion, kind string, pointers ...string) {
	hostNeeds.Objects(apiVersion, kind, pointers)
}

// NeedMeasuredUsage is for [Nodes.Usage] and [Pods.Usage].
func (*Setup) NeedMeasuredUsage() { hostNeeds.MeasuredUsage() }

// NeedForecast is for [Cluster.Forecast] and [Pod.UsageHistory].
func (*Setup) NeedForecast() { hostUsage.Need() }

// NeedPrometheus is for [Cluster.Prometheus].
func (*Setup) NeedPrometheus(query string) { hostNeeds.Prometheus(query) }

// NeedStore is for [Cluster.Stored] and [Cluster.Store].
func (*Setup) NeedStore() { hostStore.Need() }

// NeedPastEvictions is for [Pod.PastEvictions].
func (*Setup) NeedPastEvictions() { hostHistory.Need() }
