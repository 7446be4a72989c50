//! The flags of `reseat run`: upstream's, and a few of its own.

use std::{
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use clap::{ArgAction, Args, ValueEnum, builder::BoolishValueParser};
use reseat_cluster::{Connection, lease, webhook};
use reseat_controller::server::{CertificateFiles, ServerConfig};
use reseat_engine::base::{duration, problem::Problems};
use reseat_engine::{object::Key, policy::operator::TlsProfile};

use crate::shared_flags::{ClusterFlags, PluginFlags};

pub fn bad_flag(flag: &str, cause: impl std::fmt::Display) -> Problems {
    Problems::one("", flag, cause, "")
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// A Go boolean flag: `--flag`, `--flag=false` or `--flag false`.
trait Switch {
    fn switch(self) -> Self;
}

impl Switch for clap::Arg {
    fn switch(self) -> Self {
        self.action(ArgAction::Set)
            .num_args(0..=1)
            .default_value("false")
            .default_missing_value("true")
            .hide_default_value(true)
    }
}

fn time_limit(text: &str) -> Result<Duration, String> {
    let limit = duration::parse(text)?;
    if limit.is_zero() {
        return Err("no answer can come in no time, and 0 does not mean unlimited; write a duration such as 20s".into());
    }
    Ok(limit)
}

fn address(text: &str) -> Result<IpAddr, std::net::AddrParseError> {
    if text.is_empty() { "0.0.0.0" } else { text }.parse()
}

fn webhook_url(text: &str) -> Result<webhook::Address, String> {
    let url = url::Url::parse(text).ok();
    let is_plain = |url: &url::Url| {
        url.scheme() == "https"
            && url.username().is_empty()
            && url.query().is_none()
            && url.fragment().is_none()
    };
    url.filter(is_plain)
        .map(webhook::Address::Url)
        .ok_or_else(|| {
            "write one such as https://10.0.0.5:10258, without a user, query or fragment".into()
        })
}

fn webhook_service(text: &str) -> Result<Key, String> {
    match text.split('/').collect::<Vec<_>>()[..] {
        [namespace, name] if !namespace.is_empty() && !name.is_empty() => {
            Ok(Key::new(namespace, name))
        }
        _ => Err("write one such as reseat/reseat-moves".into()),
    }
}

#[derive(Args)]
#[command(args_override_self = true, mut_args = |arg| {
    let is_boolean = arg.get_value_parser().type_id() == clap::value_parser!(bool).type_id();
    if is_boolean { arg.switch().value_name("BOOL").hide_possible_values(true).value_parser(BoolishValueParser::new()) } else { arg }
})]
pub struct RunFlags {
    /// The policy; a change is loaded between cycles
    #[arg(
        long,
        visible_alias = "policy",
        value_name = "FILE",
        required_unless_present = "watch_resource"
    )]
    pub policy_config_file: Option<PathBuf>,
    /// Take the policy from the KubeDescheduler resource in the cluster
    #[arg(long, conflicts_with = "policy_config_file")]
    pub watch_resource: bool,
    /// Where that resource lives [default: reseat's own namespace]
    #[arg(long, value_name = "NAMESPACE")]
    pub resource_namespace: Option<String>,
    /// The time between cycles; 0 runs once [default: a KubeDescheduler's own, else 0]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    pub descheduling_interval: Option<Duration>,
    /// Log and count, and write nothing to the cluster
    #[arg(long)]
    pub dry_run: bool,
    /// Check the flags, load the policy file and its plugins, and exit
    #[arg(long, conflicts_with = "watch_resource")]
    pub check: bool,
    /// When a plugin fails, write that cycle's snapshot here, for `reseat plan --snapshot`
    #[arg(long, value_name = "FILE")]
    pub keep_failed_cycle: Option<PathBuf>,
    /// How long to wait for the answer to one eviction
    #[arg(long, value_name = "DURATION", default_value = "20s", value_parser = time_limit)]
    pub eviction_timeout: Duration,
    /// EvictionsInBackground=true|false
    #[arg(long, value_name = "KEY=BOOL", value_delimiter = ',')]
    feature_gates: Vec<String>,
    #[command(flatten)]
    pub plugins: PluginFlags,

    #[command(flatten, next_help_heading = "Client")]
    pub cluster: ClusterFlags,
    /// The same as --kubeconfig
    #[arg(long, value_name = "FILE")]
    client_connection_kubeconfig: Option<String>,
    /// Requests a second to the API server; 0 means 50, a negative number no limit
    #[arg(
        long,
        default_value_t = 0.0,
        allow_negative_numbers = true,
        value_name = "QPS"
    )]
    client_connection_qps: f64,
    /// Requests that may go at once; 0 means 100
    #[arg(long, default_value_t = 0, value_name = "N")]
    client_connection_burst: u32,

    #[command(flatten, next_help_heading = "Leader election")]
    election: ElectionFlags,
    #[command(flatten, next_help_heading = "Serving")]
    pub serving: ServingFlags,

    #[arg(long, value_enum, default_value_t = LogFormat::Text, value_name = "FORMAT", help_heading = "Logs and traces")]
    pub logging_format: LogFormat,
    /// Export traces to this OTLP gRPC collector
    #[arg(long, value_name = "HOST:PORT", help_heading = "Logs and traces")]
    pub otel_collector_endpoint: Option<String>,
    /// Use TLS for the collector, trusting this CA
    #[arg(long, value_name = "FILE", help_heading = "Logs and traces")]
    pub otel_transport_ca_cert: Option<PathBuf>,
    #[arg(
        long,
        default_value = "descheduler",
        value_name = "NAME",
        help_heading = "Logs and traces"
    )]
    pub otel_service_name: String,
    #[arg(long, value_name = "NAME", help_heading = "Logs and traces")]
    pub otel_trace_namespace: Option<String>,
    #[arg(
        long,
        default_value_t = 1.0,
        value_name = "SHARE",
        help_heading = "Logs and traces"
    )]
    pub otel_sample_rate: f64,
    /// Go on without traces if the exporter cannot be set up
    #[arg(long, help_heading = "Logs and traces")]
    pub otel_fallback_no_op_on_error: bool,

    #[command(flatten)]
    go: GoFlags,
}

#[derive(Args)]
struct ElectionFlags {
    /// Evict only while holding a Lease
    #[arg(long)]
    leader_elect: bool,
    #[arg(long, default_value = "137s", value_name = "DURATION", value_parser = duration::parse)]
    leader_elect_lease_duration: Duration,
    #[arg(long, default_value = "107s", value_name = "DURATION", value_parser = duration::parse)]
    leader_elect_renew_deadline: Duration,
    #[arg(long, default_value = "26s", value_name = "DURATION", value_parser = duration::parse)]
    leader_elect_retry_period: Duration,
    #[arg(long = "leader-elect-resource-lock", default_value = "leases", value_name = "KIND", value_parser = ["leases"])]
    _lock: String,
    #[arg(long, default_value = "descheduler", value_name = "NAME")]
    leader_elect_resource_name: String,
    #[arg(long, default_value = "kube-system", value_name = "NAMESPACE")]
    leader_elect_resource_namespace: String,
}

#[derive(Args, Clone)]
pub struct ServingFlags {
    #[arg(long, default_value = "0.0.0.0", value_name = "IP", value_parser = address)]
    pub bind_address: IpAddr,
    /// For /healthz, /readyz, /metrics and the webhook; 0 serves nothing
    #[arg(long, default_value_t = 10258, value_name = "PORT")]
    pub secure_port: u16,
    /// Where the API server reaches this process, for a policy with moves.steer or drains.enabled
    #[arg(long, value_name = "https://HOST:PORT", value_parser = webhook_url)]
    webhook_url: Option<webhook::Address>,
    /// The same, as a Service that has --secure-port as its port
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = webhook_service, conflicts_with = "webhook_url")]
    webhook_service: Option<Key>,
    /// Do not serve /metrics
    #[arg(long)]
    pub disable_metrics: bool,
    /// Read again when it changes [default: self-signed]
    #[arg(long, value_name = "FILE", requires = "tls_private_key_file")]
    pub tls_cert_file: Option<PathBuf>,
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    pub tls_private_key_file: Option<PathBuf>,
    /// Use apiserver.crt and apiserver.key from here if they exist
    #[arg(
        long,
        default_value = "apiserver.local.config/certificates",
        value_name = "DIR"
    )]
    pub cert_dir: PathBuf,
    /// A further certificate, chosen by name; may be repeated
    #[arg(long, value_name = "CERT,KEY[:NAME,...]")]
    pub tls_sni_cert_key: Vec<String>,
    /// VersionTLS12 or VersionTLS13; lower ones give 1.2
    #[arg(long, value_name = "VERSION")]
    pub tls_min_version: Option<String>,
    /// The suites to allow, by their IANA names
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub tls_cipher_suites: Vec<String>,
    /// The key exchanges to allow, by their IANA numbers
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    pub tls_curve_preferences: Vec<u16>,
    #[arg(long)]
    pub enable_http2: bool,
    /// Overrides --enable-http2
    #[arg(long)]
    pub disable_http2_serving: bool,
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub http2_max_streams_per_connection: u32,
    /// Set SO_REUSEADDR, which is always on
    #[arg(long = "permit-address-sharing")]
    _permit_address_sharing: bool,
    /// Set SO_REUSEPORT
    #[arg(long)]
    pub permit_port_sharing: bool,
}

/// These tune Go's logging library, which reseat does not have.
#[derive(Args)]
struct GoFlags {
    #[arg(long, hide = true)]
    log_flush_frequency: Option<String>,
    #[arg(long, hide = true)]
    log_json_info_buffer_size: Option<String>,
    #[arg(long, hide = true)]
    log_text_info_buffer_size: Option<String>,
    #[arg(long, hide = true, num_args = 0..=1, default_missing_value = "true")]
    log_json_split_stream: Option<String>,
    #[arg(long, hide = true, num_args = 0..=1, default_missing_value = "true")]
    log_text_split_stream: Option<String>,
    #[arg(long, hide = true)]
    vmodule: Vec<String>,
}

impl ServingFlags {
    pub fn webhook(&self) -> Result<Option<webhook::Address>, Problems> {
        let service = self
            .webhook_service
            .clone()
            .map(|service| webhook::Address::Service(service, self.secure_port));
        let address = self.webhook_url.clone().or(service);
        if address.is_some() && self.secure_port == 0 {
            return Err(bad_flag(
                "--secure-port",
                "is 0, so the webhook cannot be served",
            ));
        }
        Ok(address)
    }

    /// `None` if nothing is served.
    pub fn config(&self) -> Result<Option<ServerConfig>, Problems> {
        if self.secure_port == 0 {
            return Ok(None);
        }
        let in_folder = (
            self.cert_dir.join("apiserver.crt"),
            self.cert_dir.join("apiserver.key"),
        );
        let given = self
            .tls_cert_file
            .clone()
            .zip(self.tls_private_key_file.clone());
        let default = given.or(in_folder.0.exists().then_some(in_folder));
        let streams = self.http2_max_streams_per_connection;
        Ok(Some(ServerConfig {
            address: SocketAddr::new(self.bind_address, self.secure_port),
            shares_port: self.permit_port_sharing,
            serves_metrics: !self.disable_metrics,
            serves_http2: self.enable_http2 && !self.disable_http2_serving,
            http2_max_streams: if streams == 0 { 250 } else { streams },
            default_certificate: default.map(|(certificate, key)| CertificateFiles {
                certificate,
                key,
                names: Vec::new(),
            }),
            named_certificates: self
                .tls_sni_cert_key
                .iter()
                .map(|entry| named_certificate(entry))
                .collect::<Result<_, _>>()?,
            profile: TlsProfile {
                min_version: self.tls_min_version.clone(),
                cipher_suites: self.tls_cipher_suites.clone(),
            },
            curves: self.tls_curve_preferences.clone(),
        }))
    }
}

fn named_certificate(entry: &str) -> Result<CertificateFiles, Problems> {
    let (paths, names) = entry.split_once(':').unwrap_or((entry, ""));
    let Some((certificate, key)) = paths.split_once(',') else {
        return Err(bad_flag(
            "--tls-sni-cert-key",
            format!("{entry:?} is not CERT,KEY[:NAME,...]"),
        ));
    };
    let names = names
        .split(',')
        .map(|name| name.trim().to_lowercase())
        .filter(|name| !name.is_empty());
    Ok(CertificateFiles {
        certificate: certificate.trim().into(),
        key: key.trim().into(),
        names: names.collect(),
    })
}

impl RunFlags {
    pub fn warn_of_go_flags(&self) {
        let go = &self.go;
        let given = [
            ("--log-flush-frequency", go.log_flush_frequency.is_some()),
            (
                "--log-json-info-buffer-size",
                go.log_json_info_buffer_size.is_some(),
            ),
            (
                "--log-text-info-buffer-size",
                go.log_text_info_buffer_size.is_some(),
            ),
            (
                "--log-json-split-stream",
                go.log_json_split_stream.is_some(),
            ),
            (
                "--log-text-split-stream",
                go.log_text_split_stream.is_some(),
            ),
            ("--vmodule", !go.vmodule.is_empty()),
        ];
        for (flag, _) in given.iter().filter(|(_, given)| *given) {
            tracing::warn!(
                "{flag} has no effect: reseat writes each log line to stderr at once, at the level of -v"
            );
        }
    }

    pub fn connection(&self) -> Connection {
        let base = self.cluster.connection();
        let kubeconfig = self
            .client_connection_kubeconfig
            .as_ref()
            .filter(|path| !path.is_empty())
            .map(PathBuf::from)
            .or(base.kubeconfig);
        Connection {
            kubeconfig,
            qps: self.client_connection_qps,
            burst: self.client_connection_burst,
            ..base
        }
    }

    /// Whether the feature gates turn on EvictionsInBackground.
    pub fn evicts_in_background(&self) -> Result<bool, Problems> {
        let mut named = None;
        let mut all_alpha = false;
        for gate in self.feature_gates.iter().filter(|gate| !gate.is_empty()) {
            let parts = gate.split_once('=').and_then(|(name, value)| {
                Some((
                    name.trim(),
                    value.trim().to_lowercase().parse::<bool>().ok()?,
                ))
            });
            match parts {
                Some(("EvictionsInBackground", on)) => named = Some(on),
                Some(("AllAlpha", on)) => all_alpha = on,
                Some(("AllBeta", _)) => {}
                Some((
                    name @ ("ContextualLogging" | "LoggingAlphaOptions" | "LoggingBetaOptions"),
                    _,
                )) => {
                    tracing::warn!("the feature gate {name} has no effect")
                }
                _ => {
                    return Err(bad_flag(
                        "--feature-gates",
                        format!("{gate:?} is unknown; write EvictionsInBackground=true"),
                    ));
                }
            }
        }
        Ok(named.unwrap_or(all_alpha))
    }

    /// `None` without election. A dry run writes nothing, so it takes no lease either.
    pub fn lease(&self, holder: &str, repeats: bool) -> Result<Option<lease::Settings>, Problems> {
        let flags = &self.election;
        let duration = flags.leader_elect_lease_duration;
        let renew_deadline = flags.leader_elect_renew_deadline;
        let retry_period = flags.leader_elect_retry_period;
        if !flags.leader_elect {
            return Ok(None);
        } else if !repeats {
            return Err(bad_flag("--leader-elect", "needs --descheduling-interval"));
        } else if retry_period.is_zero()
            || renew_deadline <= retry_period.mul_f64(1.2)
            || duration <= renew_deadline
        {
            return Err(bad_flag(
                "--leader-elect",
                "the lease duration must exceed the renew deadline, and that 1.2 retry periods",
            ));
        } else if self.dry_run {
            tracing::warn!("a dry run takes no part in leader election");
            return Ok(None);
        }
        let namespace = flags.leader_elect_resource_namespace.clone();
        let name = flags.leader_elect_resource_name.clone();
        Ok(Some(lease::Settings {
            namespace,
            name,
            holder: holder.into(),
            duration,
            renew_deadline,
            retry_period,
        }))
    }
}
