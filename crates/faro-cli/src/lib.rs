//! The faro command.
