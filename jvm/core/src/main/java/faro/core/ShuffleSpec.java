package faro.core;

/** What an engine says of a shuffle when it registers it. */
public final class ShuffleSpec {
    final long id;
    final int maps;
    final int partitions;
    final Layout layout;

    /** Whether each map is to report a checksum of its records that ignores their order. */
    public boolean digest;

    /** Whether maps combine the records of a key before they write them. */
    public boolean combine;

    /** Whether serialized records can be moved about as bytes, each without its neighbours. */
    public boolean movable = true;

    /** Whether attempts tell the master which partitions they wrote, so that readers need only {@link Sources}. */
    public boolean declared;

    /** {@code id} is the engine's own, by which messages name the shuffle. */
    public ShuffleSpec(long id, int maps, int partitions, Layout layout) {
        this.id = id;
        this.maps = maps;
        this.partitions = partitions;
        this.layout = layout;
    }
}
