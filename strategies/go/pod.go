package reseat

import (
	"math"
	"time"

	hostDevices "reseat.dev/reseat/internal/bindings/reseat_plugin_devices"
	hostHistory "reseat.dev/reseat/internal/bindings/reseat_plugin_history"
	hostPods "reseat.dev/reseat/internal/bindings/reseat_plugin_pods"
	hostSurvey "reseat.dev/reseat/internal/bindings/reseat_plugin_survey"
)

// Pod is one pod, as it was when it was read. What gives text asks the host, and the rest is free.
type Pod struct {
	id, namespace, node, group, family uint32
	created, priority                  int64
	qos                                QoS
	states                             uint8
}

func (p Pod) one() []uint32 { return []uint32{p.id} }

func toPod(id uint32) Pod { return Pods{[]uint32{id}}.Slice()[0] }

// Index is its position in [Cluster.AllPods], and tells it from every other.
func (p Pod) Index() int { return int(p.id) }

// Name is its name.
func (p Pod) Name() string { return hostPods.Name(p.id) }

// Namespace is its namespace.
func (p Pod) Namespace() Namespace { return Namespace{p.namespace} }

// String is namespace/name.
func (p Pod) String() string { return p.Namespace().Name() + "/" + p.Name() }

// Node is where it runs, or for a planned pod where its replacement is expected.
func (p Pod) Node() (Node, bool) { return Node{p.node}, p.node != math.MaxUint32 }

// Age is the time since its creation.
func (p Pod) Age() time.Duration { return time.Duration(now()-p.created) * time.Second }

// Priority is its priority, if it has one.
func (p Pod) Priority() (int32, bool) {
	if p.priority != int64(int32(p.priority)) {
		return 0, false
	}
	return int32(p.priority), true
}

// QoS is its class.
func (p Pod) QoS() QoS { return p.qos }

// IsReady is its condition Ready.
func (p Pod) IsReady() bool { return p.states&1 != 0 }

// IsFinished says whether it has succeeded or failed.
func (p Pod) IsFinished() bool { return p.states&2 != 0 }

// IsTerminating says whether it is being deleted.
func (p Pod) IsTerminating() bool { return p.states&4 != 0 }

// IsLive says whether it is neither of those.
func (p Pod) IsLive() bool { return !p.IsFinished() && !p.IsTerminating() }

// IsPlanned says whether it is in this cycle's plan by now.
func (p Pod) IsPlanned() bool { return hostPods.Get(p.one())[0].Planned }

// Group is equal for pods of the same template: ask about one, and reuse the answer.
func (p Pod) Group() uint32 { return p.group }

// Siblings is equal exactly for pods with the same namespace and owners, if it has an owner.
func (p Pod) Siblings() (uint32, bool) { return p.family, p.family != math.MaxUint32 }

// Phase is its phase.
func (p Pod) Phase() string { return hostPods.Phase(p.id) }

// Reason is status.reason, which is often empty.
func (p Pod) Reason() string { return hostPods.Reason(p.id) }

// Labels are its labels.
func (p Pod) Labels() map[string]string { return toMap(hostPods.Labels(p.id)) }

// Requests are its effective requests.
func (p Pod) Requests() map[string]int64 { return toMap(hostPods.Requests(p.id)) }

// Devices is how many of each driver's its own claims take.
func (p Pod) Devices() map[string]int64 { return toMap(hostDevices.OfPod(p.id)) }

// Owners are its owner references.
func (p Pod) Owners() []Owner { return hostPods.Owners(p.id) }

// Conditions are its conditions.
func (p Pod) Conditions() []Condition { return conditions(hostPods.Conditions(p.id)) }

// Containers has init and ephemeral ones too.
func (p Pod) Containers() []Container {
	return each(hostPods.Containers(p.id), func(c hostPods.Container) Container {
		return Container{c.Name, c.Image, Role(c.Role), int(c.Restarts), c.State, c.Reason, pointer(c.ExitCode)}
	})
}

// Replicas are those of its workload, if it has an owner.
func (p Pod) Replicas() (Replicas, bool) { return hostSurvey.WorkloadReplicas(p.one())[0].Get() }

// Gang is a set of pods that are of use only together.
type Gang struct {
	Name    string
	Waiting Pods
	// Needed is how many more must have room before it can start.
	Needed int
}

// Gang is its PodGroup, or else its Job.
func (p Pod) Gang() (Gang, bool) {
	gang, ok := hostSurvey.GangOf(p.id).Get()
	return Gang{gang.Name, Pods{gang.Waiting}, int(gang.Needed)}, ok
}

// PastEviction is one of an earlier cycle.
type PastEviction struct {
	At                  time.Time
	Pod, Node, Strategy string
	// Outcome is as in `reseat history -o json`. LandedOn is empty until the replacement has a node.
	Outcome, LandedOn string
}

// PastEvictions are those of its workload, the oldest first.
func (p Pod) PastEvictions() []PastEviction {
	return each(hostHistory.OfWorkload(p.id), func(e hostHistory.Eviction) PastEviction {
		return PastEviction{time.Unix(e.At, 0), e.Pod, e.Node, e.Strategy, e.Outcome, e.LandedOn.Some()}
	})
}
