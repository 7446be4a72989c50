//! Tests of the `reseat` binary as its users run it. `live` needs the tools that `make test` installs.

mod browser;
mod rendered;
mod support;

mod offline {
    mod advising;
    mod commands;
    mod consequences;
    mod debugging;
    mod draining;
    mod inputs;
    mod languages;
    mod layers;
    mod manual;
    mod packing;
    mod pages;
    mod plugins;
    mod properties;
    mod released;
    mod reports;
    mod rules;
    mod sandbox;
    mod settling;
    mod simulating;
    mod snapshots;
    mod traits;
    mod usage;
    mod v1alpha1;
    mod values;
    mod warm;
}

mod live {
    mod arrival;
    mod chart;
    mod evicting;
    mod faults;
    mod fit;
    mod guides;
    mod helping;
    mod kubevirt;
    mod listing;
    mod monitoring;
    mod moves;
    mod plugins;
    mod profiles;
    mod prometheus;
    mod promises;
    mod real_nodes;
    mod registry;
    mod reloading;
    mod remembering;
    mod replacements;
    mod rules;
    mod signatures;
    mod switching;
    mod usage;
}
