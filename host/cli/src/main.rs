//! The `reseat` binary.

mod args;
mod cases;
mod commands;
mod input;
mod load;
mod output;
mod plugin;
mod run;
mod telemetry;

use std::{
    io::{ErrorKind, Write},
    process::ExitCode,
};

use args::Command;
use reseat_engine::{problem::Problems, text::printable};

/// How a command that ran to its end went.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Done,
    /// A plugin, a test or a verdict failed, and the output says how.
    Failed,
}

impl Outcome {
    fn failed_if(failed: bool) -> Self {
        if failed { Self::Failed } else { Self::Done }
    }
}

async fn dispatch(command: Command) -> anyhow::Result<Outcome> {
    if !matches!(command, Command::Run(_)) {
        telemetry::log_warnings();
    }
    match command {
        Command::Plan(args) => commands::plan(args).await,
        Command::Explain(args) => commands::explain(args).await,
        Command::Simulate(args) => commands::simulate(args).await,
        Command::Validate(args) => commands::validate(args).await,
        Command::Render(args) => commands::render(args).await,
        Command::Snapshot(args) => commands::snapshot(args).await,
        Command::Run(flags) => run::run(*flags).await,
        Command::Test(args) => cases::test(args).await,
        Command::Plugin(command) => plugin::dispatch(command).await,
        Command::Schema(args) => commands::schema(args).await,
        Command::Completions { shell } => commands::completions(shell),
        Command::Version => {
            output::print(|out| writeln!(out, "reseat {}", env!("CARGO_PKG_VERSION"))).map(|()| Outcome::Done)
        }
    }
}

fn main() -> ExitCode {
    let command = args::parse();
    // Planning blocks this thread, so the watches, the lease and the server have their own.
    let result = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
        .map_err(Into::into)
        .and_then(|runtime| {
            let result = runtime.block_on(dispatch(command));
            runtime.shutdown_background();
            result
        });
    let error = match result {
        Ok(outcome) => return ExitCode::from(u8::from(outcome == Outcome::Failed)),
        Err(error)
            if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) =>
        {
            return ExitCode::SUCCESS;
        }
        Err(error) => error,
    };
    for line in format!("{error:#}").lines() {
        // With stderr closed there is nobody left to tell.
        let _ = writeln!(std::io::stderr(), "error: {}", printable(line));
    }
    ExitCode::from(if error.is::<Problems>() { 2 } else { 1 })
}
