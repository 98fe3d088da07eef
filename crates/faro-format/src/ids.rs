//! The names of things. Every id is full width, and none is ever reused within its scope.

use std::fmt;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident($inner:ty), $format:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $inner);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, $format, self.0)
            }
        }
    };
}

id!(
    /// An application's namespace. It is drawn at random, because engines reuse their own application ids.
    AppId(u128), "{:032x}"
);
id!(
    /// A shuffle of one application. The master counts them up from zero.
    ShuffleId(u64), "{}"
);
id!(
    /// The position of a map task in its stage. Every attempt of the task shares it.
    MapIndex(u32), "{}"
);
id!(
    /// One run of one map task, unique in the application.
    AttemptId(u64), "{}"
);
id!(
    /// A reduce partition.
    PartitionId(u32), "{}"
);
id!(
    /// The partitions of a shuffle that go to the same workers.
    SlotId(u32), "{}"
);
id!(
    /// A period during which a slot's batches go to one set of workers.
    Epoch(u32), "{}"
);
id!(
    /// A worker. It is kept in the worker's directories, so it outlives the process and its address.
    WorkerId(u64), "{:016x}"
);
id!(
    /// One run of a worker's process.
    BootId(u64), "{:016x}"
);
