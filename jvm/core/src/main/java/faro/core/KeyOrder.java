package faro.core;

/** The orders of serialized keys that a {@link PageSorter} knows. A variable-length integer is Hadoop's. */
public enum KeyOrder {
    /** By the unsigned bytes that follow a variable-length integer. */
    BYTES_AFTER_VAR_INT,

    /** By the unsigned bytes that follow the first four. */
    BYTES_AFTER_INT,

    /** As big-endian signed integers of one width, at most eight bytes. */
    SIGNED,

    /** The reverse of {@link #SIGNED}. */
    SIGNED_DESCENDING,

    /** As variable-length integers. */
    VAR_INT
}
