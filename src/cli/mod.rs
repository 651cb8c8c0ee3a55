//! The command line: a thin user of the case.

mod arguments;
mod check;
mod commands;
mod evaluate;
mod plan;
mod probe;
mod timing;

use std::process::ExitCode;

use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};

use crate::case::Tools;
use crate::progress::Progress;
use arguments::{Arguments, Command};

fn run(arguments: Arguments, progress: &Progress, bar: &ProgressBar) -> anyhow::Result<String> {
    let (mut tools, reading) = (Tools::default(), arguments.reading());
    tools.set_device(arguments.device);
    arguments.model.iter().try_for_each(|model| tools.set_model(model).map(drop))?;
    let context = commands::Context { tools: &tools, reading: &reading, progress };
    let runs_networks = matches!(
        arguments.command,
        Some(Command::Segment { .. } | Command::Complete { .. } | Command::Plan(_) | Command::Check(_))
    );
    let _warming = runs_networks.then(|| tools.warm());
    let said = match arguments.command {
        None => {
            bar.finish_and_clear();
            return crate::app::run(arguments.path, arguments.demo, reading.clone(), tools.clone())
                .map(|()| String::new());
        }
        Some(Command::Info { scan }) => context.info(&scan),
        Some(Command::Convert { scan, output }) => context.convert(&scan, &output),
        Some(Command::Segment { scan, output, scribbles, lambda }) => {
            context.segment(&scan, &output, &scribbles, lambda)
        }
        Some(Command::Complete { skull, output, radius }) => context.complete(&skull, &output, radius),
        Some(Command::Plan(plan)) => context.plan(&plan),
        Some(Command::Check(check)) => context.check(&check),
        Some(Command::Evaluate { prediction, truth, skull }) => {
            evaluate::evaluate(&context, &prediction, &truth, skull.as_deref())
        }
        Some(Command::Probe(probe)) => return probe.run(&context),
    }?;
    Ok(said
        + &tools.engine_description().map(|engine| format!("The networks ran on the {engine}.\n")).unwrap_or_default())
}

/// Exits 0 on success, 2 on wrong usage, and 1 with one sentence otherwise.
pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let bar = ProgressBar::new(100)
        .with_style(ProgressStyle::with_template("{msg:32} {bar:30}").unwrap_or(ProgressStyle::default_bar()));
    let shown = bar.clone();
    let progress = Progress::new(move |stage, fraction| {
        shown.set_message(stage);
        shown.set_position((100.0 * fraction) as u64);
    });
    let result = run(arguments, &progress, &bar);
    bar.finish_and_clear();
    match result {
        Ok(said) => {
            // A reader that has closed the pipe wants no more, and the work is done.
            std::io::Write::write_all(&mut std::io::stdout(), said.as_bytes()).ok();
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
