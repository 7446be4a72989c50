//! Tests of the `reseat` binary as its users run it. `live` needs the tools that `make test` installs.

mod support;

mod offline {
    mod browser;
    mod commands;
    mod inputs;
    mod layers;
    mod packing;
    mod plugins;
    mod properties;
    mod released;
    mod sandbox;
    mod settling;
    mod v1alpha1;
}

mod live {
    mod arrival;
    mod chart;
    mod evicting;
    mod faults;
    mod fit;
    mod helping;
    mod kubevirt;
    mod monitoring;
    mod moves;
    mod profiles;
    mod promises;
    mod registry;
}
