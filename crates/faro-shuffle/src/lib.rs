//! Faro's shuffle library: manager, writers and readers.
