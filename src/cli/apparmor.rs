//! `ceiling apparmor`

use super::Output;
use crate::doors::Gated;
use crate::error::Context;

/// Print the AppArmor profile that lets this program make a seal on Ubuntu
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, out: Output) -> Gated<u8> {
        let program = std::env::current_exe().context("can't find this program")?;
        out.show(&crate::seal::apparmor_profile(&program), Clone::clone)
    }
}
