//! `ceiling relay`

use super::Output;
use crate::doors::{Gated, Guard};
use crate::error::Code;
use crate::setup::lasting;

/// Start this user's relay to the gateway, and print the shell lines that route to it
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    /// Be the relay
    #[arg(long)]
    serve: bool,
}

impl Args {
    pub fn run(self, _: Output) -> Gated<u8> {
        let guard = Guard::find()?.ok_or_else(|| Code::Invalid.because("this shell is not in a guard"))?;
        if self.serve {
            lasting::serve(&guard)?;
        } else {
            print!("{}", lasting::enter(&guard)?);
        }
        Ok(0)
    }
}
