// One strategy for comparing languages, with modes that try the SDK and the sandbox.
package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"reseat.dev/reseat"
)

type probe struct {
	Mode    string `json:"mode,omitempty"`
	Percent int64  `json:"percent"`
}

func (p *probe) Configure(setup *reseat.Setup) {
	if p.Mode != "survey" {
		return
	}
	setup.CountViolations(reseat.ByNode)
	setup.NeedPodField("/spec/priority")
	setup.NeedNodeField("/metadata/name")
	setup.NeedPodView("/spec/nodeName")
	setup.NeedNodeView("/spec/taints")
	setup.NeedPodAnnotation("note")
	setup.NeedObjects("v1", "ConfigMap", "/data")
	setup.NeedMeasuredUsage()
	setup.NeedForecast()
	setup.NeedPrometheus("up")
	setup.NeedStore()
	setup.NeedPastEvictions()
}

func (p probe) Run(cluster reseat.Cluster, plan *reseat.Plan) error {
	switch p.Mode {
	case "survey":
		survey(cluster, plan)
	case "escape":
		escape(cluster)
	case "churn":
		churn(cluster)
	case "crash":
		explode(nil)
	default:
		p.relieve(cluster, plan)
	}
	return nil
}

//go:noinline
func explode(counts map[string]int) { counts["boom"]++ }

// relieve moves the cheapest pods off the nodes whose CPU requests are above the mark.
func (p probe) relieve(cluster reseat.Cluster, plan *reseat.Plan) {
	nodes := cluster.Nodes()
	room, asked := nodes.Allocatable("cpu"), nodes.Requested("cpu")
	var targets reseat.Nodes
	for i, node := range nodes {
		if 200*asked[i] < p.Percent*room[i] {
			targets = append(targets, node)
		}
	}
	for i, node := range nodes {
		if 100*asked[i] <= p.Percent*room[i] {
			continue
		}
		pods := node.Pods().Evictable().CheapestFirst()
		sizes := pods.Request("cpu")
		for at, pod := range pods.Slice() {
			reason := fmt.Sprintf("%s has %d%% of its CPU requested", node.Name(), 100*asked[i]/room[i])
			if 100*asked[i] > p.Percent*room[i] && plan.MoveIfFits(pod, targets, reason) == reseat.Accepted {
				asked[i] -= sizes[at]
			}
		}
	}
}

// churn takes far more in replies than it has memory, while the collector runs all the time.
func churn(cluster reseat.Cluster) {
	debug.SetGCPercent(1)
	pods, bytes := cluster.Pods(), 0
	for range 30 {
		for _, app := range pods.Labelled("app") {
			bytes += len(app)
		}
	}
	cluster.Note(fmt.Sprint("read ", bytes))
}

func escape(cluster reseat.Cluster) {
	_, read := os.ReadFile("/etc/passwd")
	_, dialed := net.Dial("tcp", os.Getenv("PROBE_ADDRESS"))
	time.Sleep(time.Hour)
	fmt.Println("printed")
	cluster.Note(fmt.Sprint("reached ", read == nil, dialed == nil, " variables ", len(os.Environ()), " at ", time.Now().Unix()))
	cluster.Note(fmt.Sprint("random ", rand.Int64()))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func first[T, U any](value T, _ U) T { return value }

func names(nodes reseat.Nodes) (all string) {
	for _, node := range nodes {
		all += node.Name()
	}
	return "[" + all + "]"
}

func survey(cluster reseat.Cluster, plan *reseat.Plan) {
	say := func(values ...any) { cluster.Note(strings.TrimSpace(fmt.Sprintln(values...)) + ".") }
	nodes, pods := cluster.AllNodes(), cluster.Pods()
	web, waiting, n1, n2 := pods.Slice()[0], cluster.PendingPods().Slice()[0], nodes[0], nodes[1]
	selector := must(reseat.ParseSelector("app=web"))
	var span reseat.Duration
	must(0, span.UnmarshalText([]byte("1m30s")))
	say("cluster", cluster.Now().Unix(), cluster.AllPods().Len(), cluster.Select(selector, web.Namespace()).Len(), len(web.Namespace().Labels()), must(reseat.ParseQuantity("2Ki")), span.Seconds())
	say("sources", must(reseat.Objects[struct{ Data map[string]string }]("v1", "ConfigMap"))[0].Data["key"], must(cluster.Prometheus("up"))[0].Labels["job"], cluster.Stored()["seen"], web.PastEvictions()[0].Outcome)
	say("node", n1.Labels()["pool"], n2.Taints()[0].Key, n1.Conditions()[0].Type, n1.IsReady(), n1.IsCordoned(), n1.Pods().Len(), n1.Holders().Len())
	say("nodes", names(nodes.Matching(must(reseat.ParseSelector("pool=blue")))), names(nodes.Open()), names(nodes.Emptied()), *nodes.Label("pool")[0], *must(nodes.Usage("cpu"))[0], nodes.Devices("d")[0].All, nodes.GPUs()[2].All, must(nodes.Prices())[n1], nodes.WhyKept()[0] == "")
	say("fields", must(reseat.PodField[int](pods, "/spec/priority"))[0], must(reseat.NodeField[string](nodes, "/metadata/name"))[2], must(reseat.PodView[struct{ Spec struct{ NodeName string } }](pods, "/spec/nodeName"))[1].Spec.NodeName, len(must(reseat.NodeView[any](nodes, "/spec/taints"))))
	say("pod", web, first(web.Node()).Name(), web.Age().Seconds(), first(web.Priority()), web.QoS() == reseat.Burstable, web.IsReady(), web.IsLive(), web.Phase(), web.Reason() == "", web.Labels()["app"], web.Requests()["cpu"], len(web.Devices()), web.Owners()[0].Kind, web.Containers()[0].Restarts, web.Conditions()[0].Status, first(web.Replicas()).Ready)
	say("pods", pods.InPhase("Running").Len(), pods.WithReason("Evicted").Len(), pods.WithRule(reseat.TopologySpread).Len(), pods.FitElsewhere(nodes).Len(), pods.Restarts(reseat.App)[0], *must(pods.Usage("cpu"))[0])
	for pod, value := range pods.Annotated("note") {
		say("annotated", pod.Name(), value)
	}
	for pod, rival := range pods.WithRival() {
		say("rival", pod.Name(), rival.Pod.Name(), rival.TopologyKey)
	}
	say("placement", names(web.Allowed(nodes)), names(web.Tolerated(nodes)), web.Tolerates(n2.Taints()...), web.Preference(nodes)[0], web.Misfit(n2) != "", web.GathersOn(n2), web.NodeClass() == pods.Slice()[1].NodeClass(), web.SpreadConstraints()[0].MaxSkew, web.AffinityTerms()[0].Namespaces[0].Name())
	say("waiting", names(waiting.FitsButForRoom(nodes)), names(waiting.FitsWithItsGang(nodes)), first(waiting.Gang()).Waiting.Len())
	forecast := must(cluster.Forecast())
	say("usage", forecast.MaxCPU, forecast.OfNodes(nodes)[0].Expected.CPUNow, forecast.OfPods(pods)[0].CPU[0], len(first(web.UsageHistory()).CPU))

	cluster.Store(map[string]string{"seen": "twice"})
	cluster.ReportUtilization(nodes[:1], []reseat.Load{reseat.Over}, []reseat.Gauge{{ResourceName: "cpu", Low: 1, High: 2, Usage: []float64{3}}}, false)
	cluster.ReportPrices(map[reseat.Node]float64{n1: 1})
	n1.ReportPin(&web, "it is pinned")
	cause := func(err error) string {
		var refusal reseat.Refusal
		if errors.As(err, &refusal) {
			return refusal.Cause
		}
		return "none"
	}
	move := func(group reseat.Group) error {
		group.InTurns()
		must(group.MoveTo(web, nodes, "first"))
		group.TakeBack()
		landing, err := group.MoveTo(web, nodes, "again")
		say("landing", landing.Name())
		return err
	}
	say("groups", cause(plan.EmptyNode(n1, 0, move)), cause(plan.MakeRoom(waiting, n1, func(reseat.Group) error { return nil })), cause(plan.Together(move)), web.IsPlanned(), plan.RevokeLastGroup())
	nowhere := plan.Together(func(group reseat.Group) error { _, err := group.MoveTo(web, nodes[1:2], "tainted"); return err })
	say("gate", cause(nowhere), plan.ChecksFit(), pods.Movable().Len(), cause(pods.Guards()[0]), plan.MoveReopening(web, n2, "no") == reseat.Accepted, cause(plan.Refusal(web)), plan.MoveAway(web, "yes") == reseat.Accepted, plan.Departures()[0].Origin.Name())
}

func init() {
	reseat.RegisterStrategy(probe{Percent: 70}, reseat.About{Name: "Probe", Summary: "Tries the SDK", Balances: true, Traits: []reseat.Trait{reseat.Spreads}})
}

func main() {}
