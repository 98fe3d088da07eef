//! Which of the three writers a shuffle gets. The driver chooses once, and the handle carries the choice.

use std::fmt;

use crate::ShuffleSpec;

/// The most partitions for which [`WriterKind::Serialized`] is chosen.
pub const MAX_SERIALIZED_PARTITIONS: u32 = 1 << 24;

/// What happens to a map's records before they become blocks. All three emit the same blocks, into either store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriterKind {
    /// Few partitions and no combining: records go straight to their partition, and no keys are compared.
    Bypass,
    /// Records are kept as bytes in one buffer, and only pointers to them are ordered by partition.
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
