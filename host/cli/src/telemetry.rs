//! Logs and traces.

use std::{
    io::IsTerminal,
    sync::atomic::{AtomicU8, Ordering},
    time::Duration,
};

use anyhow::Context;
use opentelemetry::{KeyValue, trace::TracerProvider};
use opentelemetry_otlp::WithTonicConfig;
use opentelemetry_sdk::{
    Resource,
    trace::{Sampler, SdkTracerProvider},
};
use serde_json::{Map, Value};
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::{
    Layer,
    filter::{dynamic_filter_fn, filter_fn},
    fmt::{self, FmtContext, FormatEvent, FormatFields, format::Writer},
    layer::SubscriberExt,
    registry::LookupSpan,
    util::SubscriberInitExt,
};

use crate::{
    output::{self, EscapedJson},
    run_flags::{LogFormat, RunFlags, bad_flag},
};

static POLICY_VERBOSITY: AtomicU8 = AtomicU8::new(0);

/// Takes klog's levels: debug from 4, trace from 6. The higher of this and `-v` counts.
pub fn set_policy_verbosity(verbosity: u8) {
    POLICY_VERBOSITY.store(verbosity, Ordering::Relaxed);
}

/// Libraries report failures that reseat handles and words itself.
fn is_own(metadata: &Metadata<'_>) -> bool {
    metadata.target().starts_with("reseat")
}

/// Adds upstream's `ts`, in milliseconds, and `msg` to a JSON line, so that queries written for its log match.
struct WithKlogKeys<F>(F);

impl<S, N, F> FormatEvent<S, N> for WithKlogKeys<F>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
    F: FormatEvent<S, N>,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> std::fmt::Result {
        let mut json = String::new();
        self.0
            .format_event(context, Writer::new(&mut json), event)?;
        let mut line: Map<String, Value> =
            serde_json::from_str(&json).map_err(|_| std::fmt::Error)?;
        let milliseconds = jiff::Timestamp::now().as_microsecond() as f64 / 1000.0;
        line.insert("ts".into(), milliseconds.into());
        line.insert(
            "msg".into(),
            line.get("message").cloned().unwrap_or_default(),
        );
        writeln!(writer, "{}", Value::Object(line))
    }
}

fn most_verbose(verbosity: u8) -> Level {
    match verbosity {
        0..4 => Level::INFO,
        4..6 => Level::DEBUG,
        _ => Level::TRACE,
    }
}

/// For the commands other than `run`, which show only warnings unless asked for more.
pub fn log_plainly(verbosity: u8) {
    let most = if verbosity == 0 {
        Level::WARN
    } else {
        most_verbose(verbosity)
    };
    let layer = fmt::layer()
        .with_writer(std::io::stderr)
        .without_time()
        .with_target(false)
        .with_ansi(false)
        .log_internal_errors(false);
    tracing_subscriber::registry()
        .with(layer.with_filter(filter_fn(move |metadata| {
            metadata.is_event() && is_own(metadata) && *metadata.level() <= most
        })))
        .init();
}

/// Sends the remaining spans when dropped.
pub struct Telemetry(Option<SdkTracerProvider>);

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(Err(error)) = self
            .0
            .take()
            .map(|provider| provider.shutdown_with_timeout(Duration::from_secs(3)))
        {
            tracing::warn!("the last traces were not exported: {error}");
        }
    }
}

pub fn start(flags: &RunFlags, verbosity: u8) -> anyhow::Result<Telemetry> {
    let log = fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    let log = match flags.logging_format {
        LogFormat::Json => log
            .json()
            .flatten_event(true)
            .map_event_format(WithKlogKeys)
            .with_writer(|| EscapedJson(std::io::stderr()))
            .boxed(),
        LogFormat::Text => log
            .with_ansi(std::io::stderr().is_terminal() && output::colour_is_welcome())
            .boxed(),
    };
    let log = log.with_filter(dynamic_filter_fn(move |metadata, _| {
        let most = most_verbose(POLICY_VERBOSITY.load(Ordering::Relaxed).max(verbosity));
        metadata.is_event() && is_own(metadata) && *metadata.level() <= most
    }));
    let provider = flags
        .otel_collector_endpoint
        .as_deref()
        .filter(|address| !address.is_empty())
        .map(|address| exporter(address, flags))
        .transpose();
    let tracer = provider
        .as_ref()
        .ok()
        .and_then(Option::as_ref)
        .map(|provider| provider.tracer("reseat"));
    let traces = tracer.map(|tracer| {
        tracing_opentelemetry::layer()
            .with_tracer(tracer)
            .with_filter(filter_fn(|metadata| metadata.is_span() && is_own(metadata)))
    });
    tracing_subscriber::registry().with(log).with(traces).init();
    match provider {
        Err(error) if flags.otel_fallback_no_op_on_error => {
            tracing::warn!("exporting no traces: {error:#}");
            Ok(Telemetry(None))
        }
        provider => Ok(Telemetry(provider.map_err(|error| {
            bad_flag("--otel-collector-endpoint", format!("{error:#}"))
        })?)),
    }
}

/// OTLP over gRPC; with TLS if a CA is given, as upstream does it.
fn exporter(address: &str, flags: &RunFlags) -> anyhow::Result<SdkTracerProvider> {
    let ca = flags
        .otel_transport_ca_cert
        .as_ref()
        .filter(|path| !path.as_os_str().is_empty());
    let host = address.split_once("://").map_or(address, |(_, host)| host);
    anyhow::ensure!(
        ca.is_some() || !address.starts_with("https://"),
        "https needs --otel-transport-ca-cert"
    );
    let mut endpoint = Endpoint::from_shared(format!(
        "{}://{host}",
        if ca.is_some() { "https" } else { "http" }
    ))?
    .timeout(Duration::from_secs(10));
    if let Some(path) = ca {
        let pem = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        endpoint = endpoint
            .tls_config(ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)))?;
    }
    let namespace = flags
        .otel_trace_namespace
        .clone()
        .map(|namespace| KeyValue::new("service.namespace", namespace));
    Ok(SdkTracerProvider::builder()
        .with_batch_exporter(
            opentelemetry_otlp::SpanExporter::builder()
                .with_tonic()
                .with_channel(endpoint.connect_lazy())
                .build()?,
        )
        .with_sampler(Sampler::ParentBased(Box::new(Sampler::TraceIdRatioBased(
            flags.otel_sample_rate,
        ))))
        .with_resource(
            Resource::builder()
                .with_service_name(flags.otel_service_name.clone())
                .with_attributes(namespace)
                .build(),
        )
        .build())
}
