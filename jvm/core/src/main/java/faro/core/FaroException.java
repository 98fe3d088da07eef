package faro.core;

/** A failure that Faro has given up on. Running the task again may help; recomputing its input will not. */
public class FaroException extends RuntimeException {
    private static final long serialVersionUID = 1;

    public FaroException(String message) {
        super(message);
    }

    public FaroException(String message, Throwable cause) {
        super(message, cause);
    }
}
