package faro.core;

/** No copy is left of some of a reader's input, so the engine has to recompute it. */
public final class DataLostException extends FaroException {
    private static final long serialVersionUID = 1;

    public DataLostException(String message) {
        super(message);
    }
}
