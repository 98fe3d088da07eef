//! The bridge between JVM engines and Faro.
