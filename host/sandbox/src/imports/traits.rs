//! The `traits` interface.

use std::str::FromStr;

use reseat_engine::{
    base::text::one_line,
    policy::{Trait, Traits},
};
use strum::VariantNames;
use wasmtime::{Result, bail, ensure, format_err};

use crate::{
    bindings::reseat::plugin::traits,
    contract::VERSION,
    state::{Phase, State},
};

fn one_of<T: FromStr + VariantNames>(what: &str, name: &str) -> Result<T> {
    name.parse().map_err(|_| {
        format_err!(
            "it declared the {what} {:?}, and contract {VERSION} has only {}",
            one_line(name, 80),
            T::VARIANTS.join(", ")
        )
    })
}

impl State {
    fn traits(&mut self) -> Result<&mut Traits> {
        match &mut self.phase {
            Phase::Configuring(configured) => Ok(&mut configured.traits),
            _ => bail!("it declared a trait outside `configure`"),
        }
    }

    /// The host may not have read the volumes, so an answer could be wrong.
    pub(super) fn check_may_ask_about_fit(&self) -> Result<()> {
        ensure!(
            !self.slot()?.has(Trait::IgnoresFit),
            "it asked where a pod fits, and has declared the trait ignores-fit"
        );
        Ok(())
    }
}

impl traits::Host for State {
    fn declare(&mut self, name: String) -> Result<()> {
        self.traits()?.declared.insert(one_of("trait", &name)?);
        Ok(())
    }

    fn violation_unit(&mut self, unit: String) -> Result<()> {
        self.traits()?.violation_unit = Some(one_of("unit of violations", &unit)?);
        Ok(())
    }
}
