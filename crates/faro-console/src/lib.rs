//! A worker's health checks, metrics and web console.

pub mod overview;
