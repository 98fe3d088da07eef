//! Placements, epochs and leases of one Faro application.
