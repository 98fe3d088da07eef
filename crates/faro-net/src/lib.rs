//! Faro's messages, framed connections and deadlines.
