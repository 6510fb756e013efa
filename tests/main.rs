//! The one integration binary. Tests that need a server are ignored unless `localstack/test` runs them.

#[macro_use]
mod support;

mod cli;
mod conformance;
#[cfg(feature = "failpoints")]
mod crash;
mod files;
mod fuzz;
mod soak;
mod watch;
