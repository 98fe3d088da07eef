package faro.core;

import java.util.Arrays;

/** No copy is left of some of a reader's input, so the engine has to recompute it. */
public final class DataLostException extends FaroException {
    private static final long serialVersionUID = 2;

    private int map = -1;
    private int partition = -1;
    private int[] maps = {};

    public DataLostException(String message) {
        super(message);
    }

    public DataLostException(String message, Throwable cause) {
        super(message, cause);
    }

    /** The index of the map at fault, or -1 if it is not one map. In the local store it always is. */
    public int map() {
        return map;
    }

    /** The partition of that map in which the fault was found, or -1. */
    public int partition() {
        return partition;
    }

    /** All the maps that the reader found lost, ascending. */
    public int[] maps() {
        return maps.clone();
    }

    void blame(long[] fault) {
        map = (int) fault[0];
        partition = (int) fault[1];
        maps = Arrays.stream(fault).skip(2).mapToInt(Math::toIntExact).toArray();
    }
}
