// Package reseat is for writing a strategy or a filter for the reseat descheduler.
//
// The type that holds a plugin's arguments is the plugin: implement [Strategy] or [Filter] for
// it, and register it from init. Amounts are millicores for "cpu", and whole units otherwise.
// Ask about many pods at once, and read text last: a call that returns strings costs the most.
package reseat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	exportFilter "reseat.dev/reseat/internal/bindings/export_reseat_plugin_filter"
	exportPlugin "reseat.dev/reseat/internal/bindings/export_reseat_plugin_plugin"
	exportStrategy "reseat.dev/reseat/internal/bindings/export_reseat_plugin_strategy"
	hostFilter "reseat.dev/reseat/internal/bindings/reseat_plugin_filter"
	hostLog "reseat.dev/reseat/internal/bindings/reseat_plugin_log"
	hostPlugin "reseat.dev/reseat/internal/bindings/reseat_plugin_plugin"
	_ "reseat.dev/reseat/internal/bindings/wit_exports"
	wit "reseat.dev/reseat/internal/types"
)

// Strategy chooses pods to evict. The type that holds the plugin's arguments implements it.
type Strategy interface {
	// Run proposes evictions, once a cycle. An error or a panic withdraws them all.
	Run(cluster Cluster, plan *Plan) error
}

// Filter protects pods from every strategy of its profile.
type Filter interface {
	// Screen names those of pods that must stay. An error stops the whole profile's evictions.
	Screen(cluster Cluster, stage Stage, pods Pods) ([]Objection, error)
}

// Configurer is a plugin that checks its arguments beyond their types, or needs more than the basics.
type Configurer interface {
	Configure(setup *Setup)
}

// Stage is where a policy enables a filter.
type Stage string

// Strategies see the objections of StageFilter. StagePreEviction is checked last.
const (
	StageFilter      Stage = "filter"
	StagePreEviction Stage = "preEvictionFilter"
)

// Objection keeps one pod.
type Objection struct {
	Pod    Pod
	Reason string
	// Code is a short fixed word for the kind of objection, such as "cooldown". It may be empty.
	Code string
	// Hold is its whole length, if it ends by itself.
	Hold time.Duration
}

// About is what a plugin says of itself.
type About struct {
	// Name is as written in a policy, and Summary is one line.
	Name, Summary string
	// Version is 0.1.0 by default.
	Version string
	// Balances enables a strategy at `balance`, and not at `deschedule`.
	Balances bool
	// Traits are what the host may assume of it.
	Traits []Trait
}

// RegisterStrategy makes the component a strategy. Call it from init.
//
// The fields of defaults are the arguments, named by their `json` tags and explained by
// their `description` tags. One is required unless it has a default, is a pointer, or has
// `omitempty` or `omitzero`.
func RegisterStrategy[T Strategy](defaults T, about About) {
	point := "deschedule"
	if about.Balances {
		point = "balance"
	}
	register(defaults, about, point)
	exportStrategy.Run = func(args string) wit.Result[wit.Unit, string] {
		return call(defaults, args, func(strategy *T) (wit.Unit, error) {
			return wit.Unit{}, (*strategy).Run(Cluster{}, &Plan{})
		})
	}
}

// RegisterFilter makes the component a filter, as [RegisterStrategy] does a strategy.
func RegisterFilter[T Filter](defaults T, about About) {
	register(defaults, about, string(StageFilter), string(StagePreEviction))
	useFilter(func(args, point string, ids []uint32) wit.Result[[]hostFilter.Objection, string] {
		return call(defaults, args, func(filter *T) ([]hostFilter.Objection, error) {
			objections, err := (*filter).Screen(Cluster{}, Stage(point), Pods{ids})
			return each(objections, func(o Objection) hostFilter.Objection {
				hold := option(uint32(o.Hold/time.Second), o.Hold > 0)
				return hostFilter.Objection{Pod: o.Pod.id, Reason: o.Reason, Code: o.Code, HoldSeconds: hold}
			}), err
		})
	})
}

// `reseat plugin build` tells a filter by this name in the module.
//
//go:noinline
func useFilter(screen func(args, point string, ids []uint32) wit.Result[[]hostFilter.Objection, string]) {
	exportFilter.Screen = screen
}

func register[T any](defaults T, about About, points ...string) {
	exportPlugin.Describe = func() hostPlugin.Description {
		return hostPlugin.Description{
			Name:            about.Name,
			Version:         cmp.Or(about.Version, "0.1.0"),
			Summary:         about.Summary,
			ExtensionPoints: points,
			ArgsSchema:      wit.Some(argsSchema(defaults)),
		}
	}
	exportPlugin.Configure = func(args string) []hostPlugin.Problem {
		var setup Setup
		setup.Declare(about.Traits...)
		checked := call(defaults, args, func(plugin *T) (wit.Unit, error) {
			for _, receiver := range []any{plugin, *plugin} {
				if configurer, ok := receiver.(Configurer); ok {
					configurer.Configure(&setup)
					break
				}
			}
			return wit.Unit{}, nil
		})
		if checked.Tag() == wit.ResultErr {
			setup.Refuse("", checked.Err(), "")
		}
		return setup.problems
	}
}

// call reads the arguments, and turns a panic into an error whose backtrace is in the log.
func call[T, R any](plugin T, args string, work func(*T) (R, error)) (result wit.Result[R, string]) {
	defer func() {
		if cause := recover(); cause != nil {
			hostLog.Write(hostLog.LevelWarn, strings.ReplaceAll(string(debug.Stack()), "\t", "  "))
			result = wit.Err[R](fmt.Sprint("panic: ", cause))
		}
	}()
	var value R
	err := json.Unmarshal([]byte(args), &plugin)
	if err == nil {
		value, err = work(&plugin)
	}
	if err != nil {
		return wit.Err[R](err.Error())
	}
	return wit.Ok[R, string](value)
}

// Warn writes a line that is always shown. What a plugin prints is shown by `run`, and with -v.
func Warn(message string) { hostLog.Write(hostLog.LevelWarn, message) }
