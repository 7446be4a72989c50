package reseat

import (
	"iter"

	hostPlacement "reseat.dev/reseat/internal/bindings/reseat_plugin_placement"
	hostSurvey "reseat.dev/reseat/internal/bindings/reseat_plugin_survey"
	wit "reseat.dev/reseat/internal/types"
)

// NodeClass is equal for pods that get the same from Allowed, Tolerated and Preference.
func (p Pod) NodeClass() uint32 { return hostPlacement.NodeClass(p.id) }

// Allowed are those of nodes that meet its node selector and required node affinity.
func (p Pod) Allowed(nodes Nodes) Nodes { return toNodes(hostPlacement.Allowed(p.id, nodes.ids())) }

// Tolerated are those of nodes whose NoSchedule and NoExecute taints it tolerates.
func (p Pod) Tolerated(nodes Nodes) Nodes { return toNodes(hostPlacement.Tolerated(p.id, nodes.ids())) }

// Tolerates says whether it tolerates every one of these.
func (p Pod) Tolerates(taints ...Taint) bool { return hostPlacement.Tolerates(p.id, taints) }

// Preference is, for each node, the summed weights of the preferred terms that it matches.
func (p Pod) Preference(nodes Nodes) []int32 { return hostPlacement.Preference(p.id, nodes.ids()) }

// Misfit says why its replacement could not run there, or is empty if it could.
func (p Pod) Misfit(node Node) string { return hostPlacement.Misfit(p.id, node.id).Some() }

// FitsButForRoom are those of nodes that would take it if they had the room.
func (p Pod) FitsButForRoom(nodes Nodes) Nodes {
	return toNodes(hostSurvey.FitButForRoom(p.id, nodes.ids()))
}

// FitsWithItsGang is the same, if the rest of its gang had room too.
func (p Pod) FitsWithItsGang(nodes Nodes) Nodes {
	return toNodes(hostSurvey.FitWithItsGang(p.id, nodes.ids()))
}

// GathersOn says whether steering it there would bring all of its workload onto one node or into one zone.
func (p Pod) GathersOn(node Node) bool { return hostSurvey.Gathers(p.id, node.id) }

// Rival is a pod that runs where another's required anti-affinity forbids.
type Rival struct {
	Pod         Pod
	TopologyKey string
}

// WithRival goes through those that have a rival in scope.
func (all Pods) WithRival() iter.Seq2[Pod, Rival] {
	return having(all, func(ids []uint32) []wit.Option[Rival] {
		return each(hostSurvey.Rivals(ids), func(maybe wit.Option[hostSurvey.Rival]) wit.Option[Rival] {
			if rival, ok := maybe.Get(); ok {
				return wit.Some(Rival{toPod(rival.Pod), rival.TopologyKey})
			}
			return wit.None[Rival]()
		})
	})
}

// Skewed are those that exceed the maxSkew of a constraint of one of these kinds, such as DoNotSchedule.
func (all Pods) Skewed(kinds ...string) Pods { return Pods{hostSurvey.Skewed(all.ids, kinds)} }

// SpreadConstraint has its defaults filled in, and matchLabelKeys merged into the selector.
type SpreadConstraint struct {
	TopologyKey, WhenUnsatisfiable string
	// MinDomains is zero if it is not set.
	MaxSkew, MinDomains int
	// Selector is nil if it matches no pod.
	Selector                             *Selector
	HonorsNodeAffinity, HonorsNodeTaints bool
}

// SpreadConstraints are its topology spread constraints.
func (p Pod) SpreadConstraints() []SpreadConstraint {
	return each(hostPlacement.SpreadConstraints(p.id), func(c hostPlacement.SpreadConstraint) SpreadConstraint {
		return SpreadConstraint{
			c.TopologyKey, c.WhenUnsatisfiable, int(c.MaxSkew), int(c.MinDomains.Some()),
			(*Selector)(pointer(c.Selector)), c.HonorsNodeAffinity, c.HonorsNodeTaints,
		}
	})
}

// AffinityTerm is a term of pod affinity or, if it repels, of anti-affinity.
type AffinityTerm struct {
	Repels bool
	// Weight is zero for a required term.
	Weight      int
	TopologyKey string
	Namespaces  []Namespace
	// Selector is nil if it matches no pod.
	Selector *Selector
}

// AffinityTerms are its terms about other pods.
func (p Pod) AffinityTerms() []AffinityTerm {
	return each(hostPlacement.PodAffinityTerms(p.id), func(t hostPlacement.PodAffinityTerm) AffinityTerm {
		namespaces := each(t.Namespaces, func(id uint32) Namespace { return Namespace{id} })
		return AffinityTerm{t.Repels, int(t.Weight.Some()), t.TopologyKey, namespaces, (*Selector)(pointer(t.Selector))}
	})
}

// Rule is a kind of placement rule.
type Rule string

// The kinds of rule.
const (
	NodeSelector             Rule = "nodeSelector"
	TopologySpread           Rule = "topologySpread"
	RequiredNodeAffinity     Rule = "requiredNodeAffinity"
	PreferredNodeAffinity    Rule = "preferredNodeAffinity"
	RequiredPodAffinity      Rule = "requiredPodAffinity"
	PreferredPodAffinity     Rule = "preferredPodAffinity"
	RequiredPodAntiAffinity  Rule = "requiredPodAntiAffinity"
	PreferredPodAntiAffinity Rule = "preferredPodAntiAffinity"
)

// WithRule are those that have a rule of this kind.
func (all Pods) WithRule(rule Rule) Pods { return Pods{hostPlacement.WithRule(all.ids, string(rule))} }

// FitElsewhere are those that fit one of nodes other than their own.
func (all Pods) FitElsewhere(nodes Nodes) Pods {
	return Pods{hostPlacement.FitElsewhere(all.ids, nodes.ids())}
}
