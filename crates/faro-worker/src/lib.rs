//! Faro's push and fetch service.
