//! Why an expression is refused.

/// What is wrong, and how to fix it.
#[derive(Debug)]
pub struct Fault {
    pub cause: String,
    pub fix: String,
}

impl Fault {
    pub fn new(cause: impl ToString, fix: impl ToString) -> Self {
        Self {
            cause: cause.to_string(),
            fix: fix.to_string(),
        }
    }
}
