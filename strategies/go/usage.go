package reseat

import (
	hostUsage "reseat.dev/reseat/internal/bindings/reseat_plugin_usage"
)

// Day is expected usage, in millicores and mebibytes.
type Day struct {
	// CPUNow is of this moment, a spike included.
	CPUNow int64
	// CPU has the level that has lasted, the rest of this hour, and each of the next 23.
	CPU                   [25]int64
	MemoryNow, MemoryPeak int64
}

func toDay(day hostUsage.Day) Day {
	return Day{day.CpuNow, [25]int64(day.Cpu), day.MemoryNow, day.MemoryPeak}
}

// Forecast is what pods and nodes are expected to use over the coming day.
type Forecast struct {
	// MaxCPU and MaxMemory are the policy's `maxUsage`, in percent.
	MaxCPU, MaxMemory float64
}

// Forecast is nil if there is no usage. An error says why a source failed.
func (Cluster) Forecast() (*Forecast, error) {
	found, err := unpack(hostUsage.MaxUsage())
	if limits, ok := found.Get(); ok {
		return &Forecast{limits.Cpu, limits.Memory}, nil
	}
	return nil, err
}

// NodeForecast has all of a node's usage, and the part that is known to last.
type NodeForecast struct {
	Expected, Lasting Day
	// IsDoubtful says that too little is known for a balancing move to go there.
	IsDoubtful bool
}

// OfNodes answers for each, as the plan so far leaves it.
func (*Forecast) OfNodes(nodes Nodes) []NodeForecast {
	return each(hostUsage.OfNodes(nodes.ids()), func(node hostUsage.NodeForecast) NodeForecast {
		return NodeForecast{toDay(node.Expected), toDay(node.Lasting), node.Doubtful}
	})
}

// PodForecast is a pod's.
type PodForecast struct {
	Day
	IsLasting, IsDoubtful bool
}

// OfPods answers for each.
func (*Forecast) OfPods(pods Pods) []PodForecast {
	all := hostUsage.OfPods(pods.ids)
	forecasts := make([]PodForecast, pods.Len())
	for i, states := range all.States {
		day := Day{CPUNow: int64(all.CpuNow[i]), MemoryNow: int64(all.MemoryNow[i]), MemoryPeak: int64(all.MemoryPeak[i])}
		shape := all.Shapes[int(all.Positions[i])*len(day.CPU):]
		for slot := range day.CPU {
			day.CPU[slot] = int64(shape[slot]) * int64(all.Scales[i]) / 1000
		}
		forecasts[i] = PodForecast{day, states&1 != 0, states&2 != 0}
	}
	return forecasts
}

// Hours are the last 48 of the clock and the present one, the oldest first. A gap is nil.
type Hours struct{ CPU, Memory []*uint32 }

// UsageHistory is that of the busiest pod of its workload.
func (p Pod) UsageHistory() (Hours, bool) {
	hours, ok := hostUsage.History(p.id).Get()
	return Hours{each(hours.Cpu, pointer), each(hours.Memory, pointer)}, ok
}
