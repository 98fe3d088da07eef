//! Which Faro workers exist.
