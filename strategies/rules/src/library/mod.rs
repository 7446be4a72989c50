//! Kubernetes' libraries for CEL, and the functions of the interpreter's that had to be replaced.

mod addresses;
mod lists;
mod outcome;
mod quantities;
mod text;
mod urls;
mod versions;

use cel::{Context, DeclarationError, ExecutionError, Value, extractors::Arguments};
pub use lists::add_overloads;
use outcome::{Outcome, unwrap};

type Library = fn(&str, &[Value]) -> Outcome;

/// An expression calls each with `@` before its name, and with the receiver as the first argument.
const LIBRARIES: [(Library, &str); 7] = [
    (addresses::call, addresses::NAMES),
    (lists::call, lists::NAMES),
    (quantities::call, quantities::NAMES),
    (text::call, text::NAMES),
    (urls::call, urls::NAMES),
    (versions::call, versions::NAMES),
    (compare, "compareTo isGreaterThan isLessThan"),
];

fn compare(name: &str, operands: &[Value]) -> Outcome {
    match operands.first().and_then(unwrap::<semver::Version>) {
        Some(_) => versions::call(name, operands),
        None => quantities::call(name, operands),
    }
}

pub fn has(name: &str) -> bool {
    (LIBRARIES.iter()).any(|(_, names)| names.split(' ').any(|known| known == name))
}

pub fn add_functions(context: &mut Context<'_, '_>) -> Result<(), DeclarationError> {
    for (library, names) in LIBRARIES {
        for name in names.split(' ') {
            context.add_function(
                &format!("@{name}"),
                move |Arguments(operands): Arguments| {
                    library(name, &operands)
                        .map_err(|cause| ExecutionError::function_error(name, cause))
                },
            )?;
        }
    }
    Ok(())
}
