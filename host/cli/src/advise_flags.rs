//! The flags of `reseat advise`.

use clap::{Args, ValueEnum};

use crate::input_flags::Inputs;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum AdviceFormat {
    Table,
    Json,
    Html,
    #[value(alias = "md")]
    Markdown,
    /// A policy to start from
    Policy,
    /// The same, as values for the chart
    Values,
}

#[derive(Args)]
#[command(mut_arg("policy", |arg| arg.help("Take prices and the sources of usage from this policy")))]
pub struct AdviseArgs {
    #[command(flatten)]
    pub inputs: Inputs,
    /// Advise as of this time [default: the snapshot's, else the present]
    #[arg(long, value_name = "RFC3339")]
    pub now: Option<jiff::Timestamp>,
    #[arg(short, long, value_enum, default_value_t = AdviceFormat::Table)]
    pub output: AdviceFormat,
    /// Name every workload and node
    #[arg(long)]
    pub all_rows: bool,
    /// Read two days of usage from this Prometheus
    #[arg(long, value_name = "URL")]
    pub prometheus: Option<String>,
    /// The node label that holds each node's price for an hour
    #[arg(long, value_name = "KEY", group = "prices")]
    pub price_label: Option<String>,
    /// The node annotation that does
    #[arg(long, value_name = "KEY", group = "prices")]
    pub price_annotation: Option<String>,
    /// The Prometheus query that gives it; OpenCost stands for that program's
    #[arg(long, value_name = "QUERY", group = "prices")]
    pub price_query: Option<String>,
    /// Shown after each amount, as in USD
    #[arg(long, value_name = "NAME")]
    pub currency: Option<String>,
}
