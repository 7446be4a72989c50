// The host's interfaces, so that one file names the contract's version.

export * as cluster from "reseat:plugin/cluster@1.1.0";
export * as costs from "reseat:plugin/costs@1.1.0";
export * as devices from "reseat:plugin/devices@1.1.0";
export * as evictions from "reseat:plugin/evictions@1.1.0";
export * as groups from "reseat:plugin/groups@1.1.0";
export * as history from "reseat:plugin/history@1.1.0";
export * as log from "reseat:plugin/log@1.1.0";
export * as metrics from "reseat:plugin/metrics@1.1.0";
export * as needs from "reseat:plugin/needs@1.1.0";
export * as nodes from "reseat:plugin/nodes@1.1.0";
export * as placement from "reseat:plugin/placement@1.1.0";
export * as pods from "reseat:plugin/pods@1.1.0";
export * as report from "reseat:plugin/report@1.1.0";
export * as store from "reseat:plugin/store@1.1.0";
export * as survey from "reseat:plugin/survey@1.1.0";
export * as traits from "reseat:plugin/traits@1.1.0";
export type * as types from "reseat:plugin/types@1.1.0";
export * as usage from "reseat:plugin/usage@1.1.0";
export * as views from "reseat:plugin/views@1.1.0";
