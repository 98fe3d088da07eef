//! Which of the three writers a shuffle gets. The driver chooses once, and the handle carries the choice.

use std::fmt;

use crate::ShuffleSpec;

/// The most partitions for which [`WriterKind::Serialized`] is chosen.
pub const MAX_SERIALIZED_PARTITIONS: u32 = 1 << 24;

/// The writer that suits a shuffle. All three end in one buffer, which is ordered by partition, and emit the same
/// blocks into either store. They differ only in what the engine may have to do before that buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriterKind {
    /// Few partitions and no combining: no keys are compared.
    Bypass,
    /// More partitions and no combining, of records that can be moved as bytes: no keys are compared.
    Serialized,
    /// Records are combined, or gathered by partition, before they reach that buffer.
    Sort,
}

impl WriterKind {
    /// The first of the three that suits `spec`, and why.
    pub fn choose(spec: &ShuffleSpec, bypass_threshold: u32) -> (Self, String) {
        let partitions = spec.partitions;
        let many = format!("{partitions} partitions are over the bypass threshold of {bypass_threshold}");
        if spec.combine {
            (Self::Sort, "it combines on the map side".into())
        } else if partitions <= bypass_threshold {
            (Self::Bypass, format!("{partitions} partitions are within the bypass threshold of {bypass_threshold}"))
        } else if !spec.movable {
            (Self::Sort, format!("{many}, and its records cannot be moved as bytes"))
        } else if partitions <= MAX_SERIALIZED_PARTITIONS {
            (Self::Serialized, format!("{many}, and its records can be moved as bytes"))
        } else {
            (
                Self::Sort,
                format!("{partitions} partitions are over the serialized writer's {MAX_SERIALIZED_PARTITIONS}"),
            )
        }
    }
}

impl fmt::Display for WriterKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bypass => "bypass",
            Self::Serialized => "serialized",
            Self::Sort => "sort",
        })
    }
}
