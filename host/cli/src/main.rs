//! The `reseat` binary.

mod advice;
mod advise_flags;
mod allocator;
mod args;
mod attachment;
mod cases;
mod commands;
mod drain_flags;
mod exit;
mod files;
mod input;
mod input_flags;
mod output;
mod plugin;
mod plugin_flags;
mod report;
mod run_flags;
mod shared_flags;
mod telemetry;
mod what_if_flags;

use std::{io::Write, process::ExitCode};

use args::{Cli, Command};
use exit::Exit;
use reseat_engine::base::{problem::Problems, text::printable};

async fn dispatch(Cli { command, verbosity }: Cli) -> anyhow::Result<Exit> {
    if !matches!(command, Command::Run(_)) {
        telemetry::log_plainly(verbosity);
    }
    match command {
        Command::Advise(args) => commands::advise(args).await,
        Command::Drain(args) => commands::drain(args).await,
        Command::Move(args) => commands::move_pod(args).await,
        Command::Plan(args) => commands::plan(args).await,
        Command::Explain(args) => commands::explain(args).await,
        Command::Simulate(args) => commands::simulate(args).await,
        Command::Diff(args) => commands::diff(args).await,
        Command::History(args) => commands::history(args).await,
        Command::Status(args) => commands::status(args).await,
        Command::Validate(args) => commands::validate(args).await,
        Command::Render(args) => commands::render(args).await,
        Command::Snapshot(args) => commands::snapshot(args).await,
        Command::Run(flags) => commands::run(*flags, verbosity).await,
        Command::UndoMoves(flags) => commands::undo_moves(flags).await,
        Command::Test(args) => cases::test(args).await,
        Command::Plugin(command) => plugin::dispatch(command).await,
        Command::Generate(recipe) => output::print(|out| recipe.write(out)).map(|()| Exit::Done),
        Command::Schema(args) => commands::schema(args).await,
        Command::Completions { shell } => commands::completions(shell),
        Command::Version => {
            output::print(|out| writeln!(out, "reseat {}", env!("CARGO_PKG_VERSION")))
                .map(|()| Exit::Done)
        }
    }
}

fn main() -> ExitCode {
    allocator::give_back_promptly();
    let cli = args::parse();
    // Planning blocks this thread, so the watches, the lease and the server have their own.
    let result = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
        .map_err(Into::into)
        .and_then(|runtime| {
            let result = runtime.block_on(dispatch(cli));
            runtime.shutdown_background();
            result
        });
    let error = match result {
        Ok(exit) => return exit.into(),
        Err(error) => error,
    };
    for line in format!("{error:#}").lines() {
        // With stderr closed there is nobody left to tell.
        let _ = writeln!(std::io::stderr(), "error: {}", printable(line));
    }
    ExitCode::from(if error.is::<Problems>() { 2 } else { 1 })
}
